from itertools import product

import pytest
import torch

from gnbias.models.captioners.convcap import (
    END,
    PAD,
    START,
    UNKNOWN,
    ModernConvCap,
    OriginalConvCap,
    beam_search,
    sample,
    sampling_logits,
)
from gnbias.models.settings import ConvCapSettings
from gnbias.words.tokens import with_right_articles

TOKENS = 7


@pytest.fixture(params=[ModernConvCap, OriginalConvCap])
def network(request):
    def make(seed=0, **changes):
        torch.manual_seed(seed)
        values = {"width": 16, "layers": 2, "kernel": 3, "dropout": 0.1, "max_words": 9, "beams": 3}
        settings = ConvCapSettings(**{**values, "length_penalty": 0, **changes})
        model = request.param(settings, feature_width=8, summary_rows=2, tokens=TOKENS)
        return model.eval(), torch.randn(4, 6, 8)

    return make


def without_padding(tokens):
    return [token for token in tokens if token != PAD]


def test_a_word_depends_on_earlier_words_and_the_cells_but_not_on_later_words(network):
    model, features = network()
    tokens = torch.randint(TOKENS, (4, 8))
    changed = tokens.clone()
    changed[:, 5] = (changed[:, 5] + 1) % TOKENS
    before, after = model(features, tokens), model(features, changed)
    assert torch.equal(before[:, :5], after[:, :5])
    assert not torch.allclose(before[:, 6], after[:, 6])
    features[:, 2:] = torch.randn(4, 4, 8)
    assert not torch.allclose(model(features, tokens), before)


def test_word_by_word_equals_all_at_once(network):
    model, features = network()
    tokens, context = torch.randint(TOKENS, (4, 8)), model.project(features)
    past, steps = model.empty_past(context), []
    for position in range(8):
        states, past, _ = model.read(tokens[:, position : position + 1], context, past, position)
        steps.append(model.logits(states))
    torch.testing.assert_close(torch.cat(steps, dim=1), model(features, tokens))


@pytest.mark.parametrize("length_penalty", [0, 1.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_what_trying_every_caption_finds(network, seed, length_penalty):
    model, features = network(seed, max_words=3, beams=40, length_penalty=length_penalty)
    words = range(UNKNOWN + 1, TOKENS)
    every = [[START, *each, END] for n in (1, 2, 3) for each in product(words, repeat=n)]

    def score(picture, caption):
        steps = model(picture[None], torch.tensor([caption[:-1]]))[0].log_softmax(-1)
        total = sum(step[token].item() for step, token in zip(steps, caption[1:], strict=True))
        return total / len(steps) ** length_penalty

    best = [max(every, key=lambda caption, p=p: score(p, caption)) for p in features]
    assert list(map(without_padding, beam_search(model, features))) == best


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_decodes_like_single_pictures_and_no_three_words_repeat(network, seed):
    model, features = network(seed)
    model.logits = lambda states, plain=model.logits: plain(states) - 30 * torch.eye(TOKENS)[END]
    together = list(map(without_padding, beam_search(model, features)))
    assert together == [without_padding(beam_search(model, each[None])[0]) for each in features]
    for caption in together:
        triples = [tuple(caption[i : i + 3]) for i in range(len(caption) - 2)]
        assert len(triples) == len(set(triples))
        assert caption[-1] == END


def test_captions_are_drawn_as_often_as_training_takes_them_to_be(network):
    model, features = network(max_words=2)
    context = model.project(features).rows(torch.arange(4).repeat(3000))
    drawn = sample(model, context, 2.0)[1::4]
    one = model.project(features[1:2])
    for caption, count in zip(*drawn.unique(dim=0, return_counts=True), strict=True):
        tokens = torch.tensor([without_padding(caption.tolist())])
        states = model.read(tokens[:, :-1], one, model.empty_past(one)).states
        shares = sampling_logits(model, states, 2.0).softmax(-1).gather(2, tokens[:, 1:, None])
        assert count.item() / 3000 == pytest.approx(shares.prod().item(), abs=0.03)


def test_only_the_commonest_tokens_may_repeat(network):
    model, features = network()
    rare = torch.eye(TOKENS)[-1] - torch.eye(TOKENS)[END]
    model.logits = lambda states, plain=model.logits: plain(states) + 30 * rare
    assert all(each.count(TOKENS - 1) > 1 for each in beam_search(model, features))
    assert all(each.count(TOKENS - 1) == 1 for each in beam_search(model, features, TOKENS - 1))


def test_articles_follow_the_next_word():
    written = with_right_articles(["a", "airplane", "and", "an", "bus", "in", "a", "uniform"])
    assert " ".join(written) == "an airplane and a bus in a uniform"
