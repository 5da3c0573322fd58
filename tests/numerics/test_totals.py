"""Sums by repeated convolution, against the cases that have a formula."""

import numpy as np
import pytest
from scipy import special, stats

from bayesbatch.numerics.totals import Totals

SCORES = np.array([-3.0, -1.96, 0.0, 1.96, 3.0])


@pytest.mark.parametrize("count", [2, 3, 37, 1000, 999_999])
def test_exponentials_add_up_to_a_gamma(count):
    total = Totals(lambda scores: -special.log_ndtr(-scores)).of(count)
    np.testing.assert_allclose(total.cdf(stats.gamma(count).ppf(special.ndtr(SCORES))), special.ndtr(SCORES), rtol=1e-3)


@pytest.mark.parametrize("count", [2, 3, 12, 50])
def test_uniforms_add_up_to_irwin_and_halls_distribution(count):
    total = Totals(special.ndtr, ceiling=1).of(count)
    np.testing.assert_allclose(total.at_score(SCORES), stats.irwinhall(count).ppf(special.ndtr(SCORES)), rtol=1e-4)


@pytest.mark.parametrize("count", [2, 45, 5000])
def test_a_very_heavy_tail_adds_up_to_itself(count):
    """The sum of n Lévy variables is n² times one of them."""
    total = Totals(lambda scores: stats.levy.isf(special.ndtr(-scores))).of(count)
    np.testing.assert_allclose(total.at_score(SCORES), count**2 * stats.levy.ppf(special.ndtr(SCORES)), rtol=1e-4)
