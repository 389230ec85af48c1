"""`gnbias review`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.cli.options import AsJson, DatabaseFile, LexiconFile
from gnbias.words.lexicon import Lexicon

if TYPE_CHECKING:
    from gnbias.review.database import Database

app = typer.Typer(help="Queue ambiguous images, and move labels in and out.", no_args_is_help=True)


@contextmanager
def opened(path: Path) -> Iterator["Database"]:
    from gnbias.review.database import Database

    with closing(Database(path)) as database:
        if database.was_created:
            typer.echo(f"Created the review database {path.resolve()}", err=True)
        yield database


@app.command()
def load(
    coco: Annotated[Path, typer.Argument(metavar="DIR", help="A COCO folder.")],
    db: DatabaseFile = DEFAULT_DATABASE,
    lexicon: LexiconFile = None,
) -> None:
    """Load a COCO folder's people, and queue the ambiguous ones."""
    from gnbias.coco.dataset import Dataset
    from gnbias.workflows.loading import load_for_review

    dataset, words = Dataset(coco), Lexicon.read(lexicon)
    with opened(db) as database:
        typer.echo(load_for_review(database, dataset, lexicon=words))


@app.command()
def status(db: DatabaseFile = DEFAULT_DATABASE, as_json: AsJson = False) -> None:
    """Count what is queued, voted on and agreed."""
    from gnbias.review.status import review_status

    with opened(db) as database:
        now = review_status(database)
    if as_json:
        typer.echo(json.dumps({"database": str(db.resolve()), **asdict(now)}))
        return
    typer.echo(f"database  {db.resolve()}\nloaded    {now.loaded:,}")
    typer.echo(f"queued    {now.queued:,}{_parts(now.reasons)}\nwaiting   {now.waiting:,}")
    typer.echo(f"reviewed  {now.reviewed:,}{_parts(now.labels)}")
    typer.echo(f"votes     {now.votes:,}{_parts(now.reviewers)}")


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Columns image_id and label.")],
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Whose votes these are.")],
    db: DatabaseFile = DEFAULT_DATABASE,
) -> None:
    """Store a sheet of labels (CSV, TSV, xlsx or JSON Lines) as one reviewer's votes."""
    from gnbias.review.importing import import_labels

    with opened(db) as database:
        report = import_labels(database, file, reviewer=reviewer)
    typer.echo(f"Votes imported: {report.added:,}. Already there: {report.unchanged:,}.")


@app.command()
def export(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    min_votes: Annotated[int, typer.Option(min=1, help="Leave out people with fewer votes.")] = 1,
    db: DatabaseFile = DEFAULT_DATABASE,
) -> None:
    """Write the reviewed labels to a folder that training reads."""
    from gnbias.coco.splits import Split
    from gnbias.review.exporting import export_labels

    with opened(db) as database:
        rows = export_labels(database, out, min_votes=min_votes)
    can_train = sum(row.split == Split.TRAIN for row in rows)
    typer.echo(
        f"Labels exported to {out}: {len(rows):,}. "
        f"In the training split, and so able to train: {can_train:,}."
    )


def _parts(counts: Mapping[Any, int]) -> str:
    parts = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
    return f" ({parts})" if parts else ""
