"""A normal's variance, the dispersion of counts, and period effects. All data is simulated or made up."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesbatch
from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Code, InputError
from bayesbatch.pipeline.inference.diagnostics import diagnose
from tests.benchmarks import coverage
from tests.portfolios import cells_of, experience_of, infer_from, simulated

TYPED = "gamma(shape=8, rate=80)"


def clustered(dispersion, levels=(1, 1, 1, 1, 1, 1), segments=400):
    """Counts that come in clusters of a fixed size, which is their dispersion, and the exposure of each."""
    random = np.random.default_rng(5)
    exposure = random.uniform(200, 900, (segments, 1)) * np.ones(len(levels))
    expected = random.gamma(8, 1 / 80, (segments, 1)) * exposure * levels
    return dispersion * random.poisson(expected / dispersion), exposure


def codes(inference):
    return [issue.code for issue in inference.issues]


def test_dispersion_is_pearsons_statistic_weighted_by_expected_counts():
    counts, exposure = clustered(4, segments=10)
    fitted = stats.chi2_contingency(counts).expected_freq
    share, rest = fitted / (1 + fitted), np.outer(1 - counts.sum(1) / counts.sum(), 1 - counts.sum(0) / counts.sum())
    measured = infer_from("poisson", experience_of(counts, exposure)).result.dispersion.measured
    assert measured.value == pytest.approx((share * (counts - fitted) ** 2 / fitted).sum() / (share * rest).sum())
    assert measured.freedom == pytest.approx(2 * (share * rest).sum() ** 2 / (share**2 * rest * (2 + 1 / fitted)).sum())


def test_one_claim_in_a_sliver_of_exposure_is_not_dispersion():
    counts, exposure = clustered(1, segments=12)
    counts[0, 0], exposure[0, 0] = 1, 0.02
    assert infer_from("poisson", experience_of(counts, exposure)).result.dispersion.measured.value < 1.3


def test_two_trials_a_segment_are_not_overdispersed():
    random = np.random.default_rng(0)
    outcomes = random.binomial(1, random.beta(3, 3, (3000, 1)), (3000, 2))
    measured = infer_from("binomial", experience_of(outcomes, 1)).result.dispersion.measured
    assert measured.value == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("half_life", [None, 1])
def test_a_fitted_prior_divides_both_sums_by_the_measured_dispersion(half_life):
    experience = experience_of(*clustered(3))
    inference = infer_from("poisson", experience, half_life=half_life)
    columns = inference.columns()
    assert_allclose(columns["dispersion"], 3, rtol=0.07)
    assert_allclose(columns["sum_statistic"] * columns["dispersion"], experience.sufficient(half_life).statistic)
    assert_allclose(columns["sum_exposure"] * columns["dispersion"], experience.sufficient(half_life).exposure)
    assert codes(inference) == [Code.OVERDISPERSED] and inference.flags()[Flag.OVERDISPERSED].all()


def test_a_typed_prior_keeps_its_update_and_its_variance_grows():
    experience = experience_of(*clustered(3))
    inference = infer_from("poisson", experience, TYPED)
    columns, plain = inference.columns(), infer_from("poisson", experience, TYPED, dispersion=1.0).columns()
    assert (columns["posterior_gamma_rate"] == 80 + experience.exposure).all()
    assert (columns["estimate"] == plain["estimate"]).all() and (columns["credibility"] == plain["credibility"]).all()
    assert_allclose((columns["sd"] / plain["sd"]) ** 2, 1 + (columns["measured_dispersion"] - 1) * plain["credibility"])
    assert "dispersion" not in columns and inference.flags()[Flag.OVERDISPERSED].all()
    assert "set dispersion to" in inference.issues[0].message
    assert not inference.flags()[Flag.PRIOR_CONFLICT].mean() > 0.01


@pytest.mark.parametrize("prior", ["gamma(shape=4, rate=40)", "gamma(shape=4, rate=40, upper=5)"])
def test_a_typed_priors_intervals_hold_on_clustered_counts(prior):
    case = coverage.Case("poisson", prior, coverage.clustered_counts)
    assert case.coverage(300, 1.0, 3) == pytest.approx(0.95, abs=0.02)
    assert case.coverage(300, 1.0, 3, dispersion=1.0) < 0.8


def test_plain_counts_raise_nothing():
    inference = infer_from("poisson", experience_of(*clustered(1)))
    assert not inference.issues and "dispersion" not in inference.columns()


def test_an_incomplete_period_is_named_and_is_not_taken_for_noise():
    inference = infer_from("poisson", experience_of(*clustered(1, levels=(1.1, 1.1, 1.1, 1.1, 0.6))))
    assert codes(inference) == [Code.PERIOD_EFFECT]
    assert "2005 at 60%" in inference.issues[0].message
    assert not inference.flags()[Flag.OVERDISPERSED].any()


def test_a_given_dispersion_replaces_the_measured_one():
    counts, exposure = clustered(3, levels=(1, 1, 1))
    by_period, summed = (
        infer_from("poisson", experience, dispersion=2.0)
        for experience in (experience_of(counts, exposure), experience_of(counts.sum(axis=1), exposure.sum(axis=1)))
    )
    assert not by_period.issues
    assert_allclose(by_period.columns()["upper"], summed.columns()["upper"])
    assert_allclose(by_period.predict(exposure[:, 0]), summed.predict(exposure[:, 0]))


@pytest.mark.parametrize(
    ("prior", "given"), [("fit", None), (TYPED, None), (TYPED, 6.0), ("lognormal(mu=-2.36, sigma=0.34)", 6.0)]
)
def test_predictions_of_clustered_counts_hold(prior, given):
    counts, exposure = clustered(6, segments=1500)
    inference = infer_from("poisson", experience_of(counts[:, 1:], exposure[:, 1:]), prior, dispersion=given, level=0.9)
    _, lower, upper = inference.predict(exposure[:, 0])
    assert np.mean((lower <= counts[:, 0]) & (counts[:, 0] <= upper)) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("dispersion", [0.25, 9.0])
def test_a_binomial_prediction_has_the_scaled_variance(dispersion):
    inference = infer_from("binomial", experience_of([0] * 4, 0), "beta(alpha=5e8, beta=5e8)", dispersion=dispersion)
    _, lower, upper = inference.predict(np.array([1e4, 1, 0, np.nan]))
    reach = 1.96 * 50 * np.sqrt(dispersion)
    assert_allclose([lower[0], upper[0]], [5000 - reach, 5000 + reach], atol=1)
    assert_allclose([lower[1:], upper[1:]], [[0, 0, np.nan], [1, 0, np.nan]])


def test_dispersion_needs_a_variance():
    with pytest.raises(InputError, match="dispersion scales a variance"):
        infer_from("uniform", experience_of([3, 4, 5], 2), "jeffreys", dispersion=2.0)


def claims(values, segments=20):
    return pd.DataFrame({"segment": np.arange(len(values)) % segments, "amount": values})


def severity(data, family="gamma", **settings):
    return bayesbatch.run(data, **{"family": family, "convention": "total", "exposure": 1} | settings)


HEAVY = claims(np.random.default_rng(7).lognormal(7, 1.3, 2000))


def test_plain_gamma_measures_its_shape_by_moments():
    random = np.random.default_rng(2)
    data = claims(np.zeros(200), 7).assign(claims=random.integers(1, 6, 200))
    data["amount"] = random.gamma(1.5 * data["claims"], 100 * (1 + data["segment"]))
    top = bottom = 0
    for _, rows in data.groupby("segment"):
        mean, spare = rows["amount"].sum() / rows["claims"].sum(), len(rows) - 1
        squares = ((rows["amount"] - rows["claims"] * mean) ** 2 / rows["claims"]).sum()
        top, bottom = top + spare * (mean**2 - squares / spare / rows["claims"].sum()), bottom + squares
    found = severity(data, exposure="claims").results
    assert_allclose(found["measured_shape"], top / bottom)
    typed = severity(data, f"gamma(shape={top / bottom})", exposure="claims").results
    assert_allclose(found["estimate"], typed["estimate"])


def test_a_contradicted_shape_gives_the_estimates_of_the_measured_one():
    typed, measured = severity(HEAVY, "gamma(shape=2)"), severity(HEAVY)
    assert_allclose(typed.results["dispersion"], 2 / measured.results["measured_shape"])
    assert_allclose(typed.results[["estimate", "upper"]], measured.results[["estimate", "upper"]], rtol=0.01)
    assert (
        measured.results["credibility"].max()
        < 0.5
        < severity(HEAVY, "gamma(shape=2)", dispersion=1).results["credibility"].min()
    )
    assert "They show gamma(shape=" in typed.issues["message"][0]


def test_a_true_shape_is_seldom_contradicted_however_skewed():
    random = np.random.default_rng(3)
    segment = np.arange(120) % 8
    for _ in range(60):
        cells = cells_of(segment, random.gamma(0.2, 1, 120), np.ones(120))
        experience = replace(experience_of(np.zeros(8), 1), cells=cells)
        assert not infer_from("gamma(shape=0.2)", experience, "jeffreys").result.dispersion.overdispersed


def test_a_contradicted_sigma_does_not_understate_the_mean():
    found, logs = bayesbatch.run(HEAVY, family="lognormal(sigma=0.5)").results, np.log(HEAVY["amount"])
    assert_allclose(found["measured_sigma"], 1.3, rtol=0.04)
    assert_allclose(found["estimate"], np.exp(logs.mean() + logs.var() / 2), rtol=0.15)


@pytest.mark.parametrize("prior", ["fit", "conjugate(mean=2500, weight=10)"])
def test_a_prediction_of_amounts_has_the_measured_variance(prior):
    found = severity(HEAVY, "gamma(shape=2)", prior=prior, next_exposure=400).results
    variance = 400 * found["dispersion" if prior == "fit" else "measured_dispersion"] * (found["estimate"] ** 2) / 2
    width = 2 * 1.96 * np.sqrt(variance + (400 * found["sd"]) ** 2)
    assert_allclose(found["predicted_upper"] - found["predicted_lower"], width, rtol=0.05)
    assert_allclose(found["predicted"], 400 * found["estimate"])


@pytest.mark.parametrize(("values", "words"), [([1, 2, 3], "no segment has two rows"), ([1, 2, 3] * 2, "same value")])
def test_a_shape_that_cannot_be_measured_must_be_typed(values, words):
    with pytest.raises(InputError, match=rf"{words}.*gamma\(shape="):
        severity(claims(values, 3))


@pytest.mark.parametrize(("family", "wild"), [("gamma", 9e5), ("normal", -9e5)])
def test_the_row_that_supplies_the_variance_is_named(family, wild):
    data = claims(np.random.default_rng(4).gamma(2, 500, 200), 10)
    assert "dominant-row" not in set(severity(data, family).issues["code"])
    data.loc[37, "amount"] = wild
    (message,) = severity(data, family).issues.query("code == 'dominant-row'")["message"]
    assert f"of 7, at {wild:,.0f} per unit" in message


def test_a_rate_that_falls_with_size_is_reported():
    random = np.random.default_rng(5)
    exposure = random.lognormal(5, 1.5, 300)
    for power, expected in ((-0.15, [Code.OUT_OF_BALANCE]), (0, [])):
        counts = random.poisson(0.1 * exposure ** (1 + power) * random.gamma(9, 1 / 9, 300))
        inference = infer_from("poisson", experience_of(counts, exposure))
        assert codes(inference) == expected
        assert all(
            "Small segments run higher" in each.message and "log(exposure)" in each.message for each in inference.issues
        )


def test_estimates_that_do_not_add_up_are_reported():
    inference = infer_from(*simulated("poisson", 200))
    columns = inference.columns()
    assert not list(diagnose(inference.result, columns))
    (issue,) = diagnose(inference.result, columns | {"estimate": 0.9 * columns["estimate"]})
    assert "90% of the actual total" in issue.message


def test_a_normals_variance_comes_from_periods_or_rows_even_far_from_zero():
    values = 1e9 + np.array([[1.0, 3, 8], [10, 14, 12], [5, 5, 2]])
    by_row = experience_of(values.sum(axis=1), 3).with_cells(squares=3 * values.var(axis=1), exposed=np.full(3, 3.0))
    for experience in (experience_of(values, 1), by_row):
        columns = infer_from("normal", experience, "normal(mean=1e9, sd=2)").columns()
        assert_allclose(columns["prior_tau"], (26 + 8 + 6) / 6 / 4)


@pytest.mark.parametrize(
    ("values", "words"), [([[1], [2], [4]], "no segment has two periods"), ([[0.1] * 3, [0.7] * 3], "the same value")]
)
def test_refuses_a_variance_that_cannot_be_estimated(values, words):
    with pytest.raises(InputError, match=f"{words}.*normal.variance="):
        infer_from("normal", experience_of(values, 1), "normal(mean=0, sd=1)")


def test_a_posterior_with_no_sd_still_predicts_under_a_dispersion():
    # The sums become 3 and 1/2, so the posterior is Beta(1.5, 5), and the next 12 units count as 4.
    inference = infer_from("geometric", experience_of([9, 9], 1.5), "beta(alpha=1, beta=2)", dispersion=3.0)
    mean, lower, upper = inference.predict(np.array([12.0, 0]))
    assert np.isnan(inference.columns()["sd"]).all()
    below = np.cumsum(stats.betanbinom.pmf(np.arange(2000), 4, 1.5, 5))
    assert_allclose([lower[0], upper[0]], 3 * np.searchsorted(below, [0.025, 0.975]))
    assert_allclose([*mean, lower[1], upper[1]], [12 * 5 / 0.5, 0, 0, 0])


def test_a_prior_whose_mean_is_all_tail_is_reported():
    means = np.geomspace(1, 26, 60)
    inference = infer_from("gamma(shape=2)", experience_of(200 * means, 200))
    assert inference.columns()["prior_estimate"][0] > 1.5 * means.mean()
    assert "thin segments are priced too high" in inference.issues[0].message
