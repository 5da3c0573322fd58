"""Frequency × severity, against simulation and direct integration."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

import bayesbatch
from bayesbatch.core.issues import InputError
from bayesbatch.pipeline.inference.product import product
from tests.portfolios import experience_of, infer_from
from tests.updates import from_sums

COUNTS = ("poisson", "gamma(shape=2, rate=20)", 4, 100)
SHARES = ("binomial", "beta(alpha=2, beta=20)", 4, 100)
AMOUNTS = ("gamma(shape=2)", "gamma(shape=5, rate=2000)", 9000, 4)
SKEWED = ("lognormal(sigma=1)", "normal(mean=7, sd=1)", 21, 3)
SIGNED = ("normal(variance=8)", "normal(mean=0, sd=2)", 2, 2)
POSTERIORS = {
    COUNTS: stats.gamma(6, scale=1 / 120),
    SHARES: stats.beta(6, 116),
    AMOUNTS: stats.invgamma(13, scale=22_000),
    SKEWED: stats.lognorm(0.5, scale=np.exp(7.5)),
    SIGNED: stats.norm(0.5, 2**0.5),
}


def factor(*job):
    return from_sums(*job).result


def multiplied(first, second, level=0.95, threshold=None):
    columns, flags = product(first, second, level, threshold)
    return pd.DataFrame(columns).iloc[0], {flag.word for flag, mask in flags.items() if mask[0]}


def chance_below(total, positive, other):
    return integrate.quad(lambda x: positive.pdf(x) * other.cdf(total / x), *positive.interval(1 - 1e-12))[0]


@pytest.mark.parametrize("jobs", [(COUNTS, AMOUNTS), (AMOUNTS, SHARES), (COUNTS, SKEWED), (SHARES, SIGNED)])
@pytest.mark.parametrize("order", [1, -1])
def test_the_product_of_closed_forms_is_exact(jobs, order):
    first, second = (POSTERIORS[job] for job in jobs)
    mean = first.mean() * second.mean()
    found, flags = multiplied(*(factor(*job) for job in jobs[::order]), level=0.9, threshold=mean)
    assert (found.estimate, found.sd) == pytest.approx((mean, (first.moment(2) * second.moment(2) - mean**2) ** 0.5))
    chances = [chance_below(each, first, second) for each in (found.lower, found.upper, mean)]
    assert chances == pytest.approx([0.05, 0.95, 1 - found.prob_above], abs=1e-7)
    assert not flags


def severities(count):
    return infer_from(AMOUNTS[0], experience_of([AMOUNTS[2]] * count, AMOUNTS[3]), AMOUNTS[1]).result


def test_a_fitted_factor_is_read_from_its_wider_interval():
    fitted = infer_from("poisson", experience_of([4, 19, 9, 1], 100))
    lower, upper = (fitted.columns()[end][0] for end in ("lower", "upper"))
    shape = optimize.brentq(lambda a: np.divide(*stats.gamma.interval(0.95, a)) - lower / upper, 0.1, 100)
    wide = stats.gamma(shape, scale=upper / stats.gamma.ppf(0.975, shape))
    found, flags = multiplied(fitted.result, severities(4))
    assert shape < fitted.columns()["posterior_gamma_shape"][0]
    assert chance_below(found.upper, wide, POSTERIORS[AMOUNTS]) == pytest.approx(0.975, abs=1e-7)
    assert not flags


def test_a_factor_with_no_spread_only_scales_the_other():
    certain = infer_from("poisson", experience_of([5, 5, 5], 100), prior_uncertainty=False).result
    found, flags = multiplied(certain, severities(3))
    assert (found.lower, found.upper) == pytest.approx(0.05 * np.array(POSTERIORS[AMOUNTS].interval(0.95)))
    assert not flags
    assert multiplied(certain, certain)[0][["sd", "lower", "upper"]].tolist() == pytest.approx([0, 0.0025, 0.0025])


@pytest.mark.parametrize("sigma", [0.1, 0.5])
def test_a_numerical_factor_is_exact_too(sigma):
    found, flags = multiplied(factor("poisson", f"lognormal(mu=-3, sigma={sigma})", 0, 0), factor(*AMOUNTS))
    below = chance_below(found.upper, stats.lognorm(sigma, scale=np.exp(-3)), POSTERIORS[AMOUNTS])
    assert below == pytest.approx(0.975, abs=1e-6)
    assert not flags


def test_no_claims_and_a_severity_prior_with_no_mean():
    found, flags = multiplied(factor(*COUNTS[:2], 0, 100), factor("exponential", "gamma(shape=0.8, rate=900)", 0, 0))
    assert found.observed == 0 and np.isnan(found.estimate)
    assert found.upper == pytest.approx(stats.betaprime(2, 0.8, scale=900 / 120).ppf(0.975))
    assert flags == {"no_mean", "no_sd"}


def test_an_improper_factor_leaves_no_product():
    found, flags = multiplied(factor("poisson", "gamma(shape=0, rate=0)", 0, 9), factor(*AMOUNTS), threshold=1)
    assert found[["estimate", "sd", "lower", "upper", "prob_above"]].isna().all()
    assert flags == {"improper_posterior"}


def test_a_bare_kernel_cannot_be_a_factor():
    with pytest.raises(InputError, match="log_partition"):
        models = {"a": {"family": "kernel"}, "b": {"family": "poisson"}, "c": {"family": "product(a, b)"}}
        data = pd.DataFrame({"segment": ["A"], "value": [1], "exposure": [1]})
        bayesbatch.run(data, convention="total", prior="conjugate(eta=1, tau=2)", analysis=models)
