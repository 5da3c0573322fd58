"""The count predictives, against sums of their masses."""

import numpy as np
import pytest
from scipy import stats

from bayesbatch.numerics.predictive import BetaBinomial, BetaNegativeBinomial, NegativeBinomial

RANDOM = np.random.default_rng(11)
SHAPES = (10 ** RANDOM.uniform([-0.5, -0.5, 0], [3, 3, 4], (25, 3))).round(1).tolist()


@pytest.mark.parametrize(("alpha", "beta", "size"), SHAPES)
def test_distribution_functions_and_quantiles(alpha, beta, size):
    size, counts = round(size), np.arange(20_000.0)
    for ours, theirs in (
        (BetaBinomial(alpha, beta, size), stats.betabinom(size, alpha, beta)),
        (BetaNegativeBinomial(alpha, beta, size), stats.betanbinom(size, alpha, beta)),
        (NegativeBinomial(alpha, beta, size), stats.nbinom(alpha, beta / (beta + size))),
    ):
        running = np.cumsum(theirs.pmf(counts))
        np.testing.assert_allclose(ours.cdf(counts[::97]), running[::97], atol=3e-7)
        for probability in (0.025, 0.5, 0.975):
            if running[-1] > probability:
                assert ours.quantile(probability) == np.searchsorted(running, probability - 1e-11)


def test_a_very_strong_prior_gives_the_plain_distribution():
    assert NegativeBinomial(1e18, 2e19, 1000).quantile(0.975) == stats.poisson(50).ppf(0.975)
    assert BetaBinomial(1e13, 19e13, 40_000).quantile(0.025) == stats.binom(40_000, 0.05).ppf(0.025)


def test_two_billion_trials_follow_the_prior():
    assert BetaBinomial(2, 3, 2e9).quantile(0.975) == pytest.approx(2e9 * stats.beta(2, 3).ppf(0.975), 1e-7)


def test_an_exact_tie_counts_as_reached():
    assert BetaBinomial(1, 1, 39).quantile(0.025) == 0


def test_fractional_trials_cap_the_total():
    assert BetaBinomial(90, 1, 12.5).quantile(0.975) == 12.5
