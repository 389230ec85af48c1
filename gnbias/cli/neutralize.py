"""`gnbias neutralize`."""

import io
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gnbias.base.errors import InputError
from gnbias.base.files import MAX_TEXT_BYTES, decode
from gnbias.base.outputs import require_unused, require_writable_file
from gnbias.base.plurals import counted
from gnbias.cli.options import CaptionColumn, ImageColumn, LexiconFile
from gnbias.words import neutralize as words
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.rewrite import Rewritten
from gnbias.words.text import require_caption_length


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
) -> None:
    """Take all gender out of captions. Give them on standard input, or with --captions."""
    reword = partial(words.neutralized, style=style, lexicon=Lexicon.read(lexicon))
    if captions is None and out is None:
        lines = [line.removesuffix("\n") for line in io.StringIO(_standard_input(), newline=None)]
        for number, line in enumerate(lines, start=1):
            require_caption_length(line, f"standard input: line {number}")
        for number, line in enumerate(lines, start=1):
            typer.echo(_named_if_left(reword(line), f"line {number}"))
        return
    if captions is None or out is None:
        raise InputError("--captions and --out go together")
    if out.resolve() == captions.resolve():
        raise InputError(f"{out}: this would overwrite the original captions; name another file")
    (require_unused if captions.is_dir() else require_writable_file)(out)

    from gnbias.data.captions.reading import read_dataset, write_dataset
    from gnbias.data.source import Source

    source = Source(path=captions, image_column=image_column, caption_column=caption_column)
    dataset = read_dataset(source)
    typer.echo(dataset, err=True)
    changed = write_dataset(
        dataset, lambda image, text: _named_if_left(reword(text), f"image {image}"), out
    )
    typer.echo(f"Changed {changed:,} of {counted(len(dataset.table), 'caption')}: {out}")


def _named_if_left(result: Rewritten, where: str) -> str:
    for why in dict.fromkeys(result.left.values()):
        typer.echo(f"Warning: {where}: a sentence was left as it is, because {why}", err=True)
    return result.text


def _standard_input() -> str:
    if sys.stdin.isatty():
        typer.echo("Type captions, one a line, then end the input (Ctrl-D).", err=True)
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"standard input: more than {MAX_TEXT_BYTES // 2**20} MB")
    return decode(data, "standard input")
