"""What a correction changed and why: every change as a sheet, and some of them as a page."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, zip_longest
from pathlib import Path

from PIL import Image

from gnbias.audit.findings import credits_of
from gnbias.base.labels import GENDERS, Box, Reason
from gnbias.base.outputs import replacing
from gnbias.base.plurals import counted
from gnbias.correction.dataset import CorrectedCaption, CorrectedDataset
from gnbias.correction.results import Correction, Policy
from gnbias.data.ids import ImageId, as_json
from gnbias.data.pictures.images import data_url
from gnbias.data.sheets import write_csv
from gnbias.reports.downloads import Download
from gnbias.reports.templates import templates_in
from gnbias.reports.terms import Glossary
from gnbias.reports.writing import TEMPLATES, write_page
from gnbias.words.text import MAX_CAPTION_CHARACTERS

_HERE = Path(__file__).parent
MOST_SHOWN = 24  # captions on the page
_MOST_NAMED = 10
_PICTURE_SIDE = 420
_COLUMNS = [
    *("image_id", "words", "written", "label", "reason"),
    *("box_x", "box_y", "box_w", "box_h", "other_boxes"),
    *("probability", "link", "doubtful", "before", "after"),
]
_POLICIES = {
    Policy.VERIFY: "keeps a gender only if the picture supports it",
    Policy.THESIS: "writes the gender that the picture suggests",
    Policy.NEUTRAL: "takes every gender out",
}


def findings(result: CorrectedDataset) -> list[str]:
    """The answer, in three or four sentences."""
    everyone = [one for each in result.captions for one in each.correction.referents]
    gendered = [each for each in everyone if each.written in GENDERS]
    left = sum(each.reason is Reason.CANNOT_REWRITE for each in gendered)
    kept = sum(
        each.label is each.written for each in gendered if each.reason is not Reason.CANNOT_REWRITE
    )
    turned = sum(each.label in GENDERS and each.label is not each.written for each in gendered)
    added = sum(each.label in GENDERS for each in everyone if each.written not in GENDERS)
    outcomes = {
        "made neutral": len(gendered) - left - kept - turned,
        "kept": kept,
        "given the other gender": turned,
        "left unchecked in a sentence that could not be rewritten": left,
    }
    counts = ", ".join(f"{count:,} {what}" for what, count in outcomes.items() if count)
    found = [
        "Many of these captions are not in English, the only language that gnbias reads, so "
        "their genders are still there, unchecked."
        if result.not_english
        else None,
        f"gnbias changed {result.changed:,} of {counted(len(result.dataset.table), 'caption')}, "
        f"under the policy {result.policy}, which {_POLICIES[result.policy]}.",
        (
            f"It found {counted(len(gendered), 'referent')} with a gender: {counts}"
            if gendered
            else "It found no gender word"
        )
        + f"; it also gave a gender to {added:,} who had none" * bool(added)
        + ".",
        _pictures(result),
    ]
    return [each for each in found if each]


def _pictures(result: CorrectedDataset) -> str:
    if not (result.opened or result.missing):
        return "No picture was opened, so nothing here says whether a gender was right."
    opened = f"It checked {counted(result.opened, 'picture')}"
    if not result.missing:
        return f"{opened}, and none that it needed was missing."
    return (
        f"{opened}, but could not open {len(result.missing):,} more, and so took those genders "
        "out unchecked."
    )


def warnings(result: CorrectedDataset) -> list[str]:
    """All that keeps the output from being checked throughout."""
    found = {
        "Pictures that are missing or unreadable, whose captions were made neutral": [
            f"{image_id} ({cause})" for image_id, cause in result.missing.items()
        ],
        "Captions with a sentence that could not be rewritten safely, and was left": result.left,
        f"Captions that were left, as they reach {MAX_CAPTION_CHARACTERS:,} characters": (
            result.too_long
        ),
    }
    listed = (
        f"{what}: {len(each):,}. Image {_some(each)}." for what, each in found.items() if each
    )
    return [*filter(None, [result.not_english]), *listed]


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + f"; and {more:,} more, which the JSON lists" * (
        more > 0
    )


def write_changes(result: CorrectedDataset, path: Path) -> None:
    """A row for each referent that was changed, or could not be."""
    with replacing(path) as scratch:
        write_csv(scratch, chain([_COLUMNS], *map(_rows, result.captions)))


def _rows(caption: CorrectedCaption) -> Iterator[list[object]]:
    for referent in caption.changes:
        values = referent.as_json()
        others = [[round(value, 1) for value in box] for box in referent.boxes[1:]]
        yield [
            as_json(caption.image_id),
            "; ".join(referent.words),
            *(values[key] for key in ("written", "label", "reason")),
            *(values["box"] or [None] * 4),
            json.dumps(others) if others else None,
            values["probability"],
            values["link"],
            referent.is_doubtful,
            caption.correction.original,
            caption.correction.caption,
        ]


class ChangesPage:
    """It shows each reason in turn, so that a short page still holds the rare ones."""

    def __init__(self) -> None:
        self._pictures: dict[ImageId, str] = {}
        self._counts = Counter[Reason]()
        self.hidden: Collection[ImageId] = ()  # images that this reader may not be shown
        self.facts: Sequence[str] = ()

    def keep(self, captions: Sequence[CorrectedCaption], image: Image.Image) -> None:
        """Keep a small copy of an open picture, if the page may come to show it."""
        for each in captions:
            if each.changes:
                self._counts[each.changes[0].reason] += 1
                is_wanted = self._counts[each.changes[0].reason] <= MOST_SHOWN
                if is_wanted and each.image_id not in self._pictures:
                    self._pictures[each.image_id] = data_url(image, _PICTURE_SIDE)

    def shown(self, result: CorrectedDataset) -> list[CorrectedCaption]:
        by_reason: dict[Reason, list[CorrectedCaption]] = defaultdict(list)
        for each in result.captions:
            if each.changes and (each.size is None or each.image_id in self._pictures):
                by_reason[each.changes[0].reason].append(each)
        turns = zip_longest(*(by_reason[reason][:MOST_SHOWN] for reason in Reason))
        chosen = [each for turn in turns for each in turn if each][:MOST_SHOWN]
        return [each for each in chosen if each.image_id not in self.hidden]

    def html(self, result: CorrectedDataset, downloads: Sequence[Download] = ()) -> str:
        """For a page that has the style sheets."""
        caution = "The models judge how someone appears in one picture, and they can be wrong."
        template = templates_in(_HERE, TEMPLATES).get_template("correction_report.html")
        return template.render(
            result=result,
            findings=findings(result),
            warnings=warnings(result),
            facts=[str(result.dataset), *self.facts, *[caution] * bool(result.opened)],
            credits=credits_of(result.dataset),
            downloads=downloads,
            glossary=Glossary(),
            shown=self.shown(result),
            listed=sum(bool(each.changes) for each in result.captions),
            hidden=len(self.hidden),
            pictures=self._pictures,
            numbered_boxes=_numbered_boxes,
            differences=_differences,
        )

    def write(self, result: CorrectedDataset, path: Path) -> None:
        write_page("Corrected captions", self.html(result), path)


def _numbered_boxes(correction: Correction) -> dict[Box, list[int]]:
    """Each person's box, with the numbers of the referents that mean them."""
    found: dict[Box, list[int]] = defaultdict(list)
    for number, referent in enumerate(correction.referents, start=1):
        for box in referent.boxes:
            found[box].append(number)
    return found


def _differences(correction: Correction) -> Iterator[tuple[str, str]]:
    """The caption in pieces, each as it was and as it is."""
    old, new = (re.findall(r"\w+|\W", each) for each in (correction.original, correction.caption))
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        yield "".join(old[start:end]), "".join(new[new_start:new_end])
