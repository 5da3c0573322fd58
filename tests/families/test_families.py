"""What is particular to each family: its arguments, its row rules and worked examples."""

import math

import numpy as np
import pytest
from scipy import stats

from bayesbatch.core.issues import Code, InputError
from bayesbatch.families import parse_family
from tests.updates import FIGURES, from_rows, result, results, table


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("poison", "Did you mean poisson"),
        ("lognormal", "needs sigma"),
        ("gamma(shap=2)", "Did you mean shape"),
        ("gamma(shape=0)", "above 0"),
        ("lognormal(sigma=1e200)", "above 0"),
        ("poisson(rate=1)", "no arguments"),
        ("kernel(lower=0)", "needs log_partition"),
        ("kernel(log_partition=-theta^2)", "not convex"),
        ("kernel(log_partition=theta^4-theta^2)", "not convex"),
        ("kernel(log_partition=-log(-theta))", "no value at theta = 1"),
        ("kernel(log_partition=2*theta)", "straight line"),
        ("custom(density=1/theta, lower=theta)", "not allowed"),
        ("custom(density=1/theta, lower=2, upper=1)", "below its upper"),
    ],
)
def test_a_bad_family_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_family(text, "family")


def test_equal_families_have_one_spelling():
    assert parse_family("Gamma( shape = 4/2 )", "").call == "gamma(shape=2)"
    assert parse_family("kernel(log_partition=theta**2.0 / 2, upper=inf)", "").call == "kernel(log_partition=theta^2/2)"
    plain = parse_family("normal", "")
    assert plain.estimates_variance and plain.with_variance(4).call == "normal(variance=4)"


@pytest.mark.parametrize(
    ("family", "total", "exposure", "codes"),
    [
        ("poisson", -1, 2, [Code.OUT_OF_RANGE]),
        ("poisson", 1, 0, [Code.VALUE_WITHOUT_EXPOSURE]),
        ("poisson", 0, 0, []),
        ("binomial", 11, 10, [Code.COUNT_ABOVE_TRIALS]),
        ("binomial", 0.1 + 0.2, 0.3, []),
        ("gamma(shape=2)", 0, 1, []),
        ("normal", -5, 1, []),
        ("normal", -5, 0, [Code.VALUE_WITHOUT_EXPOSURE]),
        ("kernel", -5, 0, []),
        ("lognormal(sigma=1)", 0, 1, [Code.OUT_OF_RANGE]),
        ("pareto(minimum=2)", 1.9, 1, [Code.OUT_OF_RANGE]),
        ("pareto(minimum=2)", 2, 0, []),
        ("uniform", -1, 1, [Code.OUT_OF_RANGE]),
        ("custom(density=theta*y*exp(-theta*y), lower=0)", -1, 1, [Code.OUT_OF_RANGE]),
        ("custom(density=theta*y*exp(-theta*y))", 1, 1, []),
    ],
)
def test_row_rules(family, total, exposure, codes):
    faults = parse_family(family, "").row_faults(np.array([float(total)]), np.array([float(exposure)]))
    assert [fault.code for fault in faults if fault.mask[0]] == codes


@pytest.mark.parametrize(
    ("family", "prior", "total", "exposure", "expected"),
    [
        ("poisson", "gamma(shape=2.5, rate=20)", 7, 30, stats.nbinom(2.5, 0.4).logpmf(7)),
        ("binomial", "beta(alpha=2, beta=3)", 5, 12, stats.betabinom(12, 2, 3).logpmf(5)),
        ("negative_binomial(size=3)", "beta(alpha=4, beta=3)", 10, 5, stats.betanbinom(15, 4, 3).logpmf(10)),
        ("gamma(shape=2)", "gamma(shape=4, rate=9)", 10, 3, stats.betaprime(6, 4, scale=3).logpdf(10 / 3)),
        ("normal(variance=4)", "normal(mean=1, sd=3)", 10, 5, stats.norm(1, 9.8**0.5).logpdf(2)),
        ("uniform", "pareto(shape=2, minimum=5)", 7.5, 3, math.log(3 * 7.5**2 * 2 * 25 / 5 / 7.5**5)),
        ("exponential", "gamma(shape=4, rate=8)", 0, 1, math.log(0.5)),
    ],
)
def test_the_marginal_is_the_textbook_distribution(family, prior, total, exposure, expected):
    assert result(family, prior, total, exposure).log_marginal == pytest.approx(expected, 1e-12)


def test_a_prior_worth_a_trillion_events_gives_the_plain_mass():
    found = result("poisson", "gamma(shape=1e12, rate=2e13)", 3, 40)
    assert found.log_marginal == pytest.approx(stats.poisson(2).logpmf(3), 1e-11)


def test_the_exponential_update_does_not_swap_its_sums():
    found = result("exponential", "gamma(shape=2, rate=3)", 10, 3)
    assert (found.posterior_gamma_shape, found.posterior_gamma_rate, found.estimate) == (5, 13, 3.25)


def test_deviance_at_the_edges():
    binomial, poisson = parse_family("binomial", ""), parse_family("poisson", "")
    total, exposure = np.array([0.0, 2, 0, 3]), np.full(4, 5.0)
    expected = [0, np.inf, 4, 2 * (3 * math.log(1.5) - 1)]
    np.testing.assert_allclose(poisson.deviance(total, exposure, np.array([0, 0, 0.4, 0.4])), expected)
    assert binomial.deviance(exposure, exposure, np.ones(4)).tolist() == [0] * 4
    assert np.isnan(parse_family("uniform", "").deviance(total, exposure, total)).all()


def test_a_bare_kernel_only_adds():
    found = result("kernel", "conjugate(eta=1.5, tau=4)", -5, 6)
    assert (found.posterior_eta, found.posterior_tau, found.posterior_proper) == (-3.5, 10, "unknown")
    assert found[FIGURES].isna().all() and not found["flags"]


def test_propriety_is_unknown_when_overflow_comes_first():
    """The slope of this log-partition tends to 1, but so slowly that it overflows at 0.998."""
    found = results("kernel(log_partition=log((exp(theta)-1)/theta))", "conjugate(eta=0, tau=0)", [9.9, 9.999, 0], 10)
    assert found.posterior_proper.tolist() == ["yes", "unknown", "no"]
    assert found.estimate.tolist() == pytest.approx([110, np.nan, np.nan], nan_ok=True)


def test_the_inverse_gaussians_mean_is_not_eta_over_tau():
    """With x = √(−2·theta), the kernel is x·exp(−x²/2 + x), and the mean is 1/x."""
    found = result("kernel(log_partition=-sqrt(-2*theta), upper=0)", "conjugate(eta=1, tau=1)", 0, 0, quantity="mean")
    assert found.estimate == pytest.approx(1 / (1 + stats.norm.pdf(1) / stats.norm.cdf(1)), 1e-8)
    assert "no_sd" in found["flags"]


@pytest.mark.parametrize(
    ("typed", "named", "prior"),
    [
        ("custom(density=theta^y*exp(-theta-lgamma(y+1)), lower=0)", "poisson", "gamma(shape=2, rate=1)"),
        ("custom(density=exp(-(y-theta)^2/8))", "normal(variance=4)", "student_t(df=3, location=0, scale=1)"),
        ("custom(density=1/theta, lower=y)", "uniform", "pareto(shape=3, minimum=2)"),
    ],
)
def test_a_typed_likelihood_equals_the_named_one(typed, named, prior):
    values, as_typed = [[1, 4, 2], [900, 1100], [3]], {} if named == "uniform" else {"dispersion": 1.0}
    ours, theirs = (table(from_rows(typed, prior, values)), table(from_rows(named, prior, values, **as_typed)))
    np.testing.assert_allclose(ours[[*FIGURES, "observed"]], theirs[[*FIGURES, "observed"]], rtol=1e-7)


def test_a_typed_likelihood_with_a_peak_at_each_cluster():
    found = table(from_rows("custom(density=1/(1+(y-theta)^2))", "density(formula=1)", [[-1000, 1000], [5]]))
    assert (found.estimate[0], found.sd[0]) == pytest.approx((0, math.hypot(1000, 1)), abs=1e-6)
    assert found.upper[1] == pytest.approx(stats.cauchy(5).ppf(0.975))
    assert found["flags"][1] == {"improper_prior", "no_mean", "no_sd"}


def test_a_typed_likelihood_with_many_kinks():
    values, theta = np.arange(30) / 7, np.linspace(0, 4.2, 294_001)
    weights = np.exp(-sum(np.abs(each - theta) for each in values))
    found = table(from_rows("custom(density=exp(-abs(y-theta))/2)", "density(formula=1)", [values])).iloc[0]
    assert found.sd == pytest.approx(np.cov(theta, aweights=weights, ddof=0) ** 0.5, 1e-6)
    assert "inexact" not in found["flags"]
