"""Intervals that allow for the fit, against dense integration and simulation."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesbatch.numerics.distributions import Beta, Gamma, Normal
from bayesbatch.numerics.projection import Component, nearest
from tests.benchmarks import coverage
from tests.portfolios import experience_of, infer_from, simulated

C = np.geomspace(1e-4, 300, 1500)[:, None]
WEIGHT_IN_LOG_C = C * np.sqrt(C) / (1 + C**2)


@pytest.mark.parametrize("value", [[3, -1, 0.5, 1, -2, 2, 0], [30, -11, 4, 9, -2, 21, 0]])
def test_normal_error_matches_dense_integration(value):
    value, weight = np.array(value), np.array([0.1, 0.3, 1, 0.5, 0.2, 0.1, 2])
    columns = infer_from("normal(variance=1)", experience_of(value * weight, weight)).columns()

    between = C**2 / stats.gmean(weight)
    precision = 1 / (between + 1 / weight)
    information = precision.sum(axis=1, keepdims=True)
    mean, credibility = precision @ value[:, None] / information, between * precision
    likelihood = stats.norm.pdf(value, mean, precision**-0.5).prod(axis=1, keepdims=True) / np.sqrt(information)
    average = partial(np.average, axis=0, weights=(likelihood * WEIGHT_IN_LOG_C).ravel())
    centre = average(means := mean + credibility * (value - mean))
    error = (means - centre) ** 2 + credibility / weight + (1 - credibility) ** 2 / information
    assert_allclose(columns["sd"] ** 2, average(error), rtol=0.02)
    assert_allclose((columns["interval_normal_mean"] - centre) / columns["sd"], 0, atol=0.01)


@pytest.mark.parametrize("prior", ["fit", "buhlmann_straub"])
def test_the_interval_is_the_gamma_nearest_to_a_grid_over_both_parameters(prior):
    _, experience = simulated("poisson", 8)
    events, exposure = experience.statistic, experience.exposure
    columns = infer_from("poisson", experience, prior).columns()

    shape = C[::10, :, None] ** -2
    rate = shape / np.geomspace(0.02, 0.4, 200)[:, None]
    likelihood = stats.nbinom.pmf(events, shape, rate / (rate + exposure)).prod(axis=2, keepdims=True)
    weights = likelihood * WEIGHT_IN_LOG_C[::10, :, None]
    mean, mean_log = (
        (weights * each).sum(axis=(0, 1)) / weights.sum()
        for each in ((shape + events) / (rate + exposure), special.digamma(shape + events) - np.log(rate + exposure))
    )
    wide = stats.gamma(a := columns["interval_gamma_shape"], scale=1 / columns["interval_gamma_rate"])
    assert_allclose(wide.mean(), mean, rtol=0.01)
    assert_allclose(np.log(a) - special.digamma(a), np.log(mean) - mean_log, rtol=0.03)
    assert_allclose([columns[name] for name in ("lower", "median", "upper")], wide.ppf([[0.025], [0.5], [0.975]]))
    assert_allclose(columns["sd"], wide.std())


def test_few_events_widen_the_interval_beyond_the_variance():
    """A mixture's mean logarithm calls for a smaller shape than its variance does."""
    shapes, rates, weights = np.array([0.3, 30]), np.array([3.0, 30]), np.array([0.5, 0.5])
    parts = [
        Component(*map(np.atleast_1d, (w, a / b, a / b**2, 0))) for w, a, b in zip(weights, shapes, rates, strict=True)
    ]
    found, mean = nearest(Gamma([1.0], [1.0]), parts), weights @ (shapes / rates)
    gap = np.log(mean) - weights @ (special.digamma(shapes) - np.log(rates))
    assert found.shape / found.rate == pytest.approx(mean)
    assert np.log(found.shape) - special.digamma(found.shape) == pytest.approx(gap, rel=0.03)


@pytest.mark.parametrize("kind", [Gamma, Beta, Normal])
def test_one_certain_component_is_its_own_nearest(kind):
    own = kind([0.2, 3, 4e5], [9.0, 0.5, 7e6])
    mean, sd = own.moments()
    found = nearest(own, [Component(np.ones(1), mean, sd**2, np.zeros(1))])
    assert_allclose(list(found.parameters.values()), list(own.parameters.values()), rtol=2e-4)


def test_a_striking_segment_among_equals_is_put_on_the_side_of_its_data():
    events, exposure = np.array([12, 9, *[50] * 9]), np.array([40, 30, *[1000] * 9])
    columns = infer_from("poisson", experience_of(events, exposure), threshold=0.06).columns()
    shape = C[::10, :, None] ** -2
    rate = shape / np.geomspace(0.02, 0.4, 200)[:, None]
    weights = stats.nbinom.pmf(events, shape, rate / (rate + exposure)).prod(axis=2) * WEIGHT_IN_LOG_C[::10]
    above = np.average(stats.gamma.sf(0.06, shape + 12, scale=1 / (rate + 40))[..., 0], weights=weights)
    assert columns["prob_above"][0] == pytest.approx(above, abs=0.12) and above > 0.6
    assert ((columns["lower"] <= columns["estimate"]) & (columns["estimate"] <= columns["upper"])).all()


def test_a_measured_variance_inflates_the_interval_as_students_t_does():
    values = np.random.default_rng(1).normal([[0], [3], [9], [4]], 2, (4, 3))
    measured = infer_from("normal", experience_of(values, 1), "buhlmann_straub").columns()
    typed = f"normal(variance={values.var(axis=1, ddof=1).mean()})"
    known = infer_from(typed, experience_of(values, 1), "buhlmann_straub").columns()
    assert_allclose(measured["estimate"], known["estimate"])
    assert_allclose((measured["sd"] / known["sd"]) ** 2, stats.t(8).var())


def test_one_event_in_a_whole_portfolio_leaves_room_above_the_estimate():
    columns = infer_from("poisson", experience_of([1, 0, 0, 0, 0, 0, 0, 0], 10)).columns()
    assert (columns["upper"] > 3 * columns["estimate"]).all()


@pytest.mark.parametrize("name", ["poisson", "binomial", "gamma", "lognormal", "pareto"])
def test_only_the_interval_changes_and_it_matters_less_with_more_segments(name):
    widening = []
    for segments in (6, 5000):
        honest, plain = (infer_from(*simulated(name, segments), prior_uncertainty=on).columns() for on in (True, False))
        for column in ("estimate", "credibility", "posterior_eta", "posterior_tau", "sd_given_prior"):
            assert_allclose(honest[column], plain[column], rtol=0)
        assert_allclose(plain["sd"], plain["sd_given_prior"])
        widening.append(np.mean(plain["upper"] - plain["lower"]) / np.mean(honest["upper"] - honest["lower"]))
    assert widening[0] < 0.98 and 0.998 < widening[1] <= 1


@pytest.mark.parametrize("name", ["poisson", "binomial", "negative_binomial", "gamma", "normal"])
def test_prob_above_agrees_with_the_interval(name):
    portfolio = simulated(name, 5)
    upper = infer_from(*portfolio).columns()["upper"][2]
    assert infer_from(*portfolio, threshold=upper).columns()["prob_above"][2] == pytest.approx(0.025)


def test_a_known_prior_with_no_spread_is_a_point():
    inference = infer_from(
        "binomial", experience_of([5, 10, 15], [50, 100, 150]), prior_uncertainty=False, threshold=0.09
    )
    columns = inference.columns()
    assert_allclose([columns["lower"], columns["upper"]], 0.1)
    assert not columns["sd"].any() and (columns["prob_above"] == 1).all()
    _, lower, upper = inference.predict(np.full(3, 400.0))
    assert (lower[0], upper[0]) == stats.binom.interval(0.95, 400, 0.1)


@pytest.mark.parametrize(
    "case",
    [
        coverage.Case("poisson", "fit", coverage.poisson),
        coverage.Case("poisson", "fit", coverage.sparse_poisson),
        coverage.Case("normal", "hierarchical", coverage.nested_normal),
        coverage.Case("normal", "trend", coverage.lines),
    ],
    ids=lambda case: case.simulate.__name__,
)
def test_intervals_hold_where_a_known_prior_fails(case):
    assert case.coverage(8, 0.35, 100) > 0.91
    assert case.coverage(8, 0.35, 100, prior_uncertainty=False) < 0.8


@pytest.mark.parametrize("prior", ["fit", "buhlmann_straub", "hierarchical"])
@pytest.mark.parametrize("family", ["exponential", "geometric"])
def test_a_mean_that_is_a_reciprocal_keeps_a_sane_interval(family, prior):
    columns = infer_from(family, experience_of([3, 1, 9, 0], [1, 2, 2, 0]), prior).columns()
    shape = columns["interval_gamma_shape" if family == "exponential" else "interval_beta_alpha"]
    assert (np.isnan(columns["sd"]) == (shape <= 2)).all() and (shape >= 1).all()
    # An inverse gamma of shape 1 has its 97.5% point at 39.5 times its scale.
    assert (columns["upper"] < 40 * (columns["estimate"] + 1)).all()


def test_a_loss_at_the_minimum_does_not_send_the_tail_index_to_zero():
    counts = np.array([1, 1, 2, 1, 3])
    columns = infer_from("pareto(minimum=1)", experience_of(counts * np.log([1, 2, 5, 9, 1.5]), counts)).columns()
    assert (
        columns["lower"]
        > 0.999 * stats.expon.ppf(0.025, scale=columns["interval_gamma_shape"] / columns["interval_gamma_rate"])
    ).all()
