from dataclasses import replace

from gnbias.base.labels import Label
from gnbias.evaluation.before_after import (
    Retraining,
    change,
    gender_changes,
    retraining_report,
    verdicts,
)


def right_of_100(before, after):
    said = ([[Label.MALE] * n + [Label.INDETERMINATE] * (100 - n)] for n in (before, after))
    return gender_changes([Label.MALE] * 100, [False] * 100, *said)


def retraining(classifier, baseline, **more):
    return Retraining("0" * 64, ["A step."], "test", 1, classifier, baseline, None, [], **more)


def test_a_worse_model_is_the_first_thing_that_a_report_says():
    found = retraining(right_of_100(60, 90), right_of_100(70, 54))
    assert retraining_report(found).findings == [
        "The new baseline is worse: the right gender fell from 70.0% to 54.0% (n = 100).",
        "The new classifier is better: the right gender rose from 60.0% to 90.0% (n = 100).",
    ]


def test_labels_that_help_do_not_hide_a_loss_against_the_earlier_classifier():
    found = retraining(right_of_100(40, 60), {}, classifier_since_start=right_of_100(90, 60))
    assert [each.text[:27] for each in verdicts(found)] == ["The new classifier is worse"]


def test_a_change_that_may_be_chance_is_called_so():
    first, second = verdicts(retraining(right_of_100(70, 71), right_of_100(70, 66)))
    assert first.is_worse
    assert first.text.startswith("The new baseline may be worse")
    assert second.text == "The new classifier is not clearly better or worse (n = 100)."
    assert "Nothing was scored" in verdicts(retraining({}, {}))[0].text


def test_two_captions_cannot_show_that_a_baseline_is_better():
    found = retraining({}, right_of_100(70, 70))
    for images, said in ((2, "not clearly better"), (40, "is better: caption quality")):
        gain = change([[1, 1] * (images // 2)], [[1.1, 1.2] * (images // 2)])
        assert said in verdicts(replace(found, baseline_cider=gain))[0].text
        [row] = retraining_report(replace(found, baseline_cider=gain)).tables[-1].rows
        assert row["Against before"] == ("higher" if images == 40 else "too few images")


def test_the_people_of_one_image_are_not_independent_evidence():
    said = [[Label.INDETERMINATE] * 20], [[Label.MALE] * 10 + [Label.INDETERMINATE] * 10]
    apart, together = (
        gender_changes([Label.MALE] * 20, [False] * 20, *said, image_ids)["all"]["right"].difference
        for image_ids in (range(20), ["a"] * 10 + ["b"] * 10)
    )
    assert apart.value == together.value == 0.5
    assert together.low < 0 < apart.low
