"""One table of outcomes, and the figures that are grouped from it."""

import json
import re
from dataclasses import asdict, replace

import pandas as pd
import pytest

import gnbias
from gnbias.base.errors import InputError
from gnbias.base.labels import Label
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.export import read_export
from gnbias.evaluation.evaluate import evaluate_systems
from gnbias.evaluation.labels import GivenLabels
from gnbias.evaluation.references import References
from gnbias.evaluation.report import evaluation_report
from gnbias.evaluation.results import FORMAT, Evaluation
from gnbias.evaluation.settings import EvaluationSettings
from gnbias.evaluation.systems import System
from gnbias.reports.intervals import difference, share_of
from gnbias.reports.stored import read_stored
from gnbias.words.lexicon import Lexicon
from tests.release.support import read_csv, run
from tests.support import MAN, WOMAN, write_coco

pytestmark = pytest.mark.usefixtures("no_java")
MALE, FEMALE, NEUTRAL = Label
COUPLE, PERSON = "a man and a woman on a bench", "a person on a bench"
TWO_PEOPLE = {"captions": [MAN], "boxes": [[0, 0, 40, 60], [50, 0, 10, 20]], "part": "val"}


@pytest.fixture
def sheet(tmp_path):
    def sheet(name, *rows):
        (tmp_path / name).write_text("\n".join(rows), encoding="utf-8")
        return tmp_path / name

    return sheet


@pytest.fixture
def results(sheet):
    def results(*texts, name="mine.csv"):
        return sheet(name, "image_id,caption", *(f"{n},{t}" for n, t in enumerate(texts, 1) if t))

    return results


def test_a_sheet_in_zhao_wang_and_russakovskys_layout_is_broken_down(sheet, results, tmp_path):
    """The rows are made up."""
    people = (
        [("Light", "Male", MAN)] * 5
        + [("Light", "Female", WOMAN), ("Light", "Female", PERSON), ("Light", "Unsure", PERSON)]
        + [("Dark", "Female", MAN), ("Dark", "Male", MAN), ("Dark", "Unsure", MAN)]
        + [("", "Male", WOMAN), ("Dark", "", MAN)]
    )
    labels = sheet(
        "people.csv",
        "id,skin,ratio,bb_skin,bb_gender,split",
        *(
            f"{n},[{repr(skin) if skin else 'nan'}],[0.2],{skin},{gender},train"
            for n, (skin, gender, _) in enumerate(people, start=1)
        ),
        '14,"[\'Dark\', nan]","[0.2, 0.1]",Dark,Female,train',
    )
    mine = results(*(text for *_, text in people), MAN)
    options = ["--labels", labels, "--attributes", labels, "--by", "bb_skin", "--json"]
    outputs = ["--tables", tmp_path / "t", "--save", tmp_path / "saved.json"]
    line = run("evaluate", mine, *options, *outputs).json()
    assert (line["images"], line["cider"], line["gender"]["wrong"]) == (12, None, 0.2)
    assert sum("lists several people: 1 (row 15)" in each for each in line["warnings"]) == 1
    light, dark, rest = line["gender"]["by"]["bb_skin"]["groups"]
    assert [(each["value"], each["people"]) for each in (light, dark, rest)] == [
        ("Light", 8),
        ("Dark", 3),
        (None, 1),
    ]
    assert light["intervals"]["wrong"] == pytest.approx(asdict(share_of(0, 7)))
    assert light["intervals"]["women_neutral"]["value"] == 0.5
    assert dark["gaps"]["wrong"] == pytest.approx(
        asdict(difference(share_of(1, 2), share_of(0, 7)))
    )
    assert dark["gaps"]["indeterminate_gendered"]["value"] == 1
    assert light["gaps"] == rest["gaps"] == {}
    assert line["gender"]["by"]["bb_skin"]["widest"]["wrong"]["gap"] == dark["gaps"]["wrong"]

    table = pd.read_csv(tmp_path / "t/outcomes.csv").query("label != 'indeterminate'")
    right = (table["label"] == table["said"]).groupby(table["bb_skin"]).mean()
    assert right.to_dict() == {"Dark": dark["rates"]["right"], "Light": light["rates"]["right"]}
    [gap] = read_csv(tmp_path / "t/gaps_bb_skin.csv")
    assert (gap["Group"], gap["Against"], gap["Wrong"]) == ("Dark", "Light", "0.5")
    # Such labels may not be passed on, and saved findings are made to be.
    assert "outcomes" not in json.loads((tmp_path / "saved.json").read_text())
    saved = read_stored(Evaluation, tmp_path / "saved.json", FORMAT)
    assert "by_bb_skin" in [each.key for each in evaluation_report(saved).tables]


def test_the_widest_of_many_gaps_allows_for_being_picked(sheet, results):
    rows = (f"{n},male,{'abcd'[n % 4]}" for n in range(1, 41))
    labels = sheet("labels.csv", "image_id,label,team", *rows)
    mine = results(*(WOMAN if n % 8 == 1 else MAN for n in range(1, 41)))
    found = gnbias.evaluate_results(mine, labels=labels, attributes=labels, by="team")
    by_team = found.systems[0].gender.by["team"]
    widest, plain = by_team.widest["wrong"], by_team.groups[1].gaps["wrong"]
    assert (widest.highest, widest.gap.value, plain.value) == ("b", 0.5, 0.5)
    assert widest.gap.low < 0 < plain.low


def test_an_attribute_belongs_to_the_person_whom_it_names(sheet, results, tmp_path):
    labels = sheet("l.csv", "id,ann_id,label", "1,,male", "2,200,male", "2,201,male", "3,,male")
    facts = sheet("f.csv", "id,ann_id,age", "1,100,old", "1,101,young", "2,,old", "3,301,young")
    coco = write_coco(tmp_path / "coco", dict.fromkeys((1, 2, 3), TWO_PEOPLE))
    options = ["--labels", labels, "--classifier", labels, "--attributes", facts, "--by", "age"]
    run("evaluate", results(MAN, MAN, MAN), "--data", coco, *options, "--tables", tmp_path / "t")
    ages = [(row["system"], row["age"]) for row in read_csv(tmp_path / "t/outcomes.csv")]
    assert ages == [("mine", n) for n in ("old", "old", "")] + [
        ("l", n) for n in ("old", "old", "", "")
    ]


def test_a_users_names_and_values_stay_text(sheet, results, tmp_path):
    labels = sheet("l.csv", "id,label,../<i>,size", "1,male,=1+1,big", "2,male,<b>$x$,big")
    found = gnbias.evaluate_results(
        results(MAN, "=a man"), labels=labels, attributes=labels, by=["../<i>", "size"]
    )
    gnbias.write_report(found, html=tmp_path / "r.html", tables=tmp_path / "t")
    assert not re.search("<[ib]>", (tmp_path / "r.html").read_text("utf-8"))
    first, second = read_csv(tmp_path / "t/outcomes.csv")
    assert (first["../<i>"], second["caption"]) == ("'=1+1", "'=a man")
    assert (first["size"], first["size (attribute)"]) == ("", "big")
    assert {path.stem for path in tmp_path.glob("t/by_*.csv")} == {"by_i", "by_size"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": None}, "references=.*labels="),
        ({"by": "team"}, "attributes="),
        (
            {"attributes": True},
            "choose a column with by=. It has: 'id', 'label', 'team', 'blank'",
        ),
        ({"attributes": True, "by": "team"}, "60 different values in 'team'"),
        ({"attributes": True, "by": "blank"}, "no scored person has a value in 'blank'"),
        ({"max_images": 0}, "max_images must be at least 1, not 0"),
        ({"policy": "bold"}, "policy must be .*'verify'.*, not 'bold'"),
        ({"reference": "a.json"}, "reference is not a known setting"),
        ({"lic": True}, "lic= needs reference captions"),
    ],
)
def test_options_that_cannot_work_are_refused(sheet, results, options, cause):
    labels = sheet("l.csv", "id,label,team,blank", *(f"{n},male,t{n}," for n in range(1, 61)))
    given = {"labels": labels, **options, "attributes": options.get("attributes") and labels}
    with pytest.raises(InputError, match=cause):
        gnbias.evaluate_results(results(*[MAN] * 60), **given)


@pytest.mark.parametrize("option", ["--html", "--save"])
def test_an_output_that_would_replace_another_kind_of_file_is_refused_first(sheet, option):
    notes = sheet("notes.txt", "my notes")
    printed = run("evaluate", "absent.csv", "--labels", "absent.csv", option, notes, status=1)
    assert "notes.txt" in printed.err
    assert notes.read_text() == "my notes"


def test_a_text_about_a_man_and_a_woman_is_mixed_and_not_neutral(sheet, results):
    labels = sheet("l.csv", "id,label", "1,male", "2,female", "3,female", "4,male", "5,unsure")
    found = gnbias.evaluate_results(results(COUPLE, PERSON, MAN, MAN, COUPLE), labels=labels)
    gender = found.systems[0].gender
    rates = gender.rates
    assert (rates.right, rates.wrong, rates.neutral, rates.mixed) == (0.25,) * 4
    assert (rates.indeterminate_gendered, gender.intervals["indeterminate_mixed"].value) == (0, 1)
    assert any("both male and female words: 2 of 5" in each for each in found.warnings)
    assert "Mixed" in [each.name for each in evaluation_report(found).tables[0].columns]


def test_words_linked_to_a_person_take_the_place_of_the_whole_text(sheet, tmp_path):
    coco = read_dataset(write_coco(tmp_path / "coco", dict.fromkeys((1, 2, 3), TWO_PEOPLE)))
    rows = ["1,100,male", "1,101,female", "2,,female", "3,,male"]
    given = GivenLabels.of("l", read_export(sheet("l.csv", "id,ann_id,label", *rows)), coco)
    alone = coco.with_captions({n: [""] for n in "123"})
    whole = System("whole", dict.fromkeys("123", COUPLE))
    said = {("1", 100): MALE, ("1", 101): MALE, ("2", None): FEMALE, ("3", 301): FEMALE}
    found = evaluate_systems(
        [whole, replace(whole, name="linked", said=said)],
        References(alone, Lexicon.read(), given=given),
        EvaluationSettings(),
        meteor=None,
        on_step=print,
        classifiers={},
    )
    assert [(n["annotation_id"], n["said"], n["basis"]) for n in found.outcomes[2:]] == [
        (100, "male", "linked"),
        (101, "male", "linked"),
        (None, "female", "linked"),
        (None, "mixed", "caption"),
    ]
    assert found.contrasts[0].gender["right"].value == 0.5  # over images 2 and 3
    assert "3 of 4 for linked" in " ".join(evaluation_report(found).facts)
