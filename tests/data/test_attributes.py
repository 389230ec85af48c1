import json

import pytest

from gnbias.base.errors import InputError
from gnbias.data.ids import ImageIndex
from gnbias.data.labels.attributes import read_attributes

INDEX = ImageIndex(["12", "345"], {"12": "000000000012.jpg", "345": "000000000345.jpg"})


@pytest.fixture
def read(tmp_path):
    def read(text, by=("age group",), encoding="utf-8"):
        (tmp_path / "facts.csv").write_bytes(text.encode(encoding))
        return read_attributes(tmp_path / "facts.csv", by, INDEX)

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "image_id,age group\n12,âgé\n345,None\n9,other\n12,",
        "Week 2\n\nAge Group;File name\r\nâgé;000000000012.jpg\r\n;\r\nNone;345.0\r\n",
        json.dumps([{"id": 12, "age_group": "âgé"}, {"id": "345", "age_group": "None"}]),
    ],
)
def test_sheets_as_people_save_them(read, text, encoding):
    [values] = read(text, encoding=encoding).values.values()
    assert values == {("12", None): "âgé", ("345", None): "None"}


def test_spellings_of_one_value_are_one_group(read):
    found = read("id,ann_id,a,b\n12,1,Dark,1\n12,2,dark ,1.0\n345,,'-1,10", by=["a", "b"])
    assert [list(each.values()) for each in found.values.values()] == [
        ["Dark", "Dark", "-1"],
        ["1", "1", "10"],
    ]
    assert "'dark' as 'Dark'" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image_id,age\n12,old", "none of its columns have that name: 'image_id', 'age'"),
        ("image_id,age group,age group\n12,a,b", "several of its columns"),
        ("shot,age group\n12,old", "no column is known as the image"),
        ("image_id,age group\n", "no rows under the header"),
        ("image_id,age group\n7,old", "none of its images, such as '7'"),
        ("image_id,age group\n1.2E+05,old", "row 2: .* is not an image id"),
        ("image_id,age group\n12,old\n000000000012.jpg,young", "row 3: image 12 has both"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
