"""`gnbias neutralize`."""

import io
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gnbias.base.errors import InputError
from gnbias.base.files import MAX_TEXT_BYTES, decoded
from gnbias.base.outputs import require_place_for_copy
from gnbias.base.plurals import counted
from gnbias.base.progress import track
from gnbias.cli.options import CaptionColumn, ImageColumn, LexiconFile
from gnbias.data.captions.unchecked import TOO_LONG, all_neutral, unchecked
from gnbias.words.language import is_english
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.neutralize import neutralized
from gnbias.words.text import MAX_CAPTION_CHARACTERS

if TYPE_CHECKING:
    from gnbias.data.sample import Sample


def neutralize(
    style: Annotated[
        Style, typer.Option(help="natural writes they and their. thesis writes it and its.")
    ] = Style.NATURAL,
    captions: Annotated[
        Path | None, typer.Option(metavar="IN", help="A captions file or a data set's folder.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="OUT", help="Where its neutral copy goes.")
    ] = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    lexicon: LexiconFile = None,
    if_unchecked: Annotated[
        Literal["keep", "neutral"],
        typer.Option(
            "--unchecked",
            help="For a caption that is too long, and for text before ASSISTANT:. "
            "keep leaves it, lists it and fails.",
        ),
    ] = "keep",
) -> None:
    """Take all gender out of captions. Give them on standard input, or with --captions."""
    neutralizer = _Neutralizer(style, Lexicon.read(lexicon), if_unchecked == "keep")
    if captions is None and out is None:
        for number, line in enumerate(io.StringIO(_standard_input(), newline=None), start=1):
            typer.echo(neutralizer.line(line.removesuffix("\n"), number))
    elif captions is None or out is None:
        raise InputError("--captions and --out go together")
    else:
        require_place_for_copy(captions, out)

        from gnbias.data.captions.reading import read_dataset
        from gnbias.data.captions.samples import samples, write_dataset
        from gnbias.data.source import Source

        source = Source(path=captions, image_column=image_column, caption_column=caption_column)
        dataset = read_dataset(source, for_writing=True)
        typer.echo(dataset, err=True)
        stream = track(samples(dataset), "Rewriting captions", total=len(dataset.ids))
        changed = write_dataset(dataset, neutralizer.samples(stream), out)
        typer.echo(f"Changed {changed:,} of {counted(len(dataset.table), 'caption')}: {out}")
        if neutralizer.left:
            typer.echo(f"Left a sentence as it is in {counted(neutralizer.left, 'caption')}.")
        if neutralizer.foreign:
            typer.echo(
                f"Did not check {counted(neutralizer.foreign, 'caption')} in another language."
            )
    if neutralizer.kept:
        raise InputError(
            f"{counted(neutralizer.kept, 'caption')} could not be checked, and may still have a "
            "gender. With --unchecked neutral, such text becomes neutral too"
        )


@dataclass
class _Neutralizer:
    """Names what it leaves, on standard error."""

    style: Style
    lexicon: Lexicon
    keeps_unchecked: bool
    kept: int = 0
    foreign: int = 0
    left: int = 0  # captions with a sentence that was left

    def line(self, text: str, number: int) -> str:
        if self.keeps_unchecked and len(text) > MAX_CAPTION_CHARACTERS:
            self._keep(f"line {number}", TOO_LONG)
        return self._neutral(text, f"line {number}")

    def samples(self, stream: Iterable["Sample"]) -> Iterator["Sample"]:
        for sample in stream:
            where, prompts = f"image {sample.id}", sample.prompts
            if self.keeps_unchecked:
                for each in unchecked(sample, self.lexicon):
                    self._keep(where, each.cause)
            else:
                prompts = tuple(self._neutral(each, where) for each in prompts)
            captions = tuple(self._neutral(each, where) for each in sample.captions)
            yield replace(sample, captions=captions, prompts=prompts)

    def _keep(self, where: str, cause: str) -> None:
        self.kept += 1
        typer.echo(f"Not checked: {where}: {cause}", err=True)

    def _neutral(self, text: str, where: str) -> str:
        if not is_english(text):
            self.foreign += 1
            typer.echo(f"Not checked: {where}: it does not seem to be English", err=True)
            return text

        def reword(piece: str) -> str:
            result = neutralized(piece, style=self.style, lexicon=self.lexicon)
            self.left += bool(result.left)
            for why in dict.fromkeys(result.left.values()):
                typer.echo(
                    f"Warning: {where}: a sentence was left as it is, because {why}", err=True
                )
            return result.text

        if len(text) <= MAX_CAPTION_CHARACTERS:
            return reword(text)
        return text if self.keeps_unchecked else all_neutral(text, reword)


def _standard_input() -> str:
    if sys.stdin.isatty():
        typer.echo("Type captions, one a line, then end the input (Ctrl-D).", err=True)
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"standard input: more than {MAX_TEXT_BYTES // 2**20} MB")
    return str(decoded(data, "standard input"))
