"""An error names a setting, and each front end words it."""

from contextlib import closing

import pytest

from gnbias.base.errors import InputError, option, with_flags, worded
from gnbias.base.worker import Worker
from gnbias.evaluation.settings import EvaluationSettings

OWN = "--image-column and image_column="  # a user's text, which only looks like a setting


def refuse():
    try:
        raise InputError(f"{OWN}: choose with " + option("image_column"))
    except InputError as error:
        advice = ", or give " + option("policy", "neutral")
        raise InputError("a.csv: " + str(error) + advice) from None


def test_a_setting_survives_wrapping_and_a_worker_and_no_other_text_is_reworded():
    with closing(Worker()) as worker, pytest.raises(InputError) as caught:
        worker.call(refuse)
    start = f"a.csv: {OWN}: choose with"
    assert str(caught.value) == f'{start} image_column=, or give policy="neutral"'
    assert with_flags(caught.value) == f"{start} --image-column, or give --policy neutral"
    labelled = worded(caught.value, lambda setting: f"“{setting.name.title()}”")
    assert labelled == f"{start} “Image_Column”, or give “Policy”"


def test_a_wrong_value_names_its_setting():
    with pytest.raises(InputError, match=r"^max_images must be at least 1, not 0$") as caught:
        EvaluationSettings.of({"max_images": 0})
    assert with_flags(caught.value) == "--max-images must be at least 1, not 0"
