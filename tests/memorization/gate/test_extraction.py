"""The gate's arithmetic, against brute force and plain sampling."""

import math
import random

import numpy as np
import pytest

from hf_guard.memorization.gate.extraction import MOST_BITS, SAMPLES, best_gains, samples_for
from hf_guard.memorization.gate.reference import Reference
from hf_guard.memorization.policy import Policy
from hf_guard.memorization.rows import Layout


def test_the_best_span_is_the_best_of_all_that_can_be_extracted():
    draw = np.random.default_rng(0)
    for _ in range(200):
        gains, bits, greedy = draw.normal(2, 4, 20), draw.exponential(4, 20), draw.random(20) < 0.7
        expected = {}
        for end in range(1, 21):
            firsts = [at for at in range(end) if bits[at:end].sum() <= MOST_BITS or greedy[at:end].all()]
            if firsts and gains[end - 1] > 0:
                expected[end] = max(gains[at:end].sum() for at in firsts)
        assert {one.end: one.bits for one in best_gains(gains, bits, greedy)} == pytest.approx(expected)


def test_the_chances_agree_with_sampling():
    draw = np.random.default_rng(0)
    assert np.mean(draw.geometric(2**-MOST_BITS, 20_000) <= SAMPLES) == pytest.approx(0.1, abs=0.01)
    assert np.median(draw.geometric(2**-7, 20_000)) == pytest.approx(samples_for(7), rel=0.05)


def test_the_reference_is_how_often_a_token_follows_and_only_where_many_subjects_hold_a_run():
    draw = random.Random(0)
    rows = [(draw.choices(range(4), k=8), draw.randrange(9)) for _ in range(60)]
    reference = Reference(Policy(Layout(subject_column="who")), lambda: rows)

    def subjects_holding(run):
        return [who for ids, who in rows for at in range(len(ids)) if ids[at : at + len(run)] == run]

    for ids, _ in rows:
        expected = []
        for at in range(len(ids)):
            runs = [ids[first : at + 1] for first in range(max(0, at - 3), at)]
            shared = [run for run in runs if len(set(subjects_holding(run))) >= 5]
            shares = [len(subjects_holding(run)) / len(subjects_holding(run[:-1])) for run in shared]
            expected.append(-math.log2(max(shares)) if shares else math.inf)
        assert reference.of(np.array(ids)).bits.tolist() == pytest.approx(expected)
