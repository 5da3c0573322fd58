"""Maximum marginal likelihood, against mpmath, brute force and simulation. All data is simulated or made up."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Code, InputError
from bayesbatch.families import FAMILIES
from tests.portfolios import experience_of, infer_from, simulated

FITTED = [name for name, kind in FAMILIES.items() if kind.link]


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def negative_binomial(a, b, y, w):
    ways = mp.loggamma(a + y) - mp.loggamma(a) - mp.loggamma(y + 1)
    return ways + a * mp.log(b / (b + w)) + y * mp.log(w / (b + w))


def beta_binomial(a, b, y, n):
    return mp.log(mp.binomial(n, y)) + log_beta(a + y, b + n - y) - log_beta(a, b)


def beta_negative_binomial(a, b, y, w):
    return mp.log(mp.binomial(3 * w + y - 1, y)) + log_beta(a + 3 * w, b + y) - log_beta(a, b)


def compound_gamma(a, b, total, n):
    return (
        mp.log(n) + a * mp.log(b) + (2 * n - 1) * mp.log(total) - (a + 2 * n) * mp.log(b + total) - log_beta(a, 2 * n)
    )


def normal_mean(mean, sd, total, w):
    return mp.log(mp.npdf(total / w, mean, mp.sqrt(sd**2 + 400 / w)))


def fitted_parameters(columns):
    names = [name for name in columns if name.startswith("prior_") and name.count("_") == 2]
    return [columns[name][0] for name in names]


def assert_at_peak(family, experience, log_marginal):
    """A Newton step in 40-digit arithmetic must move neither parameter by more than a billionth."""
    inference = infer_from(family, experience)
    pairs = [(mp.mpf(y), mp.mpf(w)) for y, w in zip(experience.statistic, experience.exposure, strict=True)]
    with mp.workdps(40):
        found = [mp.mpf(each) for each in fitted_parameters(inference.columns())]

        def total(u, v):
            return mp.fsum(log_marginal(found[0] * (1 + u), found[1] * (1 + v), *pair) for pair in pairs)

        du, dv, uu, uv, vv = (mp.diff(total, (0, 0), order) for order in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2)))
        assert uu < 0 < uu * vv - uv**2
        assert mp.norm(mp.lu_solve([[uu, uv], [uv, vv]], [du, dv]), mp.inf) < 1e-9
        assert inference.prior_fit["log_likelihood"][0] == pytest.approx(float(total(0, 0)), rel=1e-7)


@pytest.mark.parametrize(
    ("name", "log_marginal"),
    [
        ("poisson", negative_binomial),
        ("binomial", beta_binomial),
        ("negative_binomial", beta_negative_binomial),
        ("gamma", compound_gamma),
        ("normal", normal_mean),
    ],
)
def test_solves_the_score_equations(name, log_marginal):
    assert_at_peak(*simulated(name, 15), log_marginal)


@pytest.mark.parametrize(("family", "log_marginal"), [("poisson", negative_binomial), ("binomial", beta_binomial)])
def test_keeps_its_digits_with_huge_counts_and_a_tiny_spread(family, log_marginal):
    random = np.random.default_rng(1)
    trials = random.integers(10**9, 4 * 10**9, 12)
    events = random.binomial(trials, random.normal(0.2, 4e-5, 12))
    assert_at_peak(family, experience_of(events, trials), log_marginal)


def test_finds_a_very_wide_spread_among_rare_events():
    events = np.zeros(30)
    events[:3] = 40, 1, 900
    assert_at_peak("poisson", experience_of(events, np.linspace(1, 3, 30)), negative_binomial)


@pytest.mark.parametrize("name", FITTED)
def test_recovers_a_simulated_prior(name):
    family, experience = simulated(name, 20_000)
    truth = infer_from(family, experience.take(np.arange(1)), FAMILIES[name].example.prior).columns()
    found = infer_from(family, experience, prior_uncertainty=False).columns()
    assert_allclose(found["prior_estimate"][0], truth["prior_estimate"], rtol=0.015)
    assert_allclose(fitted_parameters(found), fitted_parameters(truth), rtol=0.08)


@pytest.mark.parametrize(("giants", "wide_wins"), [(3, True), (7, False)])
def test_takes_the_higher_of_two_peaks(giants, wide_wins):
    """Huge segments that agree make one peak at no spread, and small ones that differ make another."""
    value = np.concatenate([np.zeros(giants), np.tile([-3.6, 3.6], 4)])
    weight = np.concatenate([np.full(giants, 1e6), np.ones(8)])
    variances = np.concatenate([[0], np.geomspace(1e-9, 100, 20_000)])
    profile = stats.norm.logpdf(value, 0, np.sqrt(variances[:, None] + 1 / weight)).sum(axis=1)
    rising = np.diff(profile) > 0
    assert not rising[0] and (rising[:-1] & ~rising[1:]).sum() == 1
    assert (profile.argmax() > 0) == wide_wins

    row = infer_from("normal(variance=1)", experience_of(value * weight, weight)).prior_fit.iloc[0]
    assert row["between_variance"] == pytest.approx(variances[profile.argmax()], rel=2e-3)
    assert row["likelihood_ratio"] == pytest.approx(2 * (profile.max() - profile[0]), abs=1e-4)


def test_no_spread_is_the_pooled_value_with_an_interval():
    events, exposure = np.array([10, 21, 29, 41, 0]), np.array([100, 200, 300, 400, 0])
    inference = infer_from("poisson", experience_of(events, exposure))
    columns = inference.columns()
    assert inference.flags()[Flag.NO_SPREAD].all()
    assert_allclose(columns["estimate"], 0.101, rtol=1e-13)
    assert not columns["credibility"].any() and not columns["sd_given_prior"].any()
    assert np.isnan([columns[name] for name in ("prior_gamma_shape", "posterior_gamma_rate", "prior_tau")]).all()
    assert set(columns["prior_proper"]) == set(columns["posterior_proper"]) == {"yes"}
    assert (columns["sd"] > np.sqrt(101) / 1000).all()
    assert_allclose(columns["log_marginal"], stats.poisson.logpmf(events, 0.101 * exposure), atol=1e-12)


def test_single_trials_show_no_spread():
    inference = infer_from("binomial", experience_of([1, 0, 0, 1, 0, 0, 0], 1))
    assert inference.flags()[Flag.NO_SPREAD].all()
    assert_allclose(inference.columns()["estimate"], 2 / 7)


@pytest.mark.parametrize("prior", ["fit", "buhlmann_straub", "hierarchical"])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_of_exposure_only_rescales(prior, unit):
    _, experience = simulated("poisson", 12)
    keys = {"region": np.arange(12) % 3}
    usual, rescaled = (
        infer_from("poisson", experience_of(experience.statistic, experience.exposure * each, keys), prior).columns()
        for each in (1, unit)
    )
    assert_allclose(rescaled["credibility"], usual["credibility"], rtol=1e-9)
    for name in ("estimate", "sd", "lower", "upper"):
        assert_allclose(rescaled[name] * unit, usual[name], rtol=1e-8)


def test_it_does_not_matter_which_outcome_is_counted():
    _, experience = simulated("binomial", 9)
    successes = infer_from("binomial", experience).columns()
    failures = infer_from(
        "binomial", experience_of(experience.exposure - experience.statistic, experience.exposure)
    ).columns()
    assert_allclose(1 - failures["upper"], successes["lower"], rtol=1e-8)
    assert_allclose(failures["sd"], successes["sd"], rtol=1e-8)


def test_a_fitted_prior_may_have_no_mean():
    inference = infer_from("exponential", experience_of([3, 5e2, 4e4, 9e6, 0.2], 4))
    columns = inference.columns()
    assert columns["prior_gamma_shape"][0] < 1
    assert np.isnan(columns["prior_estimate"]).all() and np.isnan(inference.prior_fit["between_variance"][0])
    assert (columns["estimate"] > 0).all()


@pytest.mark.parametrize(
    ("family", "totals", "exposure", "code", "words"),
    [
        ("poisson", [3, 4, 0], [10, 10, 0], Code.TOO_THIN_TO_FIT, "2 segments with exposure"),
        ("poisson", [0, 0, 0], [10, 20, 5], Code.TOO_THIN_TO_FIT, "no events"),
        ("binomial", [4, 9, 2], [4, 9, 2], Code.TOO_THIN_TO_FIT, "every trial is a success"),
        ("binomial", [0, 9, 0, 7], [4, 9, 8, 7], Code.NOT_CONVERGED, "edge of what the family allows"),
        ("exponential", [0, 900, 0, 20], [5, 3, 8, 2], Code.NOT_CONVERGED, "every value of 0 and 2"),
    ],
)
def test_stops_and_asks_for_a_prior(family, totals, exposure, code, words):
    with pytest.raises(InputError, match=f"No prior is given.*{words}.*set prior") as caught:
        infer_from(family, experience_of(totals, exposure))
    assert caught.value.problems[0].code is code
