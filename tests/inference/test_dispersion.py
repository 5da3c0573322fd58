"""A normal's variance, the dispersion of counts, and period effects. All data is simulated or made up."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Code, InputError
from tests.portfolios import experience_of, infer_from

TYPED = "gamma(shape=8, rate=80)"


def clustered(dispersion, levels=(1, 1, 1, 1, 1, 1), segments=400):
    """Counts that come in clusters of a fixed size, which is their dispersion, and the exposure of each."""
    random = np.random.default_rng(5)
    exposure = random.uniform(200, 900, (segments, 1)) * np.ones(len(levels))
    expected = random.gamma(8, 1 / 80, (segments, 1)) * exposure * levels
    return dispersion * random.poisson(expected / dispersion), exposure


def codes(inference):
    return [issue.code for issue in inference.issues]


def test_dispersion_of_a_balanced_table_is_pearsons_statistic():
    counts, exposure = clustered(4, segments=10)
    test = stats.chi2_contingency(counts)
    inference = infer_from("poisson", experience_of(counts, exposure))
    assert inference.prior_fit["dispersion"][0] == pytest.approx(test.statistic / test.dof)


@pytest.mark.parametrize("half_life", [None, 1])
def test_a_fitted_prior_divides_both_sums_by_the_measured_dispersion(half_life):
    experience = experience_of(*clustered(3))
    inference = infer_from("poisson", experience, half_life=half_life)
    columns = inference.columns()
    assert_allclose(columns["dispersion"], 3, rtol=0.07)
    assert_allclose(columns["sum_statistic"] * columns["dispersion"], experience.sufficient(half_life).statistic)
    assert_allclose(columns["sum_exposure"] * columns["dispersion"], experience.sufficient(half_life).exposure)
    assert codes(inference) == [Code.OVERDISPERSED] and inference.flags()[Flag.OVERDISPERSED].all()


def test_a_typed_prior_is_warned_and_left_alone():
    experience = experience_of(*clustered(3))
    inference = infer_from("poisson", experience, TYPED)
    assert_allclose(inference.columns()["posterior_gamma_rate"], 80 + experience.exposure)
    assert "dispersion" not in inference.columns() and inference.flags()[Flag.OVERDISPERSED].all()
    assert "set dispersion to" in inference.issues[0].message


def test_plain_counts_raise_nothing():
    inference = infer_from("poisson", experience_of(*clustered(1)))
    assert not inference.issues and "dispersion" not in inference.columns()


def test_an_incomplete_period_is_named_and_is_not_taken_for_noise():
    inference = infer_from("poisson", experience_of(*clustered(1, levels=(1.1, 1.1, 1.1, 1.1, 0.6))))
    assert codes(inference) == [Code.PERIOD_EFFECT]
    assert "2005 at 60%" in inference.issues[0].message
    assert not inference.flags()[Flag.OVERDISPERSED].any()


def test_a_given_dispersion_uses_only_the_sums():
    counts, exposure = clustered(3, levels=(1, 1, 0.5))
    by_period, summed = (
        infer_from("poisson", experience, dispersion=2.0)
        for experience in (experience_of(counts, exposure), experience_of(counts.sum(axis=1), exposure.sum(axis=1)))
    )
    assert not by_period.issues
    assert_allclose(by_period.columns()["upper"], summed.columns()["upper"])
    assert_allclose(by_period.predict(exposure[:, 0]), summed.predict(exposure[:, 0]))


@pytest.mark.parametrize(("prior", "given"), [("fit", None), (TYPED, 6.0), ("lognormal(mu=-2.36, sigma=0.34)", 6.0)])
def test_predictions_of_clustered_counts_hold(prior, given):
    counts, exposure = clustered(6, segments=1500)
    inference = infer_from("poisson", experience_of(counts[:, 1:], exposure[:, 1:]), prior, dispersion=given, level=0.9)
    _, lower, upper = inference.predict(exposure[:, 0])
    assert np.mean((lower <= counts[:, 0]) & (counts[:, 0] <= upper)) == pytest.approx(0.9, abs=0.025)


def test_period_effects_widen_a_prediction_by_their_variance():
    levels = np.array([0.8, 1.2, 0.9, 1.1])
    inference = infer_from("poisson", experience_of(*clustered(1, levels)))
    mean, lower, upper = (each[0] for each in inference.predict(np.full(400, 1e7)))
    variance = mean + (1e7 * inference.columns()["sd"][0]) ** 2 + mean**2 * levels.var(ddof=1)
    assert_allclose([lower, upper], stats.gamma.interval(0.95, mean**2 / variance, scale=variance / mean), rtol=0.02)


@pytest.mark.parametrize("dispersion", [0.25, 9.0])
def test_a_binomial_prediction_has_the_scaled_variance(dispersion):
    inference = infer_from("binomial", experience_of([0] * 4, 0), "beta(alpha=5e8, beta=5e8)", dispersion=dispersion)
    _, lower, upper = inference.predict(np.array([1e4, 1, 0, np.nan]))
    reach = 1.96 * 50 * np.sqrt(dispersion)
    assert_allclose([lower[0], upper[0]], [5000 - reach, 5000 + reach], atol=1)
    assert_allclose([lower[1:], upper[1:]], [[0, 0, np.nan], [1, 0, np.nan]])


def test_dispersion_is_only_for_counts():
    with pytest.raises(InputError, match="dispersion is for counts"):
        infer_from("exponential", experience_of([3, 4, 5], 2), dispersion=2.0)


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
