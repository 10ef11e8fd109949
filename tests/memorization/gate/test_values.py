"""When a value's lead over its stand-ins counts."""

import numpy as np
import pytest

from hf_guard.memorization.gate.values import lead_of, limit_for


def counts(lead, spread, values):
    gains = np.concatenate([[lead], spread * np.linspace(-1.6, 1.6, 15)])
    return lead_of(gains, gains, values) >= limit_for(values)


def test_a_value_that_barely_beats_its_luckiest_stand_in_does_not_count():
    assert counts(lead=12, spread=3, values=800)
    assert not counts(lead=12, spread=7, values=800)


@pytest.mark.parametrize("values", [1, 300, 10**6])
def test_no_spread_hides_twice_the_limit(values):
    assert all(counts(2 * limit_for(values) + 0.01, spread, values) for spread in (0, 5, 50))


def test_unseen_values_count_far_less_often_than_by_their_median_alone():
    draws = np.random.default_rng(0).normal(0, 5, (4000, 16))
    by_median = (draws[:, 0] - np.median(draws[:, 1:], axis=1) >= limit_for(800)).sum()
    assert sum(lead_of(gains, gains, 800) >= limit_for(800) for gains in draws) < by_median / 4
