import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from volery.runs.statistics import fitness, paired_difference, summary
from volery.simulation.scenarios import Purpose, Scenarios
from volery.simulation.task import Metric

RATE, COST = Metric("", "higher", binary=True), Metric("", "lower")


@given(st.integers(1, 500), st.floats(0, 1))
def test_a_rate_gets_wilsons_interval(count, share):
    hits = round(count * share)
    found = summary(np.arange(count) < hits, RATE)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(hits, count).proportion_ci(method="wilson")
    )


def test_a_mean_and_a_difference_get_students_interval():
    a, b = np.random.default_rng(0).normal(size=(2, 12))
    found, difference = summary(a, COST), paired_difference(a, b, COST)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    assert (difference.low, difference.high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())


def test_the_interval_of_a_difference_of_rates_covers_the_truth():
    draws = np.random.default_rng(0).random((2000, 200))
    found = [paired_difference(1.0 * (row < 0.97), 1.0 * (row > 0.06), RATE) for row in draws]
    assert 0.94 < np.mean([d.low <= 0.03 <= d.high for d in found]) < 0.98


def test_nan_is_the_worst_outcome():
    values = np.array([1.0, np.nan, 0.0, np.inf])
    assert fitness(values, COST).tolist() == [-1, -np.inf, 0, -np.inf]
    assert summary(values, RATE).mean == 0.25
    assert summary(values, Metric("", "lower", binary=True)).mean == 0.75


@given(st.integers(0, 2**63 - 1), st.text(max_size=3))
def test_no_two_purposes_share_a_scenario(seed, label):
    for purpose in Purpose:
        assert set(Scenarios.draw(purpose, seed, 50, label=label).keys >> 62) == {purpose}


@given(st.lists(st.floats(0, 1), min_size=2, max_size=8), st.sampled_from([1, -1]))
def test_an_interval_stays_in_the_range_that_is_declared_or_seen(shares, sign):
    values, share = np.array(shares), Metric("", "lower", least=0, most=1)
    declared, difference = summary(values, share), paired_difference(values, 1 - values, share)
    assert 0 <= declared.low <= declared.mean <= declared.high <= 1
    assert -1 <= difference.low <= difference.high <= 1
    undeclared = summary(sign * values, COST)
    assert all(end is None or sign * end >= 0 for end in (undeclared.low, undeclared.high))


def test_an_end_is_put_at_zero_only_where_the_trials_show_the_sign():
    assert summary(np.array([0.0, 0, 0, 46]), COST).low is None
    assert summary(np.array([0.0, 0, 0, 0, 0, 46]), COST).low == 0
    # The hardest case for it: a signed metric whose mean is just under zero.
    found = [summary(row, COST) for row in np.random.default_rng(0).normal(-1e-9, size=(2000, 6))]
    assert np.mean([s.low <= -1e-9 <= s.high for s in found]) > 0.92
