"""An Excel workbook, of whose sheets one has the captions."""

import io
import re
import zipfile
from collections.abc import Mapping
from functools import partial
from xml.sax.saxutils import escape

from gnbias.data.captions.columns import caption_header, captions_in
from gnbias.data.captions.copies import Cell
from gnbias.data.captions.shards import CaptionFile, Captions
from gnbias.data.sheets import is_workbook, workbook_table

_ROW_OR_CELL = re.compile(
    r"<(?:\w+:)?row\b(?P<row>[^>]*)>"
    r"|<(?P<prefix>(?:\w+:)?)c(?P<cell>(?:\s[^>]*?)?)(?:/>|>.*?</(?P=prefix)c>)",
    re.DOTALL,
)
_FORMULA = re.compile(r"<((?:\w+:)?f)((?:\s[^>]*?)?)(?:/>|>.*?</\1>)", re.DOTALL)
# It must not list a formula that has gone. Excel rebuilds it when it is missing.
_FORMULA_LIST = "calcChain.xml"


def read(file: CaptionFile) -> Captions | None:
    if not is_workbook(file):
        return None
    table, title, member = workbook_table(file, caption_header(file.options))
    layout = f"the sheet {title!r} of a workbook"
    return captions_in(table, file.options, layout, partial(_write, file, member))


def _write(file: CaptionFile, member: str, changes: Mapping[Cell, str]) -> bytes:
    """In the sheet's XML, since a library that saves the workbook drops the formulas' values."""
    texts = {(cell.row + 1, cell.column + 1): text for cell, text in changes.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file.data)) as old, zipfile.ZipFile(content, "w") as new:
        before = old.read(member).decode()
        after = _with_texts(before, texts)
        lost_formula = len(_FORMULA.findall(after)) < len(_FORMULA.findall(before))
        for each in old.infolist():
            data = after.encode() if each.filename == member else old.read(each)
            if lost_formula and each.filename.endswith(_FORMULA_LIST):
                continue
            if lost_formula and each.filename.endswith((".rels", "[Content_Types].xml")):
                data = re.sub(rf"<[^<>]*{_FORMULA_LIST}[^<>]*/>".encode(), b"", data)
            new.writestr(each, data)
    return file.packed(content.getvalue())


def _with_texts(xml: str, texts: Mapping[tuple[int, int], str]) -> str:
    """`texts` are by row and column, from 1. A cell keeps its style, and is never a formula."""
    from openpyxl.utils import coordinate_to_tuple

    row = column = 0
    gone = set[str | None]()  # formulas that were filled down from a cell that is now text

    def rewritten(tag: re.Match[str]) -> str:
        nonlocal row, column
        if tag["row"] is not None:
            row, column = int(float(_attribute("r", tag["row"]) or row + 1)), 0
            return tag[0]
        name = _attribute("r", tag["cell"])
        column = coordinate_to_tuple(name)[1] if name else column + 1
        formula = _FORMULA.search(tag[0])
        shared = _attribute("si", formula[2]) if formula else None
        if (row, column) not in texts:
            return _FORMULA.sub("", tag[0]) if shared and shared in gone else tag[0]
        if formula and _attribute("ref", formula[2]):
            gone.add(shared)
        kept = "".join(re.findall(r"""\s[rs]\s*=\s*["']\w*["']""", tag["cell"]))
        x, text = tag["prefix"], escape(texts[row, column], {"\r": "&#13;"})
        inner = f'<{x}is><{x}t xml:space="preserve">{text}</{x}t></{x}is>'
        return f'<{x}c{kept} t="inlineStr">{inner}</{x}c>'

    return _ROW_OR_CELL.sub(rewritten, xml)


def _attribute(name: str, tag: str) -> str | None:
    found = re.search(rf"""\s{name}\s*=\s*["'](.*?)["']""", tag)
    return found[1] if found else None
