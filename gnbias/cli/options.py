"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DatabaseFile = Annotated[
    Path, Option("--db", metavar="FILE", help="The review database; created if it is not there.")
]
ModelsFolder = Annotated[
    Path | None, Option("--models", metavar="DIR", help="A model folder. Default: the shipped one.")
]
LexiconFile = Annotated[
    Path | None, Option("--lexicon", metavar="FILE", help="Your own lexicon, as TOML.")
]
RecipeFile = Annotated[
    str, Option("--recipe", metavar="FILE", help="A recipe file, or the name of a built-in one.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
