"""An Excel workbook, of whose sheets one has the captions."""

import io
from collections.abc import Mapping

from gnbias.data.captions.cleaning import CaptionFile, Captions
from gnbias.data.captions.columns import Cell, caption_header, captions_in
from gnbias.data.sheets import is_workbook, workbook_table


def read(file: CaptionFile) -> Captions | None:
    if not is_workbook(file):
        return None
    table, title = workbook_table(file, caption_header(file.request))

    def write(changes: Mapping[Cell, str]) -> bytes:
        import openpyxl

        workbook = openpyxl.load_workbook(io.BytesIO(file.data), rich_text=True)
        for place, text in changes.items():
            cell = workbook[title].cell(place.row + 1, place.column + 1, text)
            cell.data_type = "s"  # and no formula, whatever it starts with
        workbook.save(content := io.BytesIO())
        return file.packed(content.getvalue())

    return captions_in(table, file.request, f"the sheet {title!r} of a workbook", write)
