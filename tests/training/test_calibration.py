import pytest
import torch

from gnbias.base.labels import Label
from gnbias.evaluation.classifier_findings import bands, calibration_error
from gnbias.models.classifier import LABELS, LinearHead
from gnbias.training.classifier import Calibration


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
    calibration = Calibration.fitted(logits, [LABELS[n] for n in truth])
    calibration.fold_into(head)
    assert error_of(logits.softmax(-1), truth) > 0.2
    assert error_of(head.probabilities(features), truth) < 0.03
    torch.testing.assert_close(head.probabilities(features), calibration.probabilities(logits))


def test_more_men_in_the_data_do_not_make_a_toss_up_male():
    labels = [Label.MALE] * 80 + [Label.FEMALE] * 10 + [Label.INDETERMINATE] * 10
    toss_ups = torch.zeros(100, 3)
    male, female, neither = Calibration.fitted(toss_ups, labels).probabilities(toss_ups)[0].tolist()
    assert male == pytest.approx(female)
    assert neither == pytest.approx(0.1, abs=0.02)


def test_calibration_error_weighs_each_band_by_its_people():
    found = bands([0.95, 0.95, 0.95, 0.55], [True, True, True, False])
    assert [(each.name, each.people) for each in found] == [("from 50%", 1), ("from 90%", 3)]
    assert calibration_error(found) == pytest.approx((3 * 0.05 + 0.55) / 4)
