"""Levels that the whole portfolio shares, and predictions at next year's. All data is simulated or made up."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesbatch
from tests.benchmarks import coverage
from tests.portfolios import experience_of, infer_from

YEARS = np.arange(2019, 2025)
GROWTH = 1.08 ** np.arange(6)
MEANS = {
    "poisson": lambda own, level: own * level,
    "negative_binomial(size=3)": lambda own, level: own * level,
    "gamma(shape=2)": lambda own, level: own * level,
    "normal(variance=0.1)": lambda own, level: own + level - 1,
    "binomial": lambda own, level: special.expit(special.logit(own) + np.log(level)),
}


def panel(family, levels=GROWTH, periods=YEARS):
    """Noiseless rows of six segments. The last is the twin of the first, but is seen only in the last two periods."""
    rows = [
        (f"S{number}", period, 1e6, round(1e6 * MEANS[family](own, level)))
        for number, own in enumerate([0.2, 0.1, 0.3, 0.15, 0.25, 0.2])
        for at, (period, level) in enumerate(zip(periods, levels, strict=True))
        if number < 5 or at >= len(periods) - 2
    ]
    return pd.DataFrame(rows, columns=["segment", "period", "size", "value"])


def run(family, data=None, **settings):
    data = panel(family) if data is None else data
    return bayesbatch.run(data, family=family, convention="total", exposure="size", **settings)


@pytest.mark.parametrize("half_life", ["none", 2])
@pytest.mark.parametrize("family", MEANS)
def test_a_newcomer_is_priced_as_its_twin_at_the_average_level(family, half_life):
    result = run(family, half_life=half_life)
    weights = np.array([5, 5, 5, 5, 6, 6]) * (1 if half_life == "none" else 0.5 ** (np.arange(6)[::-1] / 2))
    average = np.average(GROWTH, weights=weights)
    assert_allclose(result.results["estimate"][[0, 5]], MEANS[family](0.2, average), rtol=2e-4)
    periods = result.analyses[0].tables["Periods"]
    assert_allclose(periods["level"], GROWTH - average if "normal" in family else GROWTH / average, atol=1e-4)
    assert periods["actual"].sum() == result.results["actual"].sum()
    assert list(result.issues["code"]) == ["period-effect"]


@pytest.mark.parametrize("prior", ["gamma(shape=2, rate=10)", "buhlmann_straub", "hierarchical"])
def test_typed_priors_and_textbook_estimators_only_warn(prior):
    result = run("poisson", prior=prior)
    assert (result.results["sum_exposure"] == result.results["exposure"]).all()
    assert "period-effect" in set(result.issues["code"]) and "Periods" not in result.analyses[0].tables


@pytest.mark.parametrize("family", MEANS)
def test_a_steady_rise_is_predicted_at_the_latest_level(family):
    found = run(family, next_exposure=1e6).results.iloc[0]
    assert found["predicted"] == pytest.approx(1e6 * MEANS[family](0.2, GROWTH[-1]), rel=1e-3)
    assert found["predicted_lower"] < 1e6 * MEANS[family](0.2, GROWTH[-1] * 1.08) < found["predicted_upper"]


def test_the_forecasts_error_joins_the_predictive_variance():
    found = run("poisson", next_exposure=1e6).results.iloc[0]
    ends = stats.gamma.interval(0.95, np.log(1.08) ** -2, scale=found["predicted"] * np.log(1.08) ** 2)
    assert_allclose(found[["predicted_lower", "predicted_upper"]].astype(float), ends, rtol=1e-3)


def test_years_that_swing_are_predicted_by_slow_smoothing():
    levels = [1, 1.2, 0.8, 1.2, 0.8, 1.2]
    assert run("poisson", panel("poisson", levels), next_exposure=1).results["predicted"][0] == pytest.approx(
        0.2 * reduce(lambda smooth, level: 0.7 * smooth + 0.3 * level, levels), rel=1e-3
    )


def test_months_keep_the_average_level_and_its_spread():
    data = panel("poisson", periods=[f"2024-{month:02}" for month in range(1, 7)]).query("segment != 'S5'")
    found = run("poisson", data, next_exposure=1e6).results.iloc[0]
    assert found["predicted"] == pytest.approx(1e6 * found["estimate"])
    spread = (found["predicted_upper"] - found["predicted_lower"]) / (2 * 1.96 * found["predicted"])
    assert spread == pytest.approx(GROWTH.std(ddof=1) / GROWTH.mean(), rel=0.02)


def test_a_year_with_no_events_yet_changes_no_segments_standing():
    found = run("poisson", panel("poisson", [1, 1, 1, 1, 1, 0]), next_exposure=1).results
    assert_allclose(found["estimate"] / found["estimate"][0], [1, 0.5, 1.5, 0.75, 1.25, 1], rtol=1e-3)
    assert found["predicted_upper"].notna().all()


def test_next_years_total_is_covered_under_a_trend():
    assert coverage.Case("poisson", "fit", coverage.rising_counts, predicts=True).coverage(50, 0.2, 10) > 0.91


@pytest.mark.parametrize("family", ["gamma", "normal"])
@pytest.mark.parametrize("days", [60, 1000])
def test_a_large_loss_in_a_thin_period_is_not_taken_for_a_level(family, days):
    random = np.random.default_rng(days)
    for _ in range(5):
        losses = {"segment": random.integers(0, 20, 2000), "period": random.integers(1, days, 2000)}
        data = pd.DataFrame(losses).assign(value=1 + random.pareto(1.3, 2000), size=1)
        assert "period-effect" not in set(run(family, data).issues["code"])


def test_inflation_is_found_among_skewed_single_claims():
    random = np.random.default_rng(0)
    year = random.integers(0, 6, 6000)
    amounts = random.lognormal(0, 1, 6000) * GROWTH[year]
    data = pd.DataFrame({"segment": np.arange(6000) % 20, "period": YEARS[year], "value": amounts, "size": 1})
    assert_allclose(run("gamma", data).analyses[0].tables["Periods"]["level"], GROWTH / GROWTH.mean(), rtol=0.1)


def test_rare_events_on_many_days_show_no_levels():
    random = np.random.default_rng(1)
    for _ in range(40):
        experience = experience_of(random.poisson(0.004, (10, 700)), 1)
        assert infer_from("poisson", experience, "jeffreys").result.dispersion.levels is None
