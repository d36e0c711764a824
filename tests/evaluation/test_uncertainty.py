from itertools import product

import numpy as np
import pytest

from rag.evaluation.uncertainty import bootstrap, paired_p_values


def test_the_interval_is_the_normal_one_for_many_queries_and_repeats():
    hits = np.array([[1.0]] * 120 + [[0.0]] * 280)
    (estimate,) = bootstrap(hits)
    half = 1.96 * np.sqrt(0.3 * 0.7 / 400)
    assert estimate.mean == 0.3
    assert (estimate.low, estimate.high) == pytest.approx((0.3 - half, 0.3 + half), abs=0.004)
    assert bootstrap(hits) == [estimate]


def test_p_is_that_of_trying_every_swap():
    ours, theirs = np.random.default_rng(1).random((2, 10, 1))
    ours += 0.2
    gaps = (ours - theirs).ravel()
    swaps = [abs(gaps @ signs) >= abs(gaps.sum()) - 1e-12 for signs in product((-1, 1), repeat=10)]
    assert paired_p_values(ours, theirs) == pytest.approx([np.mean(swaps)], abs=0.015)
    assert paired_p_values(theirs, ours) == paired_p_values(ours, theirs)


def test_pairing_shows_a_small_steady_gain_and_no_gain_is_not_significant():
    theirs = np.random.default_rng(2).random((50, 2))
    steady, none = paired_p_values(theirs + np.array([0.01, 0]), theirs)
    assert 0 < steady < 0.001
    assert none == 1
