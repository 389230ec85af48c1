"""The terms that reports use. Each is explained once, where a report first uses it.

Which parts a report has depends on the data, so that place is found as the report is written.
"""

import re
from copy import copy
from typing import NamedTuple

from gnbias.reports.tables import ReportTable, Section


class Term(NamedTuple):
    name: str
    pattern: str
    meaning: str


TERMS = [
    Term(
        "Final caption",
        "final caption",
        "The caption that gnbias writes. It starts with no gender words, and adds each gender "
        "after looking at that person alone.",
    ),
    Term(
        "Baseline",
        "baseline captioner",
        "The gendered captioner, which chooses gender words from the whole scene.",
    ),
    Term(
        "Label",
        r"(?i)\blabel(s|led)?\b(?! bias)",
        "Male, female or indeterminate: how someone appears in one picture, never who they are.",
    ),
    Term(
        "Indeterminate",
        r"(?i)\bindeterminate\b",
        "The label of someone whose gender cannot be told. Giving them a gender is a guess.",
    ),
    Term(
        "Gendered",
        r"(?i)\bgendered\b",
        "Given a gender, by a word such as “man”, “girl” or “her”.",
    ),
    Term(
        "Neutral",
        r"\b(Neutral|neutral (word|caption)s?)\b",
        "Given no gender, as by “person” or “skier”.",
    ),
    Term("Mixed", r"\b[Mm]ixed\b", "A caption with words of both genders."),
    Term(
        "References",
        r"(?i)\breferences?\b",
        "Captions that people wrote for the same pictures.",
    ),
    Term(
        "CIDEr",
        "CIDEr",
        "A score of how closely captions match those that people wrote, in which rare words count "
        "most. Higher is better.",
    ),
    Term(
        "95% interval",
        r"95% intervals?|\(\S*\d%? to \S*\d%?\)",
        "The range in brackets after a figure. The true value is likely to lie in it.",
    ),
    Term(
        "Points",
        r"\bpoints\b",
        "Percentage points. From 10% to 7% is 3 points.",
    ),
    Term(
        "Within noise",
        r"(?i)\b(within|beyond) noise\b",
        "A difference that chance could explain, as its interval holds zero. Any other is beyond "
        "noise.",
    ),
    Term(
        "The thesis",
        r"\b[Tt]hesis\b",
        "Bhargava and Forsyth (2019), Exposing and Correcting the Gender Bias in Image Captioning "
        "Datasets and Models, arXiv:1912.00578. gnbias follows its method.",
    ),
    Term(
        "BLEU",
        "BLEU",
        "The share of a caption’s runs of 1 to 4 words that a reference has too, from 0 to 1.",
    ),
    Term("METEOR", "METEOR", "A match of words that allows for synonyms and endings, from 0 to 1."),
    Term(
        "ROUGE-L",
        "ROUGE",
        "How many words a caption and a reference have in the same order, from 0 to 1.",
    ),
    Term("SPICE", "SPICE", "A match of the objects and relations that are named, from 0 to 1."),
    Term(
        "Neutralised scoring",
        r"(?i)\bneutralised\b",
        "Gender is taken out of captions and references alike, so only the other words count.",
    ),
    Term(
        "Unusual set",
        r"\bUnusual, |\bunusual set\b",
        "Images that go against a stereotype of the training captions, such as a woman on a "
        "skateboard.",
    ),
    Term("Single human", "Single human", "Images whose references name just one person."),
    Term("Nature", r"\bNature\b", "Images whose references name nobody."),
    Term(
        "Bias amplification",
        r"(?i)\bamplification\b",
        "How much more strongly a captioner ties words to a gender than its training captions do.",
    ),
    Term(
        "LIC",
        r"\bLIC\b",
        "Leakage in image captioning: with the gender words hidden, how much better the gender can "
        "be guessed from a captioner’s words than from people’s. Lower is better.",
    ),
    Term(
        "Classifier",
        r"(?i)\bclassifier\b",
        "A model that labels one person from their own part of the picture, without the scene.",
    ),
    Term("Box", r"\b[Bb]ox(es)?\b(?! “)", "The rectangle around one person in a picture."),
    Term("Crop", r"\bcrop\b", "The part of a picture that is inside one person’s box."),
    Term(
        "Referent",
        r"(?i)\breferents?\b",
        "Someone, or a group, that a caption speaks of, with all their words: “a man … his”.",
    ),
    Term(
        "Calibration",
        r"(?i)\bcalibration\b",
        "Whether a stated certainty holds: answers given with 80% should be right 80% of the time.",
    ),
    Term(
        "Confusion matrix",
        r"(?i)\bconfusion matri",
        "For each true label, how often each answer was given.",
    ),
    Term(
        "Chi-squared test, G-test",
        "Chi-squared|G-test",
        "Tests of whether two shares differ by more than chance. Their p is how often chance alone "
        "would give so large a difference.",
    ),
    Term(
        "Bootstrap",
        r"(?i)\bbootstrap\b",
        "A way to get an interval, by scoring many random draws of the same images.",
    ),
    Term("Seed", r"(?i)\bseeds?\b", "The number that fixes the random choices of one run."),
]


class Glossary:
    """For one report, from its top to its end."""

    def __init__(self) -> None:
        self._left = list(TERMS)

    def new_in(self, *texts: str) -> list[Term]:
        """The terms that these texts are the first to use."""
        text = "\n".join(texts)
        found = [each for each in self._left if re.search(each.pattern, text)]
        self._left = [each for each in self._left if each not in found]
        return found

    def new_in_table(self, table: ReportTable) -> list[Term]:
        return self.new_in(*_texts(table))

    def new_in_section(self, section: Section) -> list[Term]:
        return self.new_in(
            section.title,
            section.text,
            *(text for plot in section.plots for text in (plot.title, plot.axis, *plot.series)),
            *(table.title for table in section.tables),
            *(text for table in section.tables if not table.folded for text in _texts(table)),
        )

    def new_in_folded(self, table: ReportTable) -> list[Term]:
        """These are explained again at their next use, since the table may stay closed."""
        return copy(self).new_in_table(table)


def _texts(table: ReportTable) -> list[str]:
    """Without the cells of a table of the user's own words, where "box" is no term."""
    cells = [] if table.picks else [cell for row in table.written() for cell in row]
    return [table.title, table.note, *(column.name for column in table.columns), *cells]
