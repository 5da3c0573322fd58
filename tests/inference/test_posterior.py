"""The update's flags, blanks, support and predictions."""

import numpy as np
import pytest
from scipy import stats

from bayesbatch.pipeline.inference import posterior
from bayesbatch.priors.prior import TypedPrior
from tests.updates import FIGURES, from_rows, from_sums, result, results, table


@pytest.mark.parametrize("prior", ["conjugate(eta=0, tau=0)", "density(formula=1/(theta*(1-theta)))"])
def test_propriety_is_judged_segment_by_segment(prior):
    found = results("binomial", prior, [0, 4, 10], 10)
    assert found.prior_proper.tolist() == ["no"] * 3
    assert found.posterior_proper.tolist() == ["no", "yes", "no"]
    assert found["flags"][0] == found["flags"][2] == {"improper_prior", "improper_posterior"}
    assert found.loc[[0, 2], FIGURES].isna().all(axis=None) and found.log_marginal.isna().all()
    assert found.estimate[1] == pytest.approx(0.4)


def test_a_divergence_at_a_finite_end_is_improper():
    found = result("poisson", "density(formula=1/(theta-1), lower=1, upper=2)", 3, 2)
    assert found["flags"] == {"improper_prior", "improper_posterior"}


@pytest.mark.parametrize("prior", ["jeffreys", "density(formula=1/theta, on=mean)"])
def test_moments_appear_one_claim_at_a_time(prior):
    found = results("exponential", prior, 150, [1, 2, 3])
    assert [each - {"improper_prior"} for each in found["flags"]] == [{"no_mean", "no_sd"}, {"no_sd"}, set()]
    np.testing.assert_allclose(found[["estimate", "sd"]], [[np.nan, np.nan], [150, np.nan], [75, 75]])
    np.testing.assert_allclose(found.upper, stats.invgamma([1, 2, 3], scale=150).ppf(0.975))


def test_a_mean_that_diverges_only_far_out_is_blank():
    """exp(t) has no mean, though with 30 degrees of freedom it looks as if it had for hundreds of scales."""
    assert "no_mean" in result("lognormal(sigma=1)", "student_t(df=30, location=0, scale=0.1, on=mu)", 0, 0)["flags"]


def test_rounding_that_swamps_the_integrand_is_flagged():
    assert "inexact" in result("kernel(log_partition=theta^2/2)", "conjugate(eta=0, tau=1)", 1e10, 1e4)["flags"]


def test_a_normal_kernel_with_negative_tau_is_updated_in_that_form():
    found = results("normal(variance=8)", "conjugate(eta=1, tau=-1)", 3, [1, 3])
    assert found.posterior_proper.tolist() == ["no", "yes"]
    assert (found.estimate[1], found.sd[1]) == (2, 2)


def test_credibility_is_given_only_for_a_straight_blend():
    assert result("poisson", "gamma(shape=0, rate=0)", 3, 10).credibility == 1
    assert result("poisson", "gamma(shape=1, rate=2)", 0, 0).credibility == 0
    for family, prior in [("poisson", "jeffreys"), ("lognormal(sigma=1)", "normal(mean=0, sd=1)")]:
        assert np.isnan(result(family, prior, 3, 10).credibility)


def test_support_is_shown_only_where_it_is_narrowed_and_in_the_quantity():
    assert "support_lower" not in result("poisson", "lognormal(mu=0, sigma=1)", 3, 2)
    found = result("exponential", "gamma(shape=2, rate=9, lower=0.1, upper=0.5, on=rate)", 3, 2)
    assert (found.support_lower, found.support_upper) == pytest.approx((2, 10))
    found = result("uniform", "pareto(shape=2, minimum=5)", 7.5, 3)
    assert found.support_lower == 7.5 and np.isnan(found.support_upper)


@pytest.mark.parametrize(("threshold", "expected"), [(-1, 1), (0, 1), (1e300, 0)])
@pytest.mark.parametrize("prior", ["conjugate(mean=2, weight=5)", "lognormal(mu=0, sigma=1, on=mean)"])
def test_a_threshold_outside_the_range(prior, threshold, expected):
    assert result("geometric", prior, 3, 2, threshold=threshold).prob_above == pytest.approx(expected)


@pytest.mark.parametrize("extra", ["", ", lower=0"])
def test_conflict_is_exactly_a_tail_below_one_in_a_thousand(extra):
    counts = np.arange(1500)
    for family, prior, exposure, known in (
        ("poisson", f"gamma(shape=20, rate=400{extra})", 9000, stats.nbinom(20, 400 / 9400)),
        ("binomial", f"beta(alpha=8, beta=5{extra})", 1499, stats.betabinom(1499, 8, 5)),
    ):
        flagged = ["prior_conflict" in each for each in results(family, prior, counts, exposure)["flags"]]
        running = np.cumsum(mass := known.pmf(counts))
        assert flagged == (np.minimum(running, 1 - running + mass) < 0.001).tolist()


def test_a_prediction_shares_one_rate():
    found = from_sums("poisson", "gamma(shape=2, rate=20)", [2, 2, 2], 20).predict(np.array([1000, 0, np.nan]))
    np.testing.assert_array_equal(found, [[100, 0, np.nan], [26, 0, np.nan], [222, 0, np.nan]])


def test_an_improper_posterior_predicts_nothing():
    for prior in ("gamma(shape=0, rate=0)", "density(formula=1/theta)"):
        assert np.isnan(from_sums("poisson", prior, [0, 0], 20).predict(np.array([5.0, 0]))).all()


def test_a_mixtures_prediction_is_the_mixture_of_predictions():
    found = from_sums("poisson", "0.7*gamma(shape=50, rate=500) + 0.3*gamma(shape=2, rate=2)", 1, 4)
    weight, counts = found.columns()["posterior_weight_1"][0], np.arange(2000)
    running = weight * stats.nbinom(51, 504 / 604).cdf(counts) + (1 - weight) * stats.nbinom(3, 6 / 106).cdf(counts)
    assert np.ravel(found.predict(np.array([100.0]))[1:]).tolist() == np.searchsorted(running, [0.025, 0.975]).tolist()


def test_blocks_change_nothing(monkeypatch):
    random = np.random.default_rng(1)
    values = [random.exponential(size=size) for size in random.integers(0, 4, 11)]
    prior = TypedPrior("lognormal", {"mu": random.normal(size=11), "sigma": np.array(1.0)})
    whole = table(from_rows("custom(density=theta*exp(-theta*y), lower=0)", prior, values))
    monkeypatch.setattr(posterior, "_NUMERICAL_AT_ONCE", 2)
    parts = table(from_rows("custom(density=theta*exp(-theta*y), lower=0)", prior, values))
    np.testing.assert_allclose(parts[FIGURES], whole[FIGURES], rtol=1e-11)


def test_curves_are_on_the_quantitys_scale():
    found, points = from_sums("exponential", "gamma(shape=3, rate=8)", [1, 10], [1, 4]), np.array([-1, 0.5, 3, 20])
    np.testing.assert_allclose(found.prior_density(1, points), stats.invgamma(3, scale=8).pdf(points))
    np.testing.assert_allclose(found.posterior_density(1, points), stats.invgamma(7, scale=18).pdf(points))
    expected = stats.betaprime(4, 3, scale=2).interval(0.9)
    np.testing.assert_allclose(np.ravel(found.expected_range(0, np.array([4.0]), 0.9)), expected)
    assert np.isnan(from_sums("poisson", "jeffreys", 1, 1).prior_density(0, points)).all()
