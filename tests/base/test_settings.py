import pytest

from gnbias.base.errors import InputError
from gnbias.review.plan import Plan


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"votes": 101}, "“Votes a person” must be at most 100, not 101"),
        ({"votes": 1.5}, "“Votes a person” must be a whole number, not 1.5"),
        ({"lease_minutes": 0}, "“Lease, in minutes” must be more than 0, not 0"),
        ({"sample": None}, "“Random sample” cannot be empty"),
        ({"people": "{all}"}, "people must be 'largest' or 'everyone', not '{all}'"),
        ({"vots": 1}, "vots is not a known setting"),
        ([], "it must be a group of named settings"),
    ],
)
def test_an_error_names_the_field_in_plain_words(values, words):
    with pytest.raises(InputError) as caught:
        Plan.checked(values, "plan")
    assert str(caught.value) == f"plan: {words}"
