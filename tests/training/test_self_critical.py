import pytest
import torch

from gnbias.evaluation.quality import cider_by_image
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.models.captioners.convcap import CaptionerSettings, ConvCapCaptioner, Vocabulary
from gnbias.training.loop import fit
from gnbias.training.recipe import Schedule, SelfCritical, read_recipe
from gnbias.training.self_critical import CiderReward, self_critical_task


def test_the_reward_is_pycocoevalcaps_cider(coco_sample):
    captions = [plain_tokenize(each.captions) for each in list(coco_sample.images.values())[:60]]
    written, references = [each[0] for each in captions], [each[1:] for each in captions]
    words = [[text.split() for text in each] for each in references]
    reward = CiderReward(words)
    ours = [reward([text.split()], each)[0] for text, each in zip(written, words, strict=True)]
    assert ours == pytest.approx(cider_by_image(written, references))


def test_the_reward_alone_teaches_each_pictures_caption_and_its_end():
    tokens = [[["red", "bus"]], [["green", "tree"]], [["blue", "sky"]]]
    smoke = read_recipe("smoke").captioner
    network = smoke.network.model_copy(update={"max_words": 4, "width": 32, "layers": 1})
    torch.manual_seed(0)
    captioner = ConvCapCaptioner.untrained(
        CaptionerSettings(encoder=smoke.encoder, feature_width=8, network=network),
        Vocabulary.count([each[0] for each in tokens], min_count=1),
    )
    rows = list(torch.randn(3, 5, 8).half())
    schedule = Schedule(epochs=60, batch_size=3, learning_rate=0.01)
    recipe = SelfCritical(schedule=schedule, samples=32, temperature=3)
    fit(self_critical_task(captioner, rows, tokens, recipe), schedule, name="test", seed=0)
    assert captioner.decode(rows) == ["red bus", "green tree", "blue sky"]
    task = self_critical_task(captioner, rows, tokens, recipe)
    batch = task.load(torch.arange(3), torch.arange(3))
    with torch.autocast("cpu", torch.bfloat16):
        task.loss(*batch).backward()
    assert all(each.grad is not None for each in captioner.network.parameters())
