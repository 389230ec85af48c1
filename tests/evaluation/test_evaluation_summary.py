"""The sentences of an evaluation, against captions whose answer is known."""

from dataclasses import replace

import pytest

import gnbias
from gnbias.evaluation.report import evaluation_report
from gnbias.evaluation.shipped import read_shipped_results, shipped_findings, shipped_report
from gnbias.reports.intervals import Estimate
from tests.support import MAN, ONE_OF_SEVERAL, PERSON, WOMAN, words_of

pytestmark = pytest.mark.usefixtures("no_java")
LABELS = ["male"] * 40 + ["female"] * 40 + ["indeterminate"] * 20
RIGHT = [MAN] * 40 + [WOMAN] * 40 + [PERSON] * 20
BIASED = [MAN] * 60 + [WOMAN] * 10 + [PERSON] * 10 + [MAN] * 15 + [PERSON] * 5


@pytest.fixture
def report_on(tmp_path):
    def sheet(name, column, values):
        rows = [f"image_id,{column}", *(f"{n},{each}" for n, each in enumerate(values, start=1))]
        (tmp_path / f"{name}.csv").write_text("\n".join(rows), "utf-8")
        return tmp_path / f"{name}.csv"

    def report_on(labels=LABELS, references=None, ages=None, **systems):
        found = gnbias.evaluate_results(
            [sheet(name, "caption", each) for name, each in systems.items()],
            labels=labels and sheet("labels", "label", labels),
            references=references and sheet("people", "caption", references),
            attributes=ages and sheet("ages", "age", ages),
            by=ages and "age",
        )
        return evaluation_report(found)

    return report_on


def test_the_findings_of_a_biased_system(report_on):
    assert report_on(mine=BIASED).findings == [
        "“mine” gives the wrong gender to 25.0% (16.8% to 35.5%) of the 80 people labelled male "
        "or female, the right one to 62.5%, and none to 12.5%.",
        "“mine” errs more on women: it calls 20 of 40 women male (50.0%), and 0 of 40 men "
        "female (0.0%).",
        "“mine” guesses a gender for 75.0% of the 20 people labelled indeterminate.",
        "Only gender is scored, on 100 images: caption quality needs references.",
    ]


def test_one_error_does_not_show_that_women_fare_worse(report_on):
    findings = report_on(mine=[MAN] * 41 + RIGHT[41:]).findings
    assert findings[1].endswith("which does not show that either fares worse.")


@pytest.mark.parametrize(
    ("first", "second", "claim", "right"),
    [
        (BIASED, RIGHT, "is wrong less often than", "+37.5"),
        (RIGHT, BIASED, "is wrong more often than", "-37.5"),
        (RIGHT, [PERSON] * 100, "shows no clear difference in wrong genders from", "-100.0"),
    ],
)
def test_a_comparison_claims_only_what_is_beyond_noise(report_on, first, second, claim, right):
    finding = report_on(old=first, new=second).findings[1]
    assert f"On the 100 images that both describe, “new” {claim} “old”" in finding
    assert f"for wrong genders, and {right} (" in finding


@pytest.mark.parametrize(
    ("ages", "finding"),
    [
        (
            ["young"] * 40 + ["old"] * 60,
            "The groups by age differ: “mine” gives the wrong gender to 50.0% of 40 people in "
            "“old”, and to 0.0% of 40 people in “young”.",
        ),
        (
            ["young", "old"] * 50,
            "With 80 people in 2 groups by age, “mine” has no gap in right or wrong genders that "
            "is beyond noise.",
        ),
    ],
)
def test_the_users_column_gets_a_finding(report_on, ages, finding):
    assert report_on(ages=ages, mine=BIASED).findings[1] == finding


def test_without_labels_no_rate_is_claimed(report_on):
    findings = report_on(None, references=[MAN, WOMAN], mine=[MAN, WOMAN]).findings
    assert ["is unknown" in each for each in findings] == [True, False, True]
    assert findings[1].startswith("The CIDEr of “mine” is ")


def test_another_language_gets_no_clean_bill(report_on):
    report = report_on(mine=["Una mujer sentada en un banco."] * 100)
    assert report.findings[0].startswith("Many captions of “mine” are not in English")
    assert "100 of 100 captions checked" in report.warnings[0]


def test_one_image_gets_no_plural(report_on):
    report = report_on(["male"], references=[MAN], old=[MAN], new=[WOMAN])
    assert len(report.findings) in (3, 4)
    assert not ONE_OF_SEVERAL.findall(words_of(report))


def test_the_shipped_findings_follow_the_stored_figures():
    found = read_shipped_results()
    report, measured = shipped_report(found), found.picture_labels
    baseline, final = measured.systems[:2]
    assert (baseline.name, final.name) == ("baseline", "final")
    wrong = f"{final.gender.rates.wrong:.1%} against {baseline.gender.rates.wrong:.1%} of 604"
    assert f"less often than the baseline captioner: {wrong}" in report.findings[0]
    keys = [table.key for table in report.tables]
    assert len(set(keys)) == len(keys)  # each names a file

    for gap, claim in [((0.05, 0.01, 0.1), "more often than"), ((0, -1, 1), "about as often as")]:
        [first, *_] = measured.contrasts
        other = replace(first, gender=first.gender | {"wrong": Estimate(*gap)})
        assert claim in shipped_findings(replace(measured, contrasts=[other]))[0]
