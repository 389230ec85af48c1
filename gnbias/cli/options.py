"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gnbias.base.errors import InputError
from gnbias.correction.results import Policy

if TYPE_CHECKING:
    from gnbias.models.captioners.hub import HubCaptioner

DatabaseFile = Annotated[
    Path, Option("--db", metavar="FILE", help="The study's database. It is created if need be.")
]
ModelsFolder = Annotated[
    Path | None, Option("--models", metavar="DIR", help="A model folder. Default: the shipped one.")
]
LexiconFile = Annotated[
    Path | None, Option("--lexicon", metavar="FILE", help="Your own words for people, as TOML.")
]
RecipeFile = Annotated[
    str,
    Option(
        "--recipe",
        metavar="FILE",
        help="Training settings: a TOML file, or shipped, smoke or thesis.",
    ),
]
ImagesFolder = Annotated[
    Path | None,
    Option(
        "--images", metavar="DIR", help="The pictures' folder, if they are not beside the captions."
    ),
]
Instances = Annotated[
    Path | None,
    Option("--instances", metavar="FILE", help="The people's boxes, as a COCO instances file."),
]
ImageColumn = Annotated[
    str | None, Option("--image-column", metavar="NAME", help="The column that names the image.")
]
CaptionColumn = Annotated[
    str | None, Option("--caption-column", metavar="NAME", help="The column with the caption.")
]
Tables = Annotated[
    Path | None, Option("--tables", metavar="DIR", help="Write each table as CSV and LaTeX.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
CaptionerName = Annotated[
    str | None,
    Option(
        "--captioner",
        metavar="MODEL",
        help="Use this model in place of the baseline: a Hugging Face id, or a folder.",
    ),
]
Prompt = Annotated[
    str | None, Option("--prompt", metavar="TEXT", help="The prompt for --captioner.")
]
MaxTokens = Annotated[
    int | None,
    Option(
        "--max-tokens",
        metavar="N",
        min=1,
        help="The longest caption for --captioner. Default: 200.",
    ),
]
BaselinePolicy = Annotated[
    Policy | None,
    Option(
        "--policy",
        help="Make `final` the baseline's caption, corrected by this policy. "
        "With --captioner, the default is verify.",
    ),
]


def require_captioner(named: object, prompt: str | None, max_tokens: int | None) -> None:
    if not named and (prompt is not None or max_tokens is not None):
        raise InputError("--prompt and --max-tokens are for a model named with --captioner")


def hub_captioner(
    name: str | None, prompt: str | None, max_tokens: int | None
) -> "HubCaptioner | None":
    require_captioner(name, prompt, max_tokens)
    if not name:
        return None
    from gnbias.models.captioners.hub import HubCaptioner

    return HubCaptioner(name, prompt=prompt, max_tokens=max_tokens)
