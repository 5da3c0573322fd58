"""Mixtures of points, against Bayes' rule worked directly with SciPy's distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesbatch
from bayesbatch.core.issues import InputError
from bayesbatch.families import parse_family
from bayesbatch.numerics.products import ProductDistribution
from bayesbatch.priors.mixture import components_of
from bayesbatch.priors.parsing import parse_prior
from tests.updates import FIGURES, from_rows, result, results, table

SHARES = np.array([0.5, 0.3, 0.2])


def classes(values, on=""):
    return " + ".join(f"{share}*point(value={value}{on})" for share, value in zip(SHARES, values, strict=True))


def normalised(weights):
    return weights / weights.sum()


def quantile_of(cdf, probability, most):
    return optimize.brentq(lambda value: cdf(value) - probability, 1e-9, most, xtol=1e-12)


@pytest.mark.parametrize(
    ("family", "on", "values", "total", "sampling"),
    [
        ("poisson", "", [0.1, 0.4, 1], 3, lambda mean, size: stats.poisson(mean * size)),
        ("poisson", "", [0, 0.4, 1], 0, lambda mean, size: stats.poisson(mean * size)),
        ("poisson", "", [0, 0.4, 1], 2, lambda mean, size: stats.poisson(mean * size)),
        ("binomial", "", [0, 0.6, 1], 5, lambda mean, size: stats.binom(size, mean)),
        ("geometric", ", on=mean", [0.5, 1, 3], 7, lambda mean, size: stats.nbinom(size, 1 / (1 + mean))),
        ("normal(variance=9)", "", [-2, 0, 1], -3, lambda mean, size: stats.norm(mean * size, 3 * size**0.5)),
        ("gamma(shape=2)", ", on=mean", [700, 1000, 3000], 7000, lambda mean, size: stats.gamma(2 * size, 0, mean / 2)),
    ],
)
def test_risk_classes_follow_bayes_rule(family, on, values, total, sampling):
    values = np.array(values, float)
    seen = sampling(values, 5)
    chances = SHARES * (seen.pmf(total) if hasattr(seen, "pmf") else seen.pdf(total) * 5)
    weights, data = normalised(chances), pd.DataFrame({"segment": ["A"], "exposure": [5], "value": [total]})
    settings = {"exposure": "exposure", "convention": "total", "threshold": values[1], "next_exposure": 12}
    found = bayesbatch.run(data, family=family, prior=classes(values, on), **settings).results.iloc[0]

    mean, ends = weights @ values, values[np.searchsorted(weights.cumsum(), [0.025, 0.975])]
    assert found[FIGURES].tolist() == pytest.approx([mean, np.sqrt(weights @ (values - mean) ** 2), *ends], rel=1e-10)
    assert found[[f"posterior_weight_{number}" for number in (1, 2, 3)]].tolist() == pytest.approx(weights)
    assert (found.prob_above, found.log_marginal) == pytest.approx((weights[2], np.log(chances.sum())))
    assert (found.prior_estimate, found.predicted) == pytest.approx((SHARES @ values, 12 * mean))
    for end, chance in ((found.predicted_lower, 0.025), (found.predicted_upper, 0.975)):
        step = 1 if hasattr(seen, "pmf") else 1e-6 * abs(end)
        below, at = (weights @ sampling(values, 12).cdf(each) for each in (end - step, end + step / 2))
        assert below < chance <= at


def test_a_point_beside_a_density_has_quantiles_on_either():
    found = results(
        "poisson", "0.4*point(value=0.1) + 0.6*gamma(shape=2, rate=4)", [0, 10, 40], [2, 100, 20], level=0.8
    )
    for row, (count, exposure) in enumerate([(0, 2), (10, 100), (40, 20)]):
        rest = stats.gamma(2 + count, scale=1 / (4 + exposure))
        chances = [0.4 * stats.poisson.pmf(count, 0.1 * exposure), 0.6 * stats.nbinom.pmf(count, 2, 4 / (4 + exposure))]
        share = normalised(np.array(chances))[0]
        cdf = lambda value, share=share, rest=rest: share * (value >= 0.1) + (1 - share) * rest.cdf(value)  # noqa: E731
        ends = [quantile_of(cdf, each, 10) for each in (0.1, 0.9)]
        assert (found.lower[row], found.upper[row]) == pytest.approx(ends, rel=1e-8)


def test_a_class_can_be_ruled_out_and_so_can_all():
    found = table(from_rows("uniform", classes([1, 2, 4]), [[0.5, 2], [5]]))
    assert found.estimate[0] == pytest.approx(np.average([2, 4], weights=[0.3 / 4, 0.2 / 16]))
    assert np.isnan(found.estimate[1]) and found["flags"][1] == {"impossible_data"}


def test_classes_under_a_typed_likelihood():
    family = "custom(density=theta*exp(-theta*y), lower=0)"
    found = table(from_rows(family, classes([1, 2, 4]), [[0.5, 0.2], [3]]))
    rates = np.array([1, 2, 4])
    expected = [
        normalised(SHARES * rates**count * np.exp(-rates * total)) @ rates for count, total in ((2, 0.7), (1, 3))
    ]
    assert found.estimate.tolist() == pytest.approx(expected)


def test_data_that_no_class_expects_is_flagged():
    assert "prior_conflict" in result("poisson", classes([0.1, 0.2, 0.4]), 200, 100)["flags"]
    assert "prior_conflict" not in result("poisson", classes([0.1, 0.2, 0.4]), 45, 100)["flags"]


@pytest.mark.parametrize(
    ("family", "prior", "complaint"),
    [
        ("poisson", "point(value=0.1)", r"conjugate\(mean=0\.1, weight=\.\.\.\)"),
        ("poisson", classes([-1, 1, 2]), "at least 0"),
        ("binomial", classes([5, 10, 20]), "at least 0 and at most 1"),
        ("exponential", classes([100, 200, 300]), "on=mean or on=rate"),
        ("exponential", classes([0, 200, 300], ", on=mean"), "above 0"),
        ("poisson", classes([1, 2, 3], ", upper=5"), "no parameter upper"),
    ],
)
def test_a_bad_class_is_refused(family, prior, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_prior(prior, parse_family(family, ""), "prior")


def premium(tmp_path, frequency, severity, threshold):
    """The product's row for 3 claims that cost 4,000 in 10 years."""
    (job := tmp_path / "job.toml").write_text(f"""
        convention = "total"
        analysis.frequency = {{family = "poisson", value = "claims", prior = "{frequency}"}}
        analysis.severity = {{family = "gamma(shape=2)", value = "amount", exposure = "claims", prior = "{severity}"}}
        analysis.premium = {{family = "product(frequency, severity)", threshold = {threshold}}}
    """)
    (data := tmp_path / "claims.csv").write_text("segment,exposure,claims,amount\nA,10,3,4000\n")
    results = bayesbatch.run(data, tmp_path / "out.xlsx", config=job, report=tmp_path / "out.html").results
    assert "premium" in (tmp_path / "out.html").read_text("utf-8")
    return results.set_index("analysis").loc["premium"]


RATES, SIZES = np.array([0.1, 0.2, 0.5]), np.array([700, 1000, 3000])
RATE_WEIGHTS = normalised(SHARES * stats.poisson.pmf(3, 10 * RATES))
SIZE_WEIGHTS = normalised(SHARES * stats.gamma.pdf(4000, 6, scale=SIZES / 2))


def test_classes_times_a_smooth_severity(tmp_path):
    found = premium(tmp_path, classes(RATES), "inverse_gamma(shape=40, scale=50000)", 300)
    size = stats.invgamma(46, scale=58_000)
    ends = [quantile_of(lambda value: RATE_WEIGHTS @ size.cdf(value / RATES), each, 1e5) for each in (0.025, 0.975)]
    expected = [RATE_WEIGHTS @ RATES * size.mean(), *ends, RATE_WEIGHTS @ size.sf(300 / RATES)]
    assert found[["estimate", "lower", "upper", "prob_above"]].tolist() == pytest.approx(expected, rel=1e-7)
    assert "inexact" not in found["flags"]


def test_classes_times_classes(tmp_path):
    found = premium(tmp_path, classes(RATES), classes(SIZES, ", on=mean"), 200)
    values, weights = np.outer(RATES, SIZES).ravel(), np.outer(RATE_WEIGHTS, SIZE_WEIGHTS).ravel()
    ends = np.quantile(values, [0.025, 0.975], weights=weights, method="inverted_cdf")
    expected = [weights @ values, *ends, weights[values > 200].sum()]
    assert found[["estimate", "lower", "upper", "prob_above"]].tolist() == pytest.approx(expected, rel=1e-9)


def test_a_class_that_is_nearly_certain_leaves_the_others_their_chance(tmp_path):
    frequency = "0.99*point(value=0.3) + 0.01*point(value=0.6)"
    found = premium(tmp_path, frequency, "0.999*point(value=1000, on=mean) + 0.001*point(value=900, on=mean)", 400)
    assert (found.lower, found.upper) == pytest.approx((300, 300))
    assert found.prob_above == pytest.approx(normalised([0.99, 0.01] * stats.poisson.pmf(3, [3, 6]))[1])


def test_a_class_that_never_claims_costs_nothing():
    prior = parse_prior("0.5*point(value=0) + 0.5*gamma(shape=2, rate=4)", poisson := parse_family("poisson", ""), "")
    size = parse_prior("gamma(shape=9, rate=0.01)", poisson, "")
    both = ProductDistribution(*(components_of(each.distribution(poisson), np.arange(1)) for each in (prior, size)))
    draws = np.random.default_rng(1).gamma([2, 9], [1 / 4, 100], (400_000, 2)).prod(axis=1)
    assert (both.quantile(0.025)[0], both.above(np.zeros(1))[0]) == pytest.approx((0, 0.5))
    assert both.quantile(0.975)[0] == pytest.approx(np.quantile(draws, 0.95), rel=0.01)


def test_the_total_of_several_observations_under_classes():
    data = pd.DataFrame({"segment": ["A"], "value": [0.9]})
    found = bayesbatch.run(data, family="uniform", prior=classes([1, 2, 6]), next_exposure=30).results.iloc[0]
    ceilings = np.array([1, 2, 6])
    weights = normalised(SHARES / ceilings)
    ends = [
        quantile_of(lambda total: weights @ stats.irwinhall(30).cdf(total / ceilings), each, 200)
        for each in (0.025, 0.975)
    ]
    assert (found.predicted_lower, found.predicted_upper) == pytest.approx(ends, rel=1e-4)
