"""The stable forms, against mpmath, at the sizes where SciPy's own are wrong."""

import mpmath as mp
import numpy as np
import pytest

from bayesbatch.numerics import special
from bayesbatch.numerics.distributions import Beta, Gamma
from bayesbatch.numerics.search import first_reaching

SIZES = [1e-3, 0.5, 1, 14.9, 15, 120, 1e6, 1e12]


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(50):
        yield


@pytest.mark.parametrize("start", SIZES)
@pytest.mark.parametrize("step", [0, 1, 3.5, 1e4, 1e9])
def test_differences_keep_their_digits(start, step):
    end = mp.mpf(start) + step
    assert special.log_gamma_difference(start, step) == pytest.approx(
        float(mp.loggamma(end) - mp.loggamma(start)), 1e-12
    )
    expected = float(mp.digamma(end) - mp.digamma(start))
    assert special.digamma_difference(start, step) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("count", [0, *SIZES])
@pytest.mark.parametrize("distance", [-3, 0, 2])
def test_the_saddle_point_form_is_the_poisson_mass(count, distance):
    mean = max(count + distance * count**0.5, 0.01)
    expected = count * mp.log(mean) - mean - mp.loggamma(mp.mpf(count) + 1)
    found = special.log_peak_mass(count) - special.HalfDeviance(count, mean).at(np.zeros(()))
    assert found == pytest.approx(float(expected), abs=1e-8)


def gamma_cdf(shape, x):
    def density(t):
        return mp.exp((shape - 1) * mp.log(t) - t - mp.loggamma(shape))

    return float(mp.quad(density, [x - each * mp.sqrt(shape) for each in (12, 4, 1, 0)]))


@pytest.mark.parametrize("shape", [2e4, 1e5, 1e7, 1e12, 1e14])
def test_a_large_gammas_far_lower_tail(shape):
    x = shape - 5.5 * shape**0.5
    assert special.gamma_tail(shape, x) == pytest.approx(gamma_cdf(shape, x), rel=1e-7, abs=0)
    assert gamma_cdf(shape, float(Gamma(shape, 1).quantile(1e-7))) == pytest.approx(1e-7, rel=1e-7, abs=0)


def test_the_beta_quantile_at_a_shape_of_exactly_1000():
    found = float(Beta(1000, 9090).quantile(0.975))
    assert float(mp.betainc(1000, 9090, 0, found, regularized=True)) == pytest.approx(0.975, 1e-10)


def test_a_beta_quantile_near_one_keeps_its_distance_from_one():
    # With a second shape of 1/10, the chance of being within d of 1 is d^(1/10).
    assert Beta(1, 0.1).quantile_point(0.99).complement == pytest.approx(1e-20, rel=1e-9, abs=0)


def test_the_search_spans_every_order_of_magnitude():
    roots = np.array([-1e200, -3.0, 1e-200, 0.7, 1e250])
    found = first_reaching(lambda x, rows: np.sign(x - roots[rows]), 0, np.ones(5), 1)
    np.testing.assert_allclose(found, roots, rtol=1e-13)


def test_the_search_for_whole_numbers_gives_the_least():
    targets = np.array([0, 0.5, 49, 50, 1e12, 1e13, np.nan])
    found = first_reaching(lambda x, _: x**2, targets, 20, 1, least=0, most=1e6, whole=True)
    np.testing.assert_array_equal(found, [0, 1, 7, 8, 1e6, np.inf, np.nan])
