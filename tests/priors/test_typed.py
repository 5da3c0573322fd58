"""Typed priors, from a setting and from a table."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from bayesbatch.core.issues import InputError
from bayesbatch.core.places import Place
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.families import parse_family
from bayesbatch.priors.parsing import PARAMETER_NAMES, parse_prior, priors_from_table
from tests.updates import FIGURES, result, results


@pytest.mark.parametrize(
    ("family", "prior", "complaint"),
    [
        ("poisson", "gama(shape=1, rate=2)", "Did you mean gamma"),
        ("poisson", "gamma(shape=1, scael=2)", "no parameter scael. Did you mean scale"),
        ("poisson", "gamma(shape=1)", r"Write gamma\(shape=\.\.\., rate=\.\.\.\)"),
        ("poisson", "gamma(shape=-1, rate=2)", "shape is -1. It cannot be negative"),
        ("poisson", "gamma(shape=1, rate=inf)", "finite"),
        ("poisson", "conjugate(mean=1, weight=2, sd=3)", "mean, weight and sd"),
        ("poisson", "conjugate(mean=-1, weight=2)", "above 0"),
        ("poisson", "lognormal(median=1, error_factor=0.5)", "above 1"),
        ("poisson", "uniform(lower=2, upper=1)", "smaller"),
        ("poisson", "density(formula=1-theta)", "negative"),
        ("poisson", "density(formula=0)", "0 everywhere"),
        ("poisson", "lognormal(mu=0, sigma=1, on=median)", "on=rate"),
        ("poisson", "0.5*gamma(shape=1, rate=1) + 0.6*gamma(shape=2, rate=1)", "add up to 1"),
        ("poisson", "0.5*jeffreys + 0.5*gamma(shape=2, rate=1)", "improper"),
        ("poisson", "0.5*density(formula=1) + 0.5*gamma(shape=2, rate=1)", "improper"),
        ("poisson", "0.5*fit + 0.5*gamma(shape=2, rate=1)", "cannot be used here"),
        ("binomial", "conjugate(mean=5, weight=100)", "below 1"),
        ("binomial", "conjugate(mean=0.1, sd=0.4)", "more than a mean of 0.1 allows"),
        ("binomial", "uniform(lower=2, upper=3)", "allows no value"),
        ("gamma(shape=2)", "lognormal(mu=8, sigma=1)", "on=mean or on=rate"),
        ("gamma(shape=2)", "gamma(shape=8, rate=1, upper=9)", "on=mean or on=rate"),
        ("lognormal(sigma=1)", "student_t(df=3, location=0, scale=1)", "on=mu"),
        ("pareto(minimum=1)", "conjugate(mean=2, weight=3)", "Write gamma"),
        ("uniform", "conjugate(eta=2, tau=3)", "Write pareto"),
        ("kernel", "normal(mean=0, sd=1)", "log_partition"),
        ("kernel", "conjugate(mean=1, sd=1)", "cannot turn an sd"),
        ("custom(density=1/theta, lower=y)", "jeffreys", "Fisher"),
        ("custom(density=1/theta, lower=y)", "conjugate(eta=1, tau=1)", "no conjugate prior"),
    ],
)
def test_a_bad_prior_is_refused(family, prior, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_prior(prior, parse_family(family, ""), "prior")


@pytest.mark.parametrize(
    "family", ["poisson", "binomial", "geometric", "gamma(shape=2)", "normal(variance=3)", "lognormal(sigma=1.5)"]
)
def test_a_conjugate_prior_in_the_datas_units(family):
    by_sd = result(family, "conjugate(mean=0.3, sd=0.1)", 0, 0)
    assert (by_sd.estimate, by_sd.sd) == pytest.approx((0.3, 0.1))
    by_weight = result(family, "conjugate(mean=0.3, weight=25)", 0, 0)
    assert (by_weight.estimate, by_weight.prior_tau) == pytest.approx((0.3, 25))


@pytest.mark.parametrize(
    ("family", "prior", "known"),
    [
        ("poisson", "lognormal(median=1e-3, error_factor=10)", stats.lognorm(np.log(10) / 1.6448536269514722, 0, 1e-3)),
        ("poisson", "normal(mean=1, sd=2)", stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("poisson", "beta(alpha=0.2, beta=0.3)", stats.beta(0.2, 0.3)),
        ("poisson", "pareto(shape=2.5, minimum=3)", stats.pareto(2.5, scale=3)),
        ("poisson", "density(formula=(theta-1)^-0.5, lower=1, upper=2)", stats.beta(0.5, 1, 1)),
        ("binomial", "density(formula=theta^-0.9*(1-theta)^-0.9)", stats.beta(0.1, 0.1)),
        ("binomial", "gamma(shape=1, rate=3)", stats.truncexpon(3, scale=1 / 3)),
        ("normal(variance=1)", "student_t(df=2.5, location=1, scale=2)", stats.t(2.5, 1, 2)),
        ("normal(variance=1)", "normal(mean=0, sd=1, upper=-30)", stats.truncnorm(-np.inf, -30)),
        ("normal(variance=1)", "uniform(lower=-3, upper=5)", stats.uniform(-3, 8)),
        ("exponential", "gamma(shape=3, rate=0.01, on=mean)", stats.gamma(3, scale=100)),
        ("exponential", "uniform(lower=100, upper=300, on=mean)", stats.uniform(100, 200)),
        ("geometric", "lognormal(mu=1, sigma=2, on=mean)", stats.lognorm(2, scale=np.e)),
        ("lognormal(sigma=1)", "gamma(shape=3, rate=2, on=mean)", stats.gamma(3, scale=0.5)),
        ("kernel(log_partition=exp(theta))", "gamma(shape=3, rate=2, on=mean)", stats.loggamma(3, -np.log(2))),
    ],
)
def test_with_no_data_a_numerical_prior_is_its_distribution(family, prior, known):
    found = result(family, prior, 0, 0, threshold=known.ppf(0.7))
    expected = [known.mean(), known.std(), *known.interval(0.95), 0.3]
    assert found[[*FIGURES, "prob_above"]].tolist() == pytest.approx(expected, rel=1e-6, abs=0)
    assert found["flags"] == {"no_data"}


def test_a_narrow_spike_in_a_typed_density_is_found():
    found = result("poisson", "density(formula=exp(-(theta-5.3)^2/1e-8) + exp(-1e3*theta))", 0, 0)
    spike, rest = np.sqrt(np.pi * 1e-8), 1e-3
    assert found.estimate == pytest.approx((5.3 * spike + 1e-3 * rest) / (spike + rest), 1e-7)


def test_a_mixture_equals_the_same_density_typed_whole():
    mixed = "0.8*beta(alpha=20, beta=80) + 0.2*uniform(lower=0, upper=1)"
    typed = f"density(formula=0.8*theta^19*(1-theta)^79/{special.beta(20, 80)} + 0.2)"
    ours, theirs = (results("binomial", each, [14, 0, 900], [30, 5, 900], threshold=0.3) for each in (mixed, typed))
    columns = [*FIGURES, "prior_estimate", "prob_above", "log_marginal"]
    np.testing.assert_allclose(ours[columns], theirs[columns], rtol=1e-7, atol=1e-10)
    first = 0.8 * stats.betabinom(30, 20, 80).pmf(14)
    assert ours.posterior_weight_1[0] == pytest.approx(first / (first + 0.2 / 31))


def test_data_can_rule_out_part_of_a_mixture_or_all_of_it():
    found = results("uniform", "0.5*uniform(lower=0, upper=1) + 0.5*uniform(lower=0, upper=2)", [1.5, 3], 1)
    assert (found.posterior_weight_1[0], found.estimate[0]) == pytest.approx((0, 0.5 / np.log(2 / 1.5)))
    assert (found.posterior_proper[1], found["flags"][1]) == ("no", {"impossible_data"})
    assert found.loc[1, [*FIGURES, "log_marginal", "posterior_weight_1"]].isna().all()


def test_a_lognormal_prior_is_not_replaced_by_a_gamma():
    prior = stats.lognorm(1.4, scale=1e-3)
    mass, first = (integrate.quad(lambda x, k=k: x**k * np.exp(-1e4 * x) * prior.pdf(x), 0, 5e-3)[0] for k in (0, 1))
    assert result("poisson", "lognormal(mu=log(1e-3), sigma=1.4)", 0, 1e4).estimate == pytest.approx(first / mass, 1e-6)


def table_of(rows):
    cells = pd.DataFrame(rows)
    assert set(cells.columns) <= PARAMETER_NAMES
    cells = cells.fillna({name: "" for name in ("distribution", "on", "formula") if name in cells})
    columns = {name: at for at, name in enumerate(cells)}
    return PriorTable(
        pd.DataFrame(index=cells.index), cells, Place("Priors", True), cells.index.to_numpy() + 2, columns
    )


def test_a_table_gives_what_the_same_calls_give():
    calls = {
        "gamma(shape=2, rate=20)": {"shape": 2, "rate": 20},
        "conjugate(mean=0.1, sd=0.02)": {"mean": 0.1, "sd": 0.02},
        "gamma(shape=3, rate=10)": {"distribution": "Gamma", "shape": 3, "rate": 10},
        "gamma(shape=4, rate=10)": {"distribution": "gamma(shape=4, rate=10)"},
        "gamma(shape=3, rate=10, upper=0.2)": {"shape": 3, "rate": 10, "upper": 0.2},
        "lognormal(mu=-2, sigma=1)": {"distribution": "lognormal", "mu": -2, "sigma": 1, "on": "Rate"},
        "lognormal(mu=-1, sigma=2)": {"distribution": "lognormal", "mu": -1, "sigma": 2, "on": "Rate"},
        "density(formula=theta, upper=1)": {"distribution": "density", "formula": "theta", "upper": 1},
        "density(formula=theta, upper=2)": {"distribution": "density", "formula": "theta", "upper": 2},
        "jeffreys": {"distribution": "jeffreys"},
    }
    for weight in (0.2, 0.5):
        mixture = f"{weight}*gamma(shape={weight}, rate=1) + {1 - weight}*lognormal(mu=-2, sigma={weight})"
        calls[mixture] = {"distribution": mixture}
    groups = priors_from_table(table_of([*calls.values(), {"distribution": "Fit"}]), parse_family("poisson", ""))
    assert sorted(sorted(rows.tolist()) for rows, _ in groups) == [
        [0, 2, 3],
        [1],
        [4],
        [5, 6],
        [7, 8],
        [9],
        [10, 11],
        [12],
    ]
    for rows, prior in groups:
        if isinstance(prior, str):
            assert prior == "fit"
            continue
        chosen = np.arange(len(rows))[::-1].repeat(2)
        found = results("poisson", prior.take(chosen), np.full(len(chosen), 3), 25)
        expected = [result("poisson", list(calls)[row], 3, 25)[FIGURES].tolist() for row in rows[chosen]]
        np.testing.assert_allclose(found[FIGURES], expected, rtol=1e-8)


def test_every_bad_row_is_reported_with_repeats_grouped():
    rows = [{"shape": -1, "rate": 2}, {"shape": 1, "rate": 2}, {"shape": -3, "rate": 2}, {"shape": 1}]
    rows += [{"distribution": "fit", "rate": 1}, {"distribution": "gama"}, {}]
    with pytest.raises(InputError) as caught:
        priors_from_table(table_of(rows), parse_family("poisson", ""))
    problems = {each.where: each for each in caught.value.problems}
    assert sorted(problems) == [f"Priors!{place}" for place in (5, 6, 7, 8, "A2", "A4")]
    assert "1 more row: Priors!A4" in problems["Priors!A2"].message
    assert problems["Priors!A4"].repeat and "shape is -3" in problems["Priors!A4"].message


def test_mean_and_sd_are_ambiguous_for_lognormal_amounts():
    with pytest.raises(InputError, match="could describe the mean or mu"):
        priors_from_table(table_of([{"mean": 7, "sd": 1}]), parse_family("lognormal(sigma=1)", ""))
