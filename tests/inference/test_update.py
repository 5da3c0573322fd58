"""Peer groups, mixed priors, classical credibility and curves. All data is simulated or made up."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesbatch.core.columns import PRIOR_FIT_COLUMNS, Flag, declared
from bayesbatch.core.issues import InputError
from bayesbatch.core.places import Place
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.pipeline.inference.analysis import prior_fit
from tests.benchmarks import coverage
from tests.portfolios import experience_of, infer_from, simulated

FIGURES = ["estimate", "sd", "lower", "upper", "prior_estimate", "credibility"]
KNOWN_NOISE = "normal(variance=10000)"


def figures(inference, rows=slice(None)):
    return pd.DataFrame(inference.columns())[FIGURES].to_numpy()[rows]


def drifting(segments):
    """Totals and weights by period, for segments that each have a line."""
    cells = coverage.lines(np.random.default_rng(2), segments, 0.4)[0]
    return cells["statistic"].reshape(segments, -1), cells["weight"].reshape(segments, -1)


@pytest.mark.parametrize("name", ["poisson", "binomial", "gamma"])
@pytest.mark.parametrize("prior", ["fit", "buhlmann_straub(estimator=iterative)"])
def test_peer_groups_equal_separate_runs(name, prior):
    family, whole = simulated(name, 30)
    kind = np.arange(30) % 6
    together = infer_from(
        family, experience_of(whole.statistic, whole.exposure, {"Kind": kind}), prior, prior_by=("kind",)
    )
    assert list(together.prior_fit["group"]) == list("012345")
    for each in range(6):
        members = np.flatnonzero(kind == each)
        assert_allclose(figures(together, members), figures(infer_from(family, whole.take(members), prior)), rtol=1e-8)


def test_peer_groups_have_their_own_trends():
    totals, weight = drifting(14)
    kind = ["a"] * 6 + ["b"] * 6 + ["c"] * 2
    together = infer_from(KNOWN_NOISE, experience_of(totals, weight, {"kind": kind}), "trend", prior_by=("kind",))
    apart, whole = (infer_from(KNOWN_NOISE, experience_of(totals[:end], weight[:end]), "trend") for end in (6, 14))
    assert list(together.prior_fit["group"]) == ["a: level", "a: slope", "b: level", "b: slope", "level", "slope"]
    assert_allclose(figures(together, slice(6)), figures(apart))
    assert_allclose(figures(together, slice(12, 14)), figures(whole, slice(12, 14)))


def test_a_group_that_cannot_be_fitted_takes_the_portfolios_prior():
    kind = ["pair"] * 2 + ["none"] * 3 + ["extreme"] * 3 + ["usual"] * 4
    experience = experience_of([3, 9, 0, 0, 0, 0, 20, 0, 2, 11, 6, 15], 20, {"kind": kind})
    inference = infer_from("binomial", experience, prior_by=("kind",))
    assert list(inference.flags()[Flag.PORTFOLIO_PRIOR]) == [True] * 8 + [False] * 4
    assert list(inference.prior_fit["group"]) == ["usual", "all"]
    assert_allclose(figures(inference, slice(8)), figures(infer_from("binomial", experience), slice(8)))
    assert_allclose(
        figures(inference, slice(8, 12)), figures(infer_from("binomial", experience.take(np.arange(8, 12))))
    )


@pytest.mark.parametrize("prior", ESTIMATORS)
def test_the_order_of_segments_changes_nothing(prior):
    experience = experience_of(*drifting(20), {"sector": np.arange(20) % 4})
    order = np.random.default_rng(0).permutation(20)
    inference = infer_from("normal", experience, prior)
    assert_allclose(figures(infer_from("normal", experience.take(order), prior)), figures(inference, order), rtol=1e-9)
    assert all(map(declared, inference.columns()))
    assert set(prior_fit(inference.result)) <= set(PRIOR_FIT_COLUMNS)


def test_a_segment_with_no_exposure_takes_the_prior_and_leaves_the_fit_alone():
    _, experience = simulated("poisson", 9)
    longer = infer_from("poisson", experience_of([*experience.statistic, 0], [*experience.exposure, 0]))
    assert_allclose(figures(longer, slice(9)), figures(infer_from("poisson", experience)), rtol=1e-9)
    assert longer.columns()["estimate"][9] == longer.prior_fit["prior_estimate"][0]
    assert list(np.flatnonzero(longer.flags()[Flag.NO_DATA])) == [9]


def test_typed_and_fitted_priors_mix_and_the_fit_uses_every_segment():
    _, experience = simulated("poisson", 8)
    text = "gamma(shape=2, rate=30)"
    typed, fitted = np.array([1, 4, 5]), np.array([0, 2, 3, 6, 7])
    keys, priors = pd.DataFrame({"segment": ["1", "4", "5", ""]}), pd.DataFrame({"distribution": [text] * 3 + ["fit"]})
    mixed = infer_from("poisson", experience, "", PriorTable(keys, priors, Place("Priors", True), np.arange(4)))
    exposure = np.arange(8) * 100.0
    for rows, prior in ((typed, text), (fitted, "fit")):
        alone, points = infer_from("poisson", experience, prior), np.array([0.05, 0.1])
        assert_allclose(figures(mixed, rows), figures(alone, rows))
        assert_allclose(np.array(mixed.predict(exposure))[:, rows], np.array(alone.predict(exposure))[:, rows])
        assert_allclose(mixed.posterior_density(rows[-1], points), alone.posterior_density(rows[-1], points))
    assert np.isnan(mixed.columns()["sd_given_prior"][typed]).all()
    assert list(mixed.columns()["posterior_proper"]) == ["yes"] * 8


def test_classical_credibility_counts_events_or_claims():
    counts = infer_from(
        "poisson", experience_of([25, 400, 0], [100, 800, 0]), "gamma(shape=1, rate=10)", full_credibility=100
    )
    assert_allclose(counts.columns()["classical_credibility"], [0.5, 1, 0])
    assert_allclose(counts.columns()["classical_estimate"], [0.175, 0.5, 0.1])
    amounts = infer_from(
        "exponential", experience_of([8000], [16]), "conjugate(mean=300, weight=5)", full_credibility=100
    )
    assert_allclose(amounts.columns()["classical_estimate"], 0.4 * 500 + 0.6 * 300)


def test_the_sentence_gives_the_priors_worth_in_the_users_own_exposure():
    inference = infer_from(*simulated("poisson", 50), dispersion=2.0)
    worth = 2 * inference.columns()["prior_tau"][0]
    assert "50 segments" in inference.prior_sentence and f"worth {worth:.4g} units" in inference.prior_sentence
    typed = infer_from(*simulated("poisson", 50), "jeffreys")
    assert "typed" in typed.prior_sentence and typed.prior_fit.empty and typed.levels is None


def test_the_posterior_curve_holds_the_interval():
    inference = infer_from(*simulated("gamma", 5))
    points = np.linspace(*(inference.columns()[end][1] for end in ("lower", "upper")), 2001)
    assert np.trapezoid(inference.posterior_density(1, points), points) == pytest.approx(0.95, abs=1e-6)


def test_the_funnel_allows_for_spread_and_is_chance_alone_without_it():
    inference = infer_from(*simulated("normal", 4000))
    lower, upper = inference.expected_range(0, inference.experience.exposure, 0.9)
    observed = inference.columns()["observed"]
    assert np.mean((lower < observed) & (observed < upper)) == pytest.approx(0.9, abs=0.015)

    flat = infer_from("poisson", experience_of([10, 20, 30], [1, 2, 3]))
    assert_allclose(np.ravel(flat.expected_range(0, np.array([5.0]), 0.9)) * 5, stats.poisson.interval(0.9, 50))
    assert np.isnan(flat.prior_density(0, np.array([9.0, 10.0]))).all()


@pytest.mark.parametrize(
    ("family", "settings", "words"),
    [
        ("kernel", {"threshold": 0.0}, "threshold needs an estimate"),
        ("kernel", {"full_credibility": 1082.0}, "full_credibility needs an estimate"),
        ("normal", {"full_credibility": 1082.0, "standard_error": "se"}, "needs a number of events"),
    ],
)
def test_a_setting_with_no_meaning_is_refused(family, settings, words):
    with pytest.raises(InputError, match=words):
        infer_from(family, experience_of([3, 4, 5], 2), "conjugate(eta=1, tau=2)", **settings)
