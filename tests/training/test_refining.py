import pytest
import torch

from gnbias.base.labels import Label
from gnbias.data.labels.export import ImageLabels
from gnbias.models.captioners.convcap import ConvCapCaptioner
from gnbias.models.folder import ModelFolder, Part
from gnbias.training.refining import lesson, refining_task
from gnbias.words.lexicon import Lexicon


@pytest.mark.parametrize(
    ("caption", "label", "taught"),
    [
        ("A man with his dog.", Label.FEMALE, ["woman", "her"]),
        ("A man with his dog.", Label.MALE, ["man", "his"]),
        ("A man on a bench.", Label.INDETERMINATE, ["person"]),
        ("A man and a woman.", Label.MALE, []),
        ("A man on a bench.", None, []),
    ],
)
def test_only_the_words_that_a_review_decided_are_taught(caption, label, taught):
    words = lesson(caption, label and ImageLabels(label), Lexicon.read())
    assert [token for token, is_taught in words if is_taught] == taught


def test_a_caption_that_nobody_reviewed_pulls_the_captioner_nowhere():
    captioner = ConvCapCaptioner.load(ModelFolder().path / Part.BASELINE)
    settings = captioner.settings
    row = torch.zeros(settings.summary_rows + settings.encoder.grid**2, settings.feature_width)

    def loss(labels):
        lessons = [[lesson("A man on a bench.", labels, Lexicon.read())]]
        task = refining_task(captioner, [row], lessons, batch_size=1)
        [batch] = task.batches()
        return task.loss(*task.load(batch, batch)).item()

    assert loss(None) == pytest.approx(0, abs=1e-4)
    assert loss(ImageLabels(Label.FEMALE)) > 0.1
