"""Regression credibility. The reference figures are from `cm` in R's actuar, with adj.intercept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesbatch
from bayesbatch.core.issues import InputError
from bayesbatch.pipeline.inference.update import infer
from tests.portfolios import experience_of, hachemeister, infer_from

PREMIUMS = [2456.519163, 1651.005246, 2071.252396, 1596.987076, 1697.871206]


def trend(average, claims, family="normal", **settings):
    experience = experience_of(average * claims, claims)
    return infer_from(family, experience, "trend", **settings)


def test_matches_actuar():
    columns = trend(*hachemeister()).columns()
    assert_allclose(columns["estimate"], PREMIUMS, rtol=1e-9)
    assert_allclose(columns["slope"], [60.705287, 21.058724, 40.306165, 31.279659, 15.015806], rtol=1e-7)
    assert np.isnan([columns["credibility"], columns["posterior_eta"], columns["log_marginal"]]).all()


def test_matches_actuar_with_missing_quarters():
    average, claims = hachemeister()
    claims[1, :2] = claims[3, 5] = 0
    expected = [2456.719650, 1646.904594, 2070.561510, 1584.986293, 1696.452084]
    assert_allclose(trend(average, claims).columns()["estimate"], expected, rtol=1e-9)


def test_predictions_follow_the_line_and_widen_along_it():
    inference, exposure = trend(*hachemeister()), np.full(5, 1e4)
    later = infer(inference.result.model, inference.experience, ahead=5)
    near, far = inference.predict(exposure), later.posterior.predict(exposure, 0.95)
    assert_allclose(near.mean / 1e4, PREMIUMS, rtol=1e-9)
    assert_allclose((far.mean - near.mean) / 1e4, 4 * inference.columns()["slope"])
    assert (far.upper - far.lower > near.upper - near.lower).all()


@pytest.mark.parametrize("quarters", [[], [3], [11], [0, 1]])
def test_a_short_record_updates_the_collective_line(quarters):
    """Its estimate is that of Gaussian conditioning, with the fitted variances as the covariance of the line."""
    average, claims = (np.vstack([each, each[3]]) for each in hachemeister())
    claims[5, np.setdiff1d(np.arange(12), quarters)] = 0
    inference = trend(average, claims)
    table, columns = inference.prior_fit, inference.columns()
    assert list(table["segments"]) == [5, 5]

    basis = np.column_stack([np.ones(13), np.arange(13) - np.average(np.arange(12), weights=claims.sum(axis=0))])
    mean, covariance = basis @ table["prior_estimate"], basis @ np.diag(table["between_variance"]) @ basis.T
    noise = np.diag(table["within_variance"][0] / claims[5, quarters])
    gain = np.linalg.solve(covariance[np.ix_(quarters, quarters)] + noise, covariance[quarters, 12])
    assert columns["estimate"][5] == pytest.approx(mean[12] + gain @ (average[5, quarters] - mean[quarters]))
    assert columns["sd_given_prior"][5] ** 2 == pytest.approx(covariance[12, 12] - gain @ covariance[quarters, 12])


def test_half_life_weights_the_lines_but_not_the_variance():
    average, claims = hachemeister()
    variance = trend(average, claims).prior_fit["within_variance"][0]
    by_hand = trend(average, claims * 0.5 ** (np.arange(12)[::-1] / 4), f"normal(variance={variance})")
    assert_allclose(trend(average, claims, half_life=4).columns()["estimate"], by_hand.columns()["estimate"])


@pytest.mark.parametrize(
    ("family", "quarters", "words"),
    [
        ("normal", slice(2), "no segment has three periods"),
        ("normal(variance=1e7)", slice(1), "0 segments with periods enough for a line"),
    ],
)
def test_refuses_too_few_periods(family, quarters, words):
    with pytest.raises(InputError, match=words):
        trend(*(each[:, quarters] for each in hachemeister()), family)


def test_refuses_a_table_with_no_periods():
    data = pd.DataFrame({"segment": list("ABC"), "value": [1, 2, 4], "weight": 1})
    with pytest.raises(InputError, match="no period column"):
        bayesbatch.run(data, family="normal", convention="total", prior="trend")
