"""Whose captions a study holds, as far as the loaded files say."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from gnbias.review.database import Database
from gnbias.review.schema import study

_COCO = "COCO Consortium"


def add_sources(database: Database, sources: Iterable[Mapping[str, str]]) -> None:
    """Each is what one captions file says of itself, which may be nothing."""
    with database.writing() as connection:
        known = connection.execute(select(study.c.sources)).scalar_one()
        for source in sources:
            known += [source] * (source not in known)
        connection.execute(study.update().values(sources=known))


def credit(connection: Connection) -> str:
    sources = connection.execute(select(study.c.sources)).scalar_one() or [{}]
    return " ".join(dict.fromkeys(map(_credit, sources)))


def _credit(source: Mapping[str, str]) -> str:
    if source.get("contributor") == _COCO:
        return (
            f"A loaded captions file names the {_COCO} as its contributor, whose annotations are "
            "under CC BY 4.0."
        )
    unknown = "Whoever publishes this export should add the credit and licence that they need."
    if not source:
        return f"The study has no record of who wrote the original captions. {unknown}"
    said = "; ".join(f"{key} “{value}”" for key, value in source.items())
    return f"A loaded captions file gives its {said}. {unknown}"
