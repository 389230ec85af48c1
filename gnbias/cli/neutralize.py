"""`gnbias neutralize`."""

import io
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gnbias.base.errors import InputError
from gnbias.base.files import MAX_TEXT_BYTES, decode
from gnbias.base.outputs import require_writable_file, write_json
from gnbias.base.progress import track
from gnbias.cli.options import LexiconFile
from gnbias.words import neutralize as words
from gnbias.words.lexicon import Lexicon, Style
from gnbias.words.text import require_caption_length


def neutralize(
    style: Annotated[
        Style, typer.Option(help="they/their, or the thesis's it/its.")
    ] = Style.NATURAL,
    captions: Annotated[
        Path | None, typer.Option(metavar="IN", help="A COCO captions file to read instead.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="OUT", help="Where its neutral copy goes.")
    ] = None,
    lexicon: LexiconFile = None,
) -> None:
    """Take gender out of captions: those on standard input, one a line, or a COCO file's."""
    reword = partial(words.neutralize, style=style, lexicon=Lexicon.read(lexicon))
    if captions is None and out is None:
        lines = [line.removesuffix("\n") for line in io.StringIO(_standard_input(), newline=None)]
        for number, line in enumerate(lines, start=1):
            require_caption_length(line, f"standard input: line {number}")
        for line in lines:
            typer.echo(reword(line))
        return
    if captions is None or out is None:
        raise InputError("--captions and --out go together")
    if out.resolve() == captions.resolve():
        raise InputError(f"{out}: this would overwrite the original captions; name another file")
    require_writable_file(out)

    from gnbias.coco.annotations import read_coco_file

    content, changed = read_coco_file(captions, field="caption"), 0
    for annotation in track(content["annotations"], "Neutralising"):
        original = annotation["caption"]
        annotation["caption"] = reword(original)
        changed += annotation["caption"] != original
    write_json(out, content, indent=None)
    typer.echo(f"Changed {changed:,} of {len(content['annotations']):,} captions: {out}")


def _standard_input() -> str:
    if sys.stdin.isatty():
        typer.echo("Type captions, one a line, then end the input (Ctrl-D).", err=True)
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"standard input: more than {MAX_TEXT_BYTES // 2**20} MB")
    return decode(data, "standard input")
