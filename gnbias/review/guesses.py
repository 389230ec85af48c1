"""How many of the captions' gendered labels are guesses, from the random sample (thesis 3.1.1)."""

from dataclasses import dataclass
from itertools import accumulate

import pandas as pd
from sqlalchemy import Connection, func, select

from gnbias.base.labels import GENDERS, Label
from gnbias.reports.intervals import Estimate, difference, share_of
from gnbias.review.consensus import LABELS
from gnbias.review.queue import PLACES_A_TIER
from gnbias.review.schema import items, tasks

_ANSWERED_SHARE = 0.9  # not all, or one unreadable picture would hold the estimate up for good
ASSUMPTIONS = (
    "A guess is a gendered label on a person whose agreed answer is “can’t tell”, ties included.",
    "Reviewers are assumed to have seen what the captions’ writers saw before saying “can’t tell”: "
    "the whole scene, at full size. "
    "“Scene seen” counts a guess only if someone said so and all who did had opened the scene. "
    "It is not given where it would rest on imported votes, which do not record that. "
    "If the image files were shrunk, or the screens small, both figures are too high.",
    "The captions speak of the image’s largest person. Wrong boxes are left out.",
    "The sample is of the loaded images whose captions name one person and one gender. "
    "Until it is complete, only its first people in the queue’s random order count, as far as nine "
    "in ten of them have an answer. Skips are taken to be unrelated to the answer.",
    "The 95% intervals (Wilson’s; Newcombe’s for the difference) cover the draw of the sample, "
    "not the choice of reviewers.",
)


@dataclass(frozen=True)
class GenderGuesses:
    labelled: int  # all loaded people whom the captions give this gender
    sampled: int
    answered: int
    reviewed: int  # of those, the ones that count so far: see the assumptions
    guessed: Estimate | None
    guessed_with_scene: Estimate | None
    contradicted: Estimate | None  # reviewers agree on the other gender


@dataclass(frozen=True)
class Guesses:
    by_label: dict[Label, GenderGuesses]
    male_less_female: Estimate | None
    assumptions: tuple[str, ...] = ASSUMPTIONS


def estimate_guesses(connection: Connection, cast: pd.DataFrame, agreed: pd.DataFrame) -> Guesses:
    counted = cast[cast["counts"]]
    unsure = counted[counted["answer"] == Label.INDETERMINATE]
    # A sheet does not say whether the scene was seen.
    recorded = counted.loc[counted["saw_scene"].notna(), "item_id"]
    unrecorded = unsure.loc[unsure["saw_scene"].isna(), "item_id"]
    all_saw_scene = unsure["saw_scene"].eq(True).groupby(unsure["item_id"]).all()
    sizes = select(func.count(), func.count().filter(tasks.c.in_sample)).select_from(
        items.outerjoin(tasks)
    )
    visited = {*cast.loc[~cast["excluded"], "item_id"], *agreed.index}
    by_label, reached = {}, _reached(connection, visited)
    for gender in GENDERS:
        labelled, sampled = connection.execute(sizes.where(items.c.caption_label == gender)).one()
        theirs = agreed.index.isin(reached) & (agreed["caption_label"] == gender)
        answers = agreed.loc[theirs & agreed["answer"].isin(LABELS), "answer"]
        guessed = answers == Label.INDETERMINATE
        with_scene = guessed & all_saw_scene.reindex(answers.index, fill_value=False)
        shares = [
            share_of(int(each.sum()), len(answers))
            for each in (guessed, with_scene, ~guessed & (answers != gender))
        ]
        if not answers.index.isin(recorded).any() or answers.index[guessed].isin(unrecorded).any():
            shares[1] = None
        answered = int((agreed["in_sample"] & (agreed["caption_label"] == gender)).sum())
        by_label[gender] = GenderGuesses(labelled, sampled, answered, len(answers), *shares)
    male, female = (by_label[gender].guessed for gender in GENDERS)
    return Guesses(by_label, difference(male, female) if male and female else None)


def _reached(connection: Connection, answered: set[int]) -> list[int]:
    """Those whom the review has come to. Any beyond were answered for a reason, not by chance."""
    in_order = (
        select(tasks.c.item_id).where(tasks.c.in_sample).order_by(tasks.c.place % PLACES_A_TIER)
    )
    sample = list(connection.scalars(in_order))
    so_far = enumerate(accumulate(int(each in answered) for each in sample), start=1)
    return sample[: max((n for n, done in so_far if done >= _ANSWERED_SHARE * n), default=0)]
