"""Bühlmann–Straub credibility, against actuar's figures for Hachemeister's table and its own defining equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import InputError
from tests.portfolios import experience_of, hachemeister, infer_from, simulated

FAMILIES = ["poisson", "binomial", "negative_binomial", "exponential", "gamma", "normal"]


@pytest.mark.parametrize(
    ("estimator", "collective", "between", "premiums"),
    [
        ("unbiased", 1683.713437, 89638.72623, [2055.165350, 1523.706278, 1793.443604, 1442.966549, 1603.285404]),
        ("iterative", 1688.894970, 64366.50714, [2053.062553, 1528.634648, 1789.941768, 1467.977256, 1604.858623]),
    ],
)
def test_matches_actuar(estimator, collective, between, premiums):
    average, claims = hachemeister()
    inference = infer_from("normal", experience_of(average * claims, claims), f"buhlmann_straub(estimator={estimator})")
    row = inference.prior_fit.loc[0, ["prior_estimate", "between_variance", "within_variance"]]
    assert_allclose(row.to_numpy(float), [collective, between, 139120025.9], rtol=1e-9)
    assert_allclose(inference.columns()["estimate"], premiums, rtol=1e-9)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("estimator", ["unbiased", "iterative"])
def test_estimates_balance_to_the_actual_total(name, estimator):
    family, experience = simulated(name, 40)
    columns = infer_from(family, experience, f"buhlmann_straub(estimator={estimator})").columns()
    assert columns["credibility"].min() > 0
    assert columns["estimate"] @ experience.exposure == pytest.approx(experience.statistic.sum(), rel=1e-12)


@pytest.mark.parametrize(
    ("name", "mean", "between", "within"),
    [
        ("poisson", 0.08, 0.0008, 0.08),
        ("binomial", 0.12, 0.12 * 0.88 / 51, 0.12 * 0.88 * 50 / 51),
        ("gamma", 4000, 4000**2 / 23, 4000**2 * 12 / 23),
        ("normal", 65, 25, 400),
    ],
)
def test_recovers_the_structure_of_a_simulated_portfolio(name, mean, between, within):
    row = infer_from(*simulated(name, 40_000), "buhlmann_straub").prior_fit.iloc[0]
    assert_allclose([row["prior_estimate"], row["within_variance"]], [mean, within], rtol=0.01)
    assert row["between_variance"] == pytest.approx(between, rel=0.05)


def test_binomial_variances_worked_by_hand():
    # Shares of 0.1, 0.3 and 0.5 in 10 trials: a = (0.8 − 2 × 0.21) / (20 − 2), and s² = 0.21 − a.
    row = infer_from("binomial", experience_of([1, 3, 5], 10), "buhlmann_straub").prior_fit.iloc[0]
    assert_allclose([row["between_variance"], row["within_variance"]], [0.38 / 18, 0.21 - 0.38 / 18])


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("complement", ["credibility", "exposure"])
def test_iterative_is_a_fixed_point(name, complement):
    family, experience = simulated(name, 30)
    inference = infer_from(family, experience, f"buhlmann_straub(estimator=iterative, complement={complement})")
    columns = inference.columns()
    weights = columns["credibility"] if complement == "credibility" else experience.exposure
    mean = np.average(columns["observed"], weights=weights)
    assert_allclose(columns["prior_estimate"], mean, rtol=1e-12)
    again = columns["credibility"] @ (columns["observed"] - mean) ** 2 / 29
    assert inference.prior_fit["between_variance"][0] == pytest.approx(again, rel=1e-9)


@pytest.mark.parametrize("estimator", ["unbiased", "iterative"])
def test_a_negative_variance_is_no_spread(estimator):
    inference = infer_from("poisson", experience_of([10, 21, 29], [1, 2, 3]), f"buhlmann_straub(estimator={estimator})")
    columns = inference.columns()
    assert inference.flags()[Flag.NO_SPREAD].all()
    assert_allclose(columns["estimate"], 10)
    assert (columns["lower"] < 9).all() and (columns["upper"] > 11).all()


def test_refuses_a_spread_wider_than_probabilities_can_have():
    with pytest.raises(InputError, match="did not converge"):
        infer_from("binomial", experience_of([0, 10, 0, 10], 10), "buhlmann_straub")
