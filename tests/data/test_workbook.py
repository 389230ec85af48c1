"""Writing a workbook changes its caption cells, and nothing else."""

import re
import zipfile
from dataclasses import replace

import openpyxl
import pytest

from gnbias.data.captions.reading import read_dataset
from gnbias.data.captions.samples import samples, write_dataset

SHEET = "xl/worksheets/sheet2.xml"
NEW = '=a <person> & "co" \\1\r\nin a café'
# As Excel saves it: each formula with its value, and one filled down from C3.
ROWS = """<sheetData>
<row r="1"><c r="A1" t="inlineStr"><is><t>image</t></is></c><c r="B1" s="1"/>
<c r="C1" t="inlineStr"><is><t>caption</t></is></c><c r="D1" t="inlineStr"><is><t>n</t></is></c></row>
<row r="2"><c r="A2"><f>0+1</f><v>1</v></c><c r="B2"/><c r="C2" s="1" t="inlineStr"><is><t>a man</t></is></c>
<c r="D2"><f t="shared" ref="D2:D3" si="0">A2*2</f><v>2</v></c></row>
<row r="3"><c r="A3"><f>A2+1</f><v>2</v></c><c r="B3"/><c r="C3" t="str"><f t="shared" ref="C3:C4" si="1">E3</f><v>a boy</v></c>
<c r="D3"><f t="shared" si="0"/><v>4</v></c></row>
<row r="4"><c r="A4"><v>3</v></c><c r="B4"/><c r="C4" t="str"><f t="shared" si="1"/><v>a dog</v></c></row>
</sheetData>"""  # noqa: E501


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def rewritten(folder, old, spell=str):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About"])
    workbook.create_sheet("Photos")["A1"].font = openpyxl.styles.Font(bold=True)
    workbook.save(folder / "in.xlsx")
    files = members(folder / "in.xlsx")
    files[SHEET] = spell(re.sub("<sheetData>.*</sheetData>", ROWS, files[SHEET]))
    files["xl/charts/chart1.xml"] = files["xl/calcChain.xml"] = "<any/>"
    listed = '<Override PartName="/xl/calcChain.xml" ContentType="a"/></Types>'
    files["[Content_Types].xml"] = files["[Content_Types].xml"].replace("</Types>", listed)
    with zipfile.ZipFile(folder / "in.xlsx", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    dataset = read_dataset(folder / "in.xlsx")
    stream = (replace(n, captions=(NEW,)) if n.captions == (old,) else n for n in samples(dataset))
    assert write_dataset(dataset, stream, folder / "out.xlsx") == 1
    return files, members(folder / "out.xlsx")


def cells(path, **options):
    return list(openpyxl.load_workbook(path, **options)["Photos"].values)[1:]


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda xml: re.sub(r' r="\w*[124]"(?!><f t| t="str")', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    ],
    ids=["plain", "unnumbered", "prefixed"],
)
def test_formulas_keep_their_values_and_the_output_can_be_read(tmp_path, spell):
    before, after = rewritten(tmp_path, "a man", spell)
    assert {**after, SHEET: ""} == {**before, SHEET: ""}
    assert after[SHEET].splitlines()[-5:] == before[SHEET].splitlines()[-5:]
    out = tmp_path / "out.xlsx"
    assert read_dataset(out).captions == {"1": [NEW], "2": ["a boy"], "3": ["a dog"]}
    assert cells(out, data_only=True)[0] == (1, None, NEW, 2)
    assert cells(out)[0] == ("=0+1", None, NEW, "=A2*2")
    cell = openpyxl.load_workbook(out)["Photos"]["C2"]
    assert (cell.data_type, cell.font.bold) == ("s", True)


def test_a_caption_that_was_a_formula_becomes_text(tmp_path):
    _, after = rewritten(tmp_path, "a boy")
    assert cells(tmp_path / "out.xlsx")[1:] == [
        ("=A2+1", None, NEW, "=A3*2"),
        (3, None, "a dog", None),
    ]
    assert "calcChain" not in str(after)
