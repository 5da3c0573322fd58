"""The tabled gamma quantile and the iterated beta quantile, against mpmath."""

import mpmath as mp
import numpy as np
import pytest

from bayesbatch.numerics.quantiles import beta_log_odds, gamma_quantile

PROBABILITIES = [1e-9, 0.025, 0.5, 0.975, 1 - 1e-9]


@pytest.mark.parametrize("probability", PROBABILITIES)
def test_gamma_quantiles_on_both_sides_of_the_tables_start(probability):
    shapes = np.append(10 ** np.random.default_rng(1).uniform(-1.4, 3.5, 40), [0.0625, 0.05, 1])
    with mp.workdps(40):
        for shape, found in zip(shapes, gamma_quantile(shapes, probability), strict=True):
            at = mp.mpf(found)
            miss = mp.gammainc(shape, 0, at, regularized=True) - probability
            assert abs(miss / mp.exp(shape * mp.log(at) - at - mp.loggamma(shape))) < 1e-11


@pytest.mark.parametrize("probability", PROBABILITIES)
def test_beta_quantiles_from_skewed_to_nearly_normal(probability):
    alphas, betas = 10 ** np.random.default_rng(2).uniform(-0.3, 3, (2, 30))
    with mp.workdps(60):
        for alpha, beta, odds in zip(alphas, betas, beta_log_odds(alphas, betas, probability), strict=True):
            at = 1 / (1 + mp.exp(-odds))
            miss = mp.betainc(alpha, beta, 0, at, regularized=True) - probability
            assert abs(miss * mp.beta(alpha, beta) / (at**alpha * (1 - at) ** beta)) < 1e-9


@pytest.mark.parametrize(("alpha", "beta"), [(3e7, 9e8), (4, 2e13), (5e12, 7e14)])
def test_beta_quantiles_of_huge_shapes(alpha, beta):
    odds = float(beta_log_odds(np.array(float(alpha)), np.array(beta), 0.025))
    with mp.workdps(40):
        scale, sd = mp.log(mp.beta(alpha, beta)), (1 / alpha + 1 / beta) ** 0.5

        def density(x):
            return mp.exp(alpha * x - (mp.mpf(alpha) + beta) * mp.log1p(mp.exp(x)) - scale)

        below = mp.quad(density, [odds - each * sd for each in (30, 10, 3, 0)])
        assert abs((below - 0.025) / density(mp.mpf(odds))) < 1e-10
