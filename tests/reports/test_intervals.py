"""A 95% interval must hold the truth about 95 times in 100, also for rare errors and few people."""

import numpy as np
import pytest
from scipy.stats import binomtest

from gnbias.reports.intervals import difference, paired_difference, rate_of, share_of

STUDIES = 600
ENOUGH = 0.92  # counts are whole, so Wilson's coverage swings about 95%; and so does a simulation


def coverage(truth, study):
    chance = np.random.default_rng(0)
    found = [study(chance) for _ in range(STUDIES)]
    return np.mean([each.low <= truth <= each.high for each in found])


@pytest.mark.parametrize(("count", "total"), [(0, 39), (2, 49), (39, 39), (519, 604)])
def test_a_rate_has_wilsons_interval(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    hits = np.arange(total) < count
    for found in (
        share_of(count, total),
        rate_of(hits),
        rate_of([*hits, np.nan], range(total + 1)),
    ):
        assert (found.value, found.low, found.high) == pytest.approx((count / total, *expected))


def test_no_error_and_no_change_are_not_certainty():
    assert (share_of(0, 39).low, share_of(0, 39).high) == (0, pytest.approx(0.0897, abs=1e-4))
    same = paired_difference([0] * 39)
    assert (same.value, same.high) == (0, pytest.approx(0.0676, abs=1e-4))
    assert rate_of([np.nan]) is paired_difference([]) is share_of(0, 0) is None


def test_a_paired_difference_is_bonett_and_prices():
    gained, lost, people = 1, 7, 21
    up, down = ((count + 1) / (people + 2) for count in (gained, lost))
    margin = 1.959964 * np.sqrt((up + down - (up - down) ** 2) / (people + 2))
    found = paired_difference([1] * gained + [-1] * lost + [0] * 13)
    assert (found.low, found.high) == pytest.approx((up - down - margin, up - down + margin))


@pytest.mark.parametrize(("rate", "people"), [(0.01, 39), (0.02, 200), (0.25, 247), (0.85, 20)])
def test_coverage_of_a_rate(rate, people):
    assert ENOUGH < coverage(rate, lambda chance: rate_of(chance.random(people) < rate)) < 0.995


@pytest.mark.parametrize("rate", [0.03, 0.3])
def test_coverage_where_the_people_of_an_image_are_judged_alike(rate):
    def study(chance):
        images = np.arange(40).repeat(chance.integers(1, 7, 40))
        return rate_of((chance.random(40) < rate)[images], images)

    assert coverage(rate, study) > ENOUGH


@pytest.mark.parametrize(("few", "many"), [(0.04, 0.01), (0.01, 0.01), (0.8, 0.9)])
def test_coverage_of_a_gap_between_a_small_group_and_a_large_one(few, many):
    def study(chance):
        return difference(rate_of(chance.random(49) < few), rate_of(chance.random(450) < many))

    assert coverage(few - many, study) > ENOUGH


@pytest.mark.parametrize(("up", "down", "together"), [(0, 0.02, 1), (0.1, 0.2, 1), (0.1, 0.02, 4)])
def test_coverage_of_a_paired_difference(up, down, together):
    images = np.arange(39).repeat(together)

    def study(chance):
        changes = chance.choice([1, -1, 0], 39, p=[up, down, 1 - up - down])
        return paired_difference(changes[images], images)

    assert coverage(up - down, study) > ENOUGH
