"""Train the linker on phrases about single people, with their gender words hidden."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from gnbias.base.digests import stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.labels import GENDERS
from gnbias.base.progress import track
from gnbias.data.dataset import DatasetImage, Person
from gnbias.data.ids import ImageId
from gnbias.data.labels.phrases import Phrase, is_held_out
from gnbias.models import networks
from gnbias.models.cache import Cached, DiskCache
from gnbias.models.devices import batches
from gnbias.models.folder import Trained
from gnbias.models.linker import Linker, by_layout, by_looks, layout, words_of
from gnbias.models.pretrained import pinned
from gnbias.models.settings import LinkerSettings
from gnbias.models.weights import weights_of
from gnbias.training.examples import noticeable_people, phrase_examples
from gnbias.training.features import View, cached_features
from gnbias.training.loop import History, Task, fit, shuffled_batches
from gnbias.training.recipe import LinkerRecipe
from gnbias.words.lexicon import Lexicon
from gnbias.words.neutralize import neutralize
from gnbias.words.referents import referents

_EXCLUDED = -1e4
_GPU_PHRASES = 256


class _Example(NamedTuple):
    image: DatasetImage
    description: str
    meant: frozenset[int]  # by annotation id; of several, it is not known which


class _Batch(NamedTuple):
    """Padded to the most people. `is_person` and `is_meant` are (B, N)."""

    words: Tensor
    layouts: Tensor
    is_person: Tensor
    is_meant: Tensor


def train_linker(
    phrases: Sequence[Phrase], recipe: LinkerRecipe, *, lexicon: Lexicon, seed: int
) -> Trained[Linker]:
    recipe = recipe.model_copy(update={"encoder": pinned(recipe.encoder)})
    usable = [n for n in phrases if len(n.image.people) > 1 and not is_held_out(n.image.id)]
    if not usable:
        raise InputError("the linker needs phrases about pictures that show several people")
    examples = [*_from_phrases(usable, lexicon), *_from_captions(usable, lexicon)]
    counts = Counter(word for each in examples for word in set(words_of(each.description)))
    settings = LinkerSettings(
        encoder=recipe.encoder,
        feature_width=len(networks.text_encoder(recipe.encoder.source)([""])[0]),
        words=tuple(sorted(word for word, count in counts.items() if count >= recipe.min_count)),
        threshold=recipe.threshold,
    )
    linker = Linker.untrained(settings)
    stages = {"layout": _fit_layout(linker, examples, recipe, seed)}
    drawn = sorted(examples, key=lambda n: stable_sort_key(f"{n.image.id} {min(n.meant)}"))
    if drawn := drawn[: recipe.max_encoded]:
        stages["looks"] = _fit_looks(linker, drawn, recipe, seed)
    images = {each.image.id: each.image for each in examples}
    run = {
        "summary": f"The linker learned from {len(examples):,} descriptions of people in "
        f"{len(images):,} pictures, with their gender words hidden.",
        "seed": seed,
        "recipe": recipe.model_dump(mode="json"),
        "stages": stages,
    }
    return Trained.on(images.values(), linker, run)


def _from_phrases(phrases: Sequence[Phrase], lexicon: Lexicon) -> Iterator[_Example]:
    for image, person, text in phrases:
        hidden = neutralize(text, lexicon=lexicon).lower()
        yield _Example(image, hidden, frozenset([person.annotation_id]))


def _from_captions(phrases: Sequence[Phrase], lexicon: Lexicon) -> Iterator[_Example]:
    """A phrase tells one person from the rest, but a caption just names whoever stands out.

    "A man" in a caption means one of the people whom the phrases call a man.
    """
    by_gender: dict[tuple[ImageId, str], set[int]] = defaultdict(set)
    for known in phrase_examples(phrases, lexicon):
        by_gender[known.image.id, known.label].add(known.person.annotation_id)
    for image in {each.image.id: each.image for each in phrases}.values():
        for caption in image.captions:
            for each in referents(caption, lexicon=lexicon):
                if each.count == 1 and each.label in GENDERS and by_gender[image.id, each.label]:
                    meant = frozenset(by_gender[image.id, each.label])
                    yield _Example(image, each.description, meant)


def _batch(linker: Linker, examples: Sequence[_Example]) -> _Batch:
    boxes = ([n.share_box for n in each.image.people] for each in examples)
    layouts = [torch.tensor(layout(each)) for each in boxes]
    meant = [[n.annotation_id in each.meant for n in each.image.people] for each in examples]
    return _Batch(
        torch.tensor(linker.word_rows([each.description for each in examples])),
        pad_sequence(layouts, batch_first=True),
        pad_sequence([torch.ones(len(n), dtype=torch.bool) for n in meant], batch_first=True),
        pad_sequence([torch.tensor(n) for n in meant], batch_first=True),
    )


def _misfit(logits: Tensor, is_person: Tensor, is_meant: Tensor) -> Tensor:
    """The sum of each description's surprise that it means one of those whom it does."""
    among = (logits.masked_fill(~each, _EXCLUDED).logsumexp(1) for each in (is_person, is_meant))
    return torch.sub(*among).sum()


def _fit_layout(
    linker: Linker, examples: Sequence[_Example], recipe: LinkerRecipe, seed: int
) -> History:
    weights, data = _learning(linker, "always", "by_word"), _batch(linker, examples)

    def loss(
        words: Tensor, layouts: Tensor, is_person: Tensor, is_meant: Tensor, shares: Tensor
    ) -> Tensor:
        misfit = _misfit(by_layout(weights, words, layouts), is_person, is_meant)
        penalty: Tensor = recipe.words_l2 * weights["by_word"].square().sum() / len(examples)
        return (misfit + shares[0] * penalty) / shares[1]

    task = Task(weights, _batches(len(examples), recipe), _loader(data), loss)
    return _fitted(linker, task, recipe, seed)


def _fit_looks(
    linker: Linker, examples: Sequence[_Example], recipe: LinkerRecipe, seed: int
) -> History:
    def view(each: _Example, person: Person) -> View | None:
        is_wanted = person.annotation_id in each.meant or person in noticeable_people(each.image)
        return View(each.image.path, person.share_box) if is_wanted else None

    views = [[view(each, n) for n in each.image.people] for each in examples]
    wanted = list(dict.fromkeys(n for each in views for n in each if n))
    found = zip(wanted, cached_features(wanted, recipe.encoder, "Encoding people"), strict=True)
    summaries = {key: row[0] for key, row in found if row is not None}
    table = torch.stack([torch.zeros(linker.settings.feature_width), *summaries.values()])
    numbers: dict[View | None, int] = {key: n for n, key in enumerate(summaries, start=1)}
    rows = pad_sequence([torch.tensor([numbers.get(n, 0) for n in e]) for e in views], True)
    weights, data = _learning(linker, "weights", "by_dimension"), _batch(linker, examples)
    encode = Cached(networks.text_encoder(recipe.encoder.source), DiskCache())
    phrases = list(batches([each.description for each in examples], _GPU_PHRASES))
    vectors = [row for each in track(phrases, "Encoding phrases") for row in encode(each)]
    texts = torch.tensor(np.array(vectors))
    first_step = torch.tensor(by_layout(linker.weights, data.words.numpy(), data.layouts.numpy()))
    load = _loader([rows, first_step, texts, rows > 0, data.is_meant & (rows > 0)])

    def with_crops(mine: Tensor, whole: Tensor) -> list[Tensor]:
        places, *rest = load(mine, whole)
        return [table[places], *rest]

    def loss(
        crops: Tensor, first: Tensor, text: Tensor, is_seen: Tensor, meant: Tensor, shares: Tensor
    ) -> Tensor:
        misfit = _misfit(by_looks(weights, first, text.float(), crops.float()), is_seen, meant)
        penalty: Tensor = recipe.looks_l2 * weights["by_dimension"].square().sum() / len(examples)
        return (misfit + shares[0] * penalty) / shares[1]

    task = Task(weights, _batches(len(examples), recipe), with_crops, loss)
    return _fitted(linker, task, recipe, seed)


def _learning(linker: Linker, *names: str) -> nn.ParameterDict:
    """Only one step's weights, since several processes would wait for the others' gradients."""
    return nn.ParameterDict({name: torch.tensor(linker.weights[name]) for name in names})


def _batches(count: int, recipe: LinkerRecipe) -> Callable[[], Sequence[Tensor]]:
    return lambda: shuffled_batches(torch.arange(count), recipe.schedule.batch_size)


def _loader(data: Sequence[Tensor]) -> Callable[[Tensor, Tensor], list[Tensor]]:
    """The last tensor has this process's number of examples, and the whole batch's."""
    return lambda mine, whole: [*(n[mine] for n in data), torch.tensor([len(mine), len(whole)])]


def _fitted(linker: Linker, task: Task, recipe: LinkerRecipe, seed: int) -> History:
    history = fit(task, recipe.schedule, name="linker", seed=seed)
    linker.weights.update(weights_of(task.network))
    return history
