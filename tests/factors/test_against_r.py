"""`fit(spreads=reml)` against glmmTMB and lme4. reference/make.R simulated the data and stored their figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tests.factors.simulation import run

REFERENCE = Path(__file__).parent / "reference"
CELLS = pd.read_csv(REFERENCE / "cells.csv")
FIGURES = pd.read_csv(REFERENCE / "figures.csv", keep_default_na=False)


def figures(model, figure):
    return FIGURES[(FIGURES["model"] == model) & (FIGURES["figure"] == figure)].set_index(["term", "level"])["value"]


def fitted(family, **settings):
    column = family.partition("(")[0]
    return run(CELLS, family, **({"value": column, "segment": "a,b,c", "prior": "fit(spreads=reml)"} | settings))


def effects_of_cells(model, term):
    return figures(model, "effect")[term][CELLS[term.split(":")].agg(":".join, axis=1)].to_numpy()


def predictor(model):
    return figures(model, "fixed")["(Intercept)", ""] + sum(effects_of_cells(model, term) for term in "abc")


def assert_same_factors(result, model, terms, link=np.log):
    for term in terms:
        own = result.relativities[result.relativities["factor"] == term]
        theirs = figures(model, "effect")[term][own["level"].str.replace(" / ", ":")].to_numpy()
        centre = np.average(effects_of_cells(model, term), weights=CELLS["exposure"])
        assert link(own["relativity"].to_numpy()) == pytest.approx(theirs - centre, abs=3e-4)
        variance = result.prior_fit.set_index("group")["between_variance"][term]
        assert variance == pytest.approx(figures(model, "variance")[term, ""], rel=3e-3)


def test_poisson_is_the_negative_binomial_model():
    result = fitted("poisson")
    assert_same_factors(result, "poisson", "abc")
    assert result.results["prior_estimate"].to_numpy() == pytest.approx(np.exp(predictor("poisson")), rel=5e-4)
    assert result.results["prior_gamma_shape"].to_numpy() == pytest.approx(figures("poisson", "sigma").item(), rel=3e-3)


def test_an_interaction_and_a_slope():
    result = fitted("poisson", factors="a, b, c, a:b, linear(x)")
    assert_same_factors(result, "interaction", ["a", "b", "c", "a:b"])
    slope = result.relativities.set_index("factor").loc["linear(x)", "relativity"]
    assert np.log(slope) == pytest.approx(figures("interaction", "fixed")["x", ""], rel=1e-3)


def test_binomial_is_the_beta_binomial_model():
    result = fitted("binomial")
    assert_same_factors(result, "binomial", "abc")
    table = result.results
    assert table["prior_estimate"].to_numpy() == pytest.approx(special.expit(predictor("binomial")), rel=5e-4)
    assert table["prior_tau"].to_numpy() == pytest.approx(figures("binomial", "sigma").item(), rel=3e-3)


def test_gamma_is_the_negative_binomial_model_of_its_rate():
    result, shape = fitted("gamma"), figures("gamma", "sigma").item()
    assert_same_factors(result, "gamma", "abc", link=lambda relativity: -np.log(relativity))
    mean = 2 * np.exp(-predictor("gamma")) * shape / (shape - 1)
    assert result.results["prior_estimate"].to_numpy() == pytest.approx(mean, rel=5e-4)


def test_normal_is_the_linear_mixed_model():
    result = fitted("normal")
    assert_same_factors(result, "normal", "abc", link=np.asarray)
    assert result.results["prior_estimate"].to_numpy() == pytest.approx(predictor("normal"), abs=3e-4)
    between = figures("normal", "variance")["cell", ""]
    assert result.results["prior_normal_sd"].to_numpy() ** 2 == pytest.approx(between, rel=3e-3)


@pytest.mark.parametrize(("family", "link"), [("poisson", np.log), ("gamma", lambda ratio: -np.log(ratio))])
def test_log_gamma_segments_in_the_joint_fit_are_integrated_exactly(family, link):
    """With one cell to a segment, the joint fit must be the negative binomial model."""
    table = CELLS.assign(cell=np.arange(len(CELLS)))
    result = run(table, family, value=family, segment="cell", standardise_by="a,b,c", prior="fit(spreads=reml)")
    assert_same_factors(result, family, "abc", link)


def test_binomial_case_mix_is_the_logistic_mixed_model():
    assert_same_factors(fitted("binomial", segment="a", standardise_by="b,c"), "binomial_case_mix", "bc")


def test_normal_case_mix_is_lmer():
    result = fitted("normal()", segment="a", standardise_by="b,c")
    assert_same_factors(result, "normal_case_mix", "bc", link=np.asarray)
