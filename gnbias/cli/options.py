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
ImagesFolder = Annotated[
    Path | None, Option("--images", metavar="DIR", help="The pictures, if not beside the captions.")
]
Instances = Annotated[
    Path | None, Option("--instances", metavar="FILE", help="The people's boxes, as a COCO file.")
]
ImageColumn = Annotated[
    str | None, Option("--image-column", metavar="NAME", help="The column that names the image.")
]
CaptionColumn = Annotated[
    str | None, Option("--caption-column", metavar="NAME", help="The column with the caption.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
