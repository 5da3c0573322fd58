"""Benchmarks, verdicts, the funnel, and what a product multiplies. All data is made up."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesbatch

DATA = pd.DataFrame(
    {
        "region": list("NNNSSS"),
        "segment": list("ABCDEF"),
        "exposure": [1000, 2000, 500, 1000, 3000, 10],
        "claims": [160, 200, 20, 300, 600, 2],
        "amount": [16e4, 30e4, 1e4, 30e4, 66e4, 4e3],
        "tariff": [0.1, 0.1, 0.1, 0.2, 0.2, 0.2],
    }
)
POOLED, TYPED = 1282 / 7510, "gamma(shape=2, rate=20)"


def run(data=DATA, **settings):
    return bayesbatch.run(data, **{"family": "poisson", "convention": "total", "value": "claims"} | settings).results


@pytest.mark.parametrize(
    ("settings", "benchmark"),
    [
        ({}, POOLED),
        ({"prior": TYPED}, 0.1),
        ({"prior": TYPED, "benchmark": "portfolio"}, POOLED),
        ({"benchmark": "15%"}, 0.15),
        ({"base_rate": "tariff"}, 1),
        ({"prior_by": "region"}, np.repeat([380 / 3500, 902 / 4010], 3)),
        ({"prior_by": "region", "benchmark": "portfolio"}, POOLED),
    ],
)
def test_the_verdict_is_the_side_of_the_benchmark_on_which_the_interval_lies(settings, benchmark):
    found = run(**settings)
    assert_allclose(found["benchmark"], benchmark)
    assert_allclose(found["relativity"], found["estimate"] / benchmark)
    sides = np.select([found["lower"] > benchmark, found["upper"] < benchmark], ["above", "below"], "")
    assert list(found["verdict"]) == list(sides) and set(sides) == {"above", "below", ""}


def test_the_prior_can_be_asked_for():
    found = run(benchmark="prior")
    assert_allclose(found["benchmark"], found["prior_estimate"])


def test_a_skewed_prior_with_no_data_has_no_verdict():
    found = run(DATA[:1].assign(exposure=0, claims=0), prior="lognormal(mu=0, sigma=5)").iloc[0]
    assert found["upper"] < found["benchmark"] and found["verdict"] == ""


@pytest.mark.parametrize("prior", [TYPED, "gamma(shape=2, rate=20, upper=50)"])
def test_the_funnel_flag_marks_the_prior_predictives_tails(prior):
    counts = np.arange(900)
    flags = run(pd.DataFrame({"segment": counts, "exposure": 1000, "claims": counts}), prior=prior, level=0.9)["flags"]
    predictive = stats.nbinom(2, 20 / 1020)
    tail = np.minimum(predictive.cdf(counts), predictive.sf(counts - 1))
    assert list(flags.str.contains("outside_funnel")) == list(tail < 0.05)
    assert list(flags.str.contains("prior_conflict")) == list(tail < 0.001)


def premium(frequency, severity=(), **settings):
    analyses = {
        "frequency": {"family": "poisson", "value": "claims", **frequency},
        "severity": {"family": "gamma(shape=2)", "value": "amount", "exposure": "claims", **dict(severity)},
        "premium": {"family": "product(frequency, severity)", **settings},
    }
    return bayesbatch.run(DATA, convention="total", analysis=analyses).analyses[2].table


def test_a_ratio_to_expected_is_turned_back_into_a_rate():
    ratio = premium({"base_rate": "tariff", "prior": "gamma(shape=10, rate=10)"}, threshold=150)[:3]
    rate = premium({"prior": "gamma(shape=10, rate=100)"}, threshold=150)[:3]
    figures = ["observed", "prior_estimate", "estimate", "sd", "lower", "upper", "prob_above", "benchmark"]
    assert_allclose(ratio[figures], rate[figures], rtol=1e-9)
    assert_allclose(ratio["observed"], (DATA["amount"] / DATA["exposure"])[:3])


def test_a_product_multiplies_means_whatever_its_factors_report():
    usual = premium({})
    assert_allclose(premium({}, {"quantity": "rate"})["estimate"], usual["estimate"])
    assert_allclose(usual["benchmark"], DATA["amount"].sum() / DATA["exposure"].sum())


@pytest.mark.parametrize(
    ("severity", "words"),
    [
        ({"family": "pareto(minimum=1)", "exposure": 1}, "has no mean"),
        ({"family": "normal(variance=1)", "base_rate": "tariff"}, "a difference from expected"),
        ({"per": 1000}, "leave per out for severity"),
    ],
)
def test_a_factor_that_is_no_mean_per_unit_is_refused(severity, words):
    with pytest.raises(bayesbatch.InputError, match=words):
        premium({}, severity)


def test_full_credibility_for_a_loss_ratio_counts_claims_and_not_premium():
    data = DATA.rename(columns={"exposure": "premium"})
    ratio = {"family": "gamma(shape=1)", "value": "amount", "exposure": "premium", "full_credibility": 1082}
    with pytest.raises(bayesbatch.InputError, match="set claim_counts"):
        run(data, **ratio)
    assert_allclose(run(data, **ratio, claim_counts="claims")["classical_credibility"], np.sqrt(DATA["claims"] / 1082))
