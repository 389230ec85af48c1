import pytest

from gnbias.base.labels import Label
from gnbias.evaluation.gender import gender_rates
from gnbias.evaluation.tokenizer import ptb_tokenize


@pytest.mark.usefixtures("_java")
def test_line_breaks_and_empty_captions_shift_nothing():
    captions = ["A dog.\r\nRuns", "", "a\u2028café", "The end!", ""]
    assert ptb_tokenize(captions) == ["a dog runs", "", "a café", "the end", ""]


def test_rates_match_the_thesis_table_for_the_box_classifier():
    order = [Label.MALE, Label.INDETERMINATE, Label.FEMALE]
    table = [[513, 49, 37], [48, 63, 22], [36, 16, 259]]
    pairs = [(order[r], order[c]) for r in range(3) for c in range(3) for _ in range(table[r][c])]
    rates = gender_rates(*zip(*pairs, strict=True))
    assert round(rates.accuracy, 4) == 0.8006
    assert round(rates.wrong, 3) == 0.080
    assert round(rates.indeterminate_gendered, 3) == 0.526
    assert rates.right + rates.wrong + rates.neutral == pytest.approx(1)


def test_a_rate_of_nobody_is_not_zero():
    assert gender_rates([Label.MALE], [Label.MALE]).women_called_men is None
