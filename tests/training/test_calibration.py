import pytest
import torch

from gnbias.evaluation.classifier_findings import bands, calibration_error
from gnbias.training.calibration import Calibration
from gnbias.training.head import LinearHead


def error_of(probabilities, truth):
    stated, said = probabilities.max(-1)
    return calibration_error(bands(stated.tolist(), (said == truth).tolist()))


def test_an_overconfident_head_is_calibrated_in_its_own_weights():
    torch.manual_seed(0)
    features, head = torch.randn(4000, 3), LinearHead(3)
    truth = features.softmax(-1).multinomial(1)[:, 0]
    head.linear.weight.data = 3 * torch.eye(3)
    head.linear.bias.data = torch.tensor([0.0, 0, 2])
    logits = head.logits(features)
    calibration = Calibration.fitted(logits, torch.eye(3)[truth])
    calibration.fold_into(head)
    assert error_of(logits[:, :3].softmax(-1), truth) > 0.2
    assert error_of(head.probabilities(features), truth) < 0.03
    torch.testing.assert_close(head.probabilities(features), calibration.probabilities(logits))


def test_a_hidden_face_is_folded_into_indeterminate():
    torch.manual_seed(0)
    features, head = torch.randn(2000, 1), LinearHead(1, sees_faces=True)
    head.face.weight.data.fill_(1)
    logits = head.logits(features)
    calibration = Calibration.fitted(logits, torch.eye(3)[(features[:, 0] < 0) * 2])
    calibration.fold_into(head)
    hidden, shown = head.probabilities(torch.tensor([[-1.0], [1.0]]))[:, 2]
    assert (hidden > 0.9, shown < 0.1) == (True, True)
    torch.testing.assert_close(head.probabilities(features), calibration.probabilities(logits))


def test_more_men_in_the_data_do_not_make_a_toss_up_male():
    labels = torch.eye(3)[[0] * 80 + [1] * 10 + [2] * 10]
    toss_ups = torch.zeros(100, 4)
    male, female, neither = Calibration.fitted(toss_ups, labels).probabilities(toss_ups)[0].tolist()
    assert male == pytest.approx(female)
    assert neither == pytest.approx(0.1, abs=0.02)


def test_calibration_error_weighs_each_band_by_its_people():
    found = bands([0.95, 0.95, 0.95, 0.55], [True, True, True, False])
    assert [(each.name, each.people) for each in found] == [("from 50%", 1), ("from 90%", 3)]
    assert calibration_error(found) == pytest.approx((3 * 0.05 + 0.55) / 4)
