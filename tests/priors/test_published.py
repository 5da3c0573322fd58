"""Priors in the forms in which their sources publish them, against SciPy and mpmath."""

import mpmath
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

import bayesbatch
from bayesbatch.core.issues import InputError
from bayesbatch.families import parse_family
from bayesbatch.priors.forms import NAMED_FORMS, PERCENTILES
from bayesbatch.priors.parsing import parse_prior, priors_from_table
from tests.priors.test_typed import table_of
from tests.updates import FIGURES, result, results

SIGMA_OF_10 = np.log(10) / stats.norm.ppf(0.95)


def between(name, known, more=""):
    return f"{name}(p5={known.ppf(0.05)}, p95={known.ppf(0.95)}{more})", known


@pytest.mark.parametrize(
    ("family", "prior", "known"),
    [
        ("poisson", "gamma(shape=2, scale=0.05)", stats.gamma(2, scale=0.05)),
        ("poisson", "gamma(shape=0.3, mean=2e-6)", stats.gamma(0.3, scale=2e-6 / 0.3)),
        (
            "poisson",
            "lognormal(mean=5e-6, error_factor=10)",
            stats.lognorm(SIGMA_OF_10, scale=5e-6 / stats.lognorm(SIGMA_OF_10).mean()),
        ),
        ("poisson", "inverse_gamma(shape=4, scale=0.3)", stats.invgamma(4, scale=0.3)),
        ("poisson", *between("gamma", stats.gamma(0.4, scale=3))),
        ("poisson", *between("lognormal", stats.lognorm(0.8, scale=0.02))),
        ("binomial", *between("beta", stats.beta(0.5, 499.5))),
        ("binomial", *between("beta", stats.beta(300, 2))),
        ("normal(variance=2)", *between("normal", stats.norm(-3, 7))),
        ("pareto(minimum=10)", "gamma(shape=20, mean=1.8)", stats.gamma(20, scale=0.09)),
        ("gamma(shape=2.5)", "gamma(shape=8, mean=4000, on=mean)", stats.gamma(8, scale=500)),
        ("gamma(shape=2.5)", "gamma(shape=8, scale=0.001, on=rate)", stats.invgamma(8, scale=2500)),
        ("gamma(shape=2.5)", "inverse_gamma(shape=5, scale=9000)", stats.invgamma(5, scale=9000)),
        ("gamma(shape=2.5)", "inverse_gamma(shape=5, scale=9000, lower=0)", stats.invgamma(5, scale=9000)),
        ("gamma(shape=2.5)", "inverse_gamma(shape=5, scale=0.01, on=rate)", stats.gamma(5, scale=250)),
        ("gamma(shape=2.5)", *between("inverse_gamma", stats.invgamma(7, scale=20000))),
        ("gamma(shape=2.5)", *between("gamma", stats.gamma(7, scale=500), ", on=mean")),
        ("lognormal(sigma=1)", *between("lognormal", stats.lognorm(0.3, scale=900), ", on=mean")),
        ("geometric", "inverse_gamma(shape=5, scale=9, on=mean)", stats.invgamma(5, scale=9)),
    ],
)
def test_with_no_data_a_published_prior_is_its_distribution(family, prior, known):
    found = result(family, prior, 0, 0, threshold=known.ppf(0.7))
    expected = [known.mean(), known.std(), *known.interval(0.95), 0.3]
    assert found[[*FIGURES, "prob_above"]].tolist() == pytest.approx(expected, rel=1e-6, abs=0)


def test_an_inverse_gamma_on_the_mean_claim_updates_in_closed_form():
    found = result("gamma(shape=2.5)", "inverse_gamma(shape=5, scale=9000)", 31_000, 8)
    known = stats.invgamma(5 + 2.5 * 8, scale=9000 + 2.5 * 31_000)
    assert found[FIGURES].tolist() == pytest.approx([known.mean(), known.std(), *known.interval(0.95)], rel=1e-10)
    assert found.credibility == pytest.approx(20 / 24)


@pytest.mark.parametrize("prior", ["inverse_gamma(shape=5, scale=16000)", "gamma(shape=4, mean=4000, on=mean)"])
def test_a_prior_on_the_mean_claim_holds_under_a_measured_shape(prior):
    amounts = np.random.default_rng(2).gamma(0.4, 9000, 60)
    data = pd.DataFrame({"segment": np.arange(60) % 3, "amount": amounts, "claims": 1})
    measured = bayesbatch.run(data, family="gamma", convention="total", prior=prior).results
    shape = measured.measured_shape[0]
    typed = bayesbatch.run(data, family=f"gamma({shape=!s})", convention="total", prior=prior).results
    assert shape < 0.8
    np.testing.assert_allclose(measured.prior_estimate, 4000, rtol=1e-7)
    np.testing.assert_allclose(measured.estimate, typed.estimate, rtol=1e-7)


@pytest.mark.parametrize(("p5", "p95"), [(1e-9, 1e-3), (0.02, 0.03), (0.001, 0.999), (0.9, 0.9999), (1e-60, 0.5)])
def test_percentiles_are_met_by_mpmaths_own_integrals(p5, p95):
    gamma, beta = (
        result(*each, 0, 0) for each in (("poisson", f"gamma({p5=}, {p95=})"), ("binomial", f"beta({p5=}, {p95=})"))
    )
    for value, chance in ((p5, 0.05), (p95, 0.95)):
        by_gamma = mpmath.gammainc(gamma.prior_gamma_shape, 0, gamma.prior_gamma_rate * value, regularized=True)
        by_beta = mpmath.betainc(beta.prior_beta_alpha, beta.prior_beta_beta, 0, value, regularized=True)
        assert (float(by_gamma), float(by_beta)) == pytest.approx((chance, chance), rel=1e-8)


@pytest.mark.parametrize("name", ["gamma", "beta"])
def test_percentiles_give_back_the_parameters_of_many_rows_at_once(name):
    first, second = 10 ** np.random.default_rng(3).uniform([-1.3, -0.5], 6, (2000, 2)).T
    known = stats.beta(first, second) if name == "beta" else stats.gamma(first, scale=1 / second)
    usable = known.ppf(0.95) < (1 - 1e-8 if name == "beta" else np.inf)
    with np.errstate(all="ignore"):
        found = NAMED_FORMS[name][PERCENTILES](known.ppf(0.05)[usable], known.ppf(0.95)[usable])
    np.testing.assert_allclose(list(found.parameters.values()), [first[usable], second[usable]], rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "prior", "complaint"),
    [
        ("gamma(shape=2)", "gamma(shape=8, mean=4000)", "on=mean or on=rate"),
        ("gamma", "gamma(shape=8, mean=4000)", "no fixed meaning.*on=mean"),
        ("gamma", "gamma(shape=8, rate=4000)", "no fixed meaning"),
        ("gamma", "lognormal(mu=-8, sigma=1, on=rate)", "no fixed meaning"),
        ("exponential", "gamma(shape=8, scale=500)", "on=mean or on=rate"),
        ("exponential", "gamma(p5=2000, p95=6000)", "on=mean or on=rate"),
        ("lognormal(sigma=1)", "normal(p5=2000, p95=6000)", "on=mean"),
        ("geometric", "beta(p5=0.1, p95=0.3)", "on=mean or on=probability"),
        ("geometric", "inverse_gamma(shape=3, scale=1)", "on=mean or on=probability"),
        ("poisson", "gamma(p5=0.3, p95=0.1)", "p5 is 0.3 and p95 is 0.1. p5 must be the smaller"),
        ("poisson", "lognormal(p5=0.3, p95=0.3)", "p5 must be the smaller"),
        ("poisson", "gamma(p5=0, p95=0.1)", "p5 is 0, but for poisson it must be above 0"),
        ("poisson", "normal(p5=-0.1, p95=0.1)", "must be above 0"),
        ("poisson", "beta(p5=0.1, p95=2)", "No beta can be found whose p5 is 0.1 and whose p95 is 2"),
        ("normal(variance=1)", "gamma(p5=-1, p95=2)", "No gamma"),
        ("normal(variance=1)", "gamma(p5=-2, p95=-1)", "No gamma"),
        ("normal(variance=1)", "inverse_gamma(p5=-2, p95=-1)", "No inverse_gamma"),
        ("normal(variance=1)", "lognormal(p5=0, p95=1)", "No lognormal"),
        ("normal(variance=1)", "beta(p5=0.5, p95=1)", "No beta"),
        ("normal(variance=1)", "gamma(shape=2, mean=-1)", "mean is -1. It must be above 0"),
        ("binomial", "lognormal(p5=2, p95=8)", "above 0 and below 1"),
        ("binomial", "lognormal(mean=5, error_factor=3)", "above 0 and below 1"),
        ("exponential", "inverse_gamma(p5=-1, p95=8)", r"must be above 0\."),
        ("poisson", "gamma(p5=0.1, p95=0.3, upper=0.2)", "p95 must be the smaller"),
        ("poisson", "gamma(p5=1, p95=1.000000001)", "can be found whose p5 is"),
        ("binomial", "beta(p5=0.3, p95=0.3000000001)", "can be found whose p5 is"),
        ("poisson", "gamma(p5=0.1, mean=0.2)", r"gamma\(p5=\.\.\., p95=\.\.\.\)"),
        ("poisson", "gamma(shape=2, rate=3, scale=4)", "is given shape, rate and scale"),
        ("poisson", "gamma(shape=0, mean=0.2)", "shape is 0. It must be above 0"),
        ("poisson", "gamma(shape=2, mean=0)", "must be above 0"),
        ("poisson", "gamma(shape=2, scale=0)", "must be above 0"),
        ("poisson", "0.03", r"conjugate\(mean=0\.03, weight=\.\.\.\)"),
        ("binomial", " 4.5 % ", r"conjugate\(mean=4\.5 %, weight=\.\.\.\)"),
        ("poisson", "0,03", r"conjugate\(mean=\.\.\., weight=\.\.\.\)"),
        ("pareto(minimum=1)", "1.8", r"such as gamma\(shape="),
    ],
)
def test_a_prior_that_could_be_misread_or_cannot_exist_is_refused(family, prior, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_prior(prior, parse_family(family, ""), "prior")


def test_a_table_of_published_priors_gives_what_the_same_calls_give():
    rows = [
        ("gamma", {"shape": 2, "scale": 0.05}),
        ("gamma", {"shape": 3, "mean": 0.2}),
        ("gamma", {"p5": 0.01, "p95": 0.3}),
        ("gamma", {"p5": 0.1, "p95": 0.2}),
        ("gamma", {"p5": 0.1, "p95": 0.2, "upper": 0.25}),
        ("lognormal", {"mean": 0.1, "error_factor": 3}),
        ("lognormal", {"p5": 0.02, "p95": 0.5}),
        ("beta", {"p5": 0.02, "p95": 0.5}),
        ("beta", {"p5": 0.05, "p95": 0.1}),
        ("inverse_gamma", {"shape": 4, "scale": 0.3}),
    ]
    table = table_of([{"distribution": name.removeprefix("gamma"), **numbers} for name, numbers in rows])
    calls = [f"{name}({', '.join(f'{key}={each}' for key, each in numbers.items())})" for name, numbers in rows]
    for places, prior in priors_from_table(table, parse_family("poisson", "")):
        chosen = np.arange(len(places))[::-1].repeat(2)
        found = results("poisson", prior.take(chosen), np.full(len(chosen), 3), 25)
        expected = [result("poisson", calls[row], 3, 25)[FIGURES].tolist() for row in places[chosen]]
        np.testing.assert_allclose(found[FIGURES], expected, rtol=1e-8)


@pytest.mark.parametrize(
    "row",
    [
        {"shape": 5, "scale": 9000},
        {"shape": 5, "scale": 9000, "on": "mean"},
        {"shape": 5, "mean": 9},
        {"p5": 1, "p95": 2},
    ],
)
def test_a_row_about_amounts_must_name_its_distribution(row):
    with pytest.raises(InputError, match="could describe the mean or rate"):
        priors_from_table(table_of([row]), parse_family("gamma(shape=2)", ""))


def workbook(path, priors, year=2023):
    book = openpyxl.Workbook()
    book.active.title = "Data"
    for row in (
        ["segment", "period", "exposure", "count"],
        ["A", year, 100, 7],
        ["B", year, 50, 1],
        ["C", year, 80, 30],
    ):
        book.active.append(row)
    for row in priors:
        (book["Priors"] if "Priors" in book else book.create_sheet("Priors")).append(row)
    book.save(path)
    return path


def test_impossible_percentiles_name_their_cell(tmp_path):
    rows = [["A", None, 0.01, 0.2], ["B", None, 0.3, 0.2], ["C", "gamma(p5=0.1, p95=-1)"], ["D", 0.03]]
    path = workbook(tmp_path / "in.xlsx", [["segment", "distribution", "P5", "P95"], *rows])
    with pytest.raises(InputError) as caught:
        bayesbatch.run(path, family="poisson", convention="total")
    problems = {each.where: each.message for each in caught.value.problems}
    assert sorted(problems) == ["Priors!5", "Priors!B4", "Priors!C3"]
    assert "p5 is 0.3 and p95 is 0.2" in problems["Priors!C3"]
    assert "conjugate(mean=0.03" in problems["Priors!5"]


def test_published_priors_are_carried_forward_with_the_result(tmp_path):
    priors = [
        ["segment", "distribution", "p5", "p95", "shape", "scale"],
        ["A", None, *stats.gamma(2, scale=0.05).ppf([0.05, 0.95])],
        ["B", None, None, None, 3, 0.01],
        ["C", "0.7*point(value=0.1) + 0.3*point(value=0.4)"],
    ]
    first = tmp_path / "2023 result.xlsx"
    bayesbatch.run(workbook(tmp_path / "2023.xlsx", priors), first, family="poisson", convention="total")
    found = bayesbatch.run(workbook(tmp_path / "2024.xlsx", [], 2024), previous=first).results
    weights = [0.7, 0.3] * stats.poisson.pmf(60, [16, 64])
    pd.testing.assert_series_equal(
        found.estimate,
        pd.Series([16 / 220, 5 / 200, np.average([0.1, 0.4], weights=weights)], name="estimate"),
        rtol=1e-8,
    )
