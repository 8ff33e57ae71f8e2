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
