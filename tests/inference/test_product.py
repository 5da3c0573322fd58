"""Frequency × severity, against simulation and direct integration."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from bayesbatch.core.issues import InputError
from bayesbatch.core.settings import Settings
from bayesbatch.families import parse_family
from bayesbatch.pipeline.inference.product import Factor, product
from tests.updates import results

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


def factor(family, *job, **changes):
    table = results(family, *job).assign(**changes)
    return Factor.of(parse_family(family, ""), Settings(), table.assign(flags=table["flags"].map(" ".join)))


def multiplied(first, second, **settings):
    columns, flags = product(first, second, Settings(**settings))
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


def test_a_fitted_factor_is_read_from_its_wider_interval():
    wide = stats.gamma(3, scale=1 / 60)
    lower, upper = wide.interval(0.95)
    found, flags = multiplied(
        factor(*COUNTS, sd=wide.std(), lower=lower, upper=upper, sd_given_prior=0.02), factor(*AMOUNTS)
    )
    assert chance_below(found.upper, wide, POSTERIORS[AMOUNTS]) == pytest.approx(0.975, abs=1e-7)
    assert not flags


def test_a_factor_with_no_spread_only_scales_the_other():
    certain = factor(*COUNTS, sd=0.0, lower=0.05, upper=0.05, posterior_gamma_shape=np.nan, sd_given_prior=0.0)
    found, flags = multiplied(certain, factor(*AMOUNTS))
    assert (found.lower, found.upper) == pytest.approx(0.05 * np.array(POSTERIORS[AMOUNTS].interval(0.95)))
    assert not flags
    assert multiplied(certain, certain)[0][["sd", "lower", "upper"]].tolist() == pytest.approx([0, 0.0025, 0.0025])


def test_a_numerical_factor_gives_a_near_interval_and_says_so():
    found, flags = multiplied(factor("poisson", "lognormal(mu=-3, sigma=0.5)", 0, 0), factor(*AMOUNTS))
    assert chance_below(found.upper, stats.lognorm(0.5, scale=np.exp(-3)), POSTERIORS[AMOUNTS]) == pytest.approx(
        0.975, abs=0.004
    )
    assert flags == {"inexact"}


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
        factor("kernel", "conjugate(eta=1, tau=2)", 1, 1)
