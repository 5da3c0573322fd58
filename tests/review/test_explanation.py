"""The working that `explain` prints is true, for every family and every kind of prior."""

import math
import re

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.families import FAMILIES
from tests.api.test_history import AMOUNTS, COUNTS, MEANS, TYPED, portfolio
from tests.api.test_recurring import NEW, OLD, edited
from tests.tables import csv_file, errors_of, run


@pytest.fixture
def explained(tmp_path):
    def first_segment(data, **settings):
        analysis = bayesbatch.run(data, tmp_path / "out.xlsx", **settings).analyses[-1]
        text = bayesbatch.explain(tmp_path / "out.xlsx", *analysis.table.loc[0, list(analysis.settings.segment)])
        assert not re.search(r"\b(nan|None|none)\b", text), text
        return " ".join(text.split()), checked_sums(text)

    return first_segment


def checked_sums(text):
    """Work out each line of arithmetic again, and count them."""
    sums = re.findall(r"(?:: |tau = )([-\d.e+×/()² √\[\]]+) = (-?[\d.e+-]+)$", text, re.MULTILINE)
    spelling = str.maketrans({"×": "*", "²": "**2", "√": "sqrt", "[": "(", "]": ")"})
    for working, answer in sums:
        assert eval(working.translate(spelling), {"sqrt": math.sqrt}) == pytest.approx(float(answer), 1e-5), working
    return len(sums)


def simulated(name, segments=12, periods=4):
    family, random = FAMILIES[name], np.random.default_rng(2)
    exposure = random.integers(*np.add(family.example.exposure, [0, 1]), (segments, periods)).astype(float)
    segment, period = np.indices(exposure.shape).reshape(2, -1)
    columns = {"region": segment // 4, "segment": segment, "period": period, family.exposure_names[0]: exposure.ravel()}
    return pd.DataFrame({**columns, "value": family.example.simulate(random, exposure).ravel()})


def test_the_update_in_the_segments_own_numbers(explained):
    data = pd.DataFrame({"segment": "A", "trials": [5, 3, 4], "successes": [2, 1, 3]})
    text, _ = explained(data, family="binomial", convention="total", prior="conjugate(eta=2, tau=5)")
    for expected in (
        "The estimate for A is 0.4706",
        "eta: 2 + 6 = 8",
        "tau: 5 + 12 = 17",
        "0 < eta < tau",
        "12 / 17",
        "alpha=8, beta=9",
    ):
        assert expected in text


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family(explained, name):
    family = FAMILIES[name]
    convention = {} if family.single_observation else {"convention": "total"}
    text, sums = explained(simulated(name), family=family.example.family, prior=family.example.prior, **convention)
    assert family.help.likelihood in text and "posterior" in text and "proper" in text
    assert sums >= {"custom": 0, "uniform": 1}.get(name, 2)


@pytest.mark.parametrize(
    ("family", "settings", "expected", "sums"),
    [
        ("poisson", {"prior": "fit", "half_life": 2.0, "dispersion": 1.5}, "divided by the dispersion, 1.5", 4),
        ("poisson", {"prior": "fit", "dispersion": 1e3}, "no spread", 1),
        ("poisson", {"prior": "hierarchical", "segment": ("region", "segment")}, "Levels sheet", 1),
        ("normal", {"prior": "trend"}, "blended slope", 0),
        ("poisson", {"prior": "lognormal(mu=-2, sigma=1, upper=0.5)"}, "at most 0.5", 0),
        ("poisson", {"prior": "0.5*gamma(shape=1, rate=9) + 0.5*lognormal(mu=0, sigma=1)"}, "Component 2", 2),
        ("poisson", {"prior": "conjugate(eta=-1e4, tau=1)"}, "so it is not proper", 2),
        ("kernel", {"prior": "conjugate(eta=1, tau=1)"}, "With no log_partition", 2),
    ],
)
def test_every_kind_of_prior(explained, family, settings, expected, sums):
    text, found = explained(simulated(family), family=family, convention="total", **settings)
    assert expected in text and found >= sums


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (COUNTS | {"segment": "region, class"}, "by its level on the Periods sheet"),
        (COUNTS, "The sd and the interval are those of gamma(shape="),
        (COUNTS | {"per": 1000}, "(claims per 1,000 exposure)"),
        (COUNTS | {"prior": TYPED}, "multiplies the variance by 1 + (dispersion − 1) × Z"),
        (COUNTS | {"base_rate": "tariff"}, "what tariff would lead one to expect"),
        (
            {"family": "binomial", "value": "claims", "exposure": "trials", "base_rate": "tariff"},
            "divided by that mean",
        ),
        (AMOUNTS | {"family": "gamma"}, "The shape was measured within segments as 0."),
        (AMOUNTS | {"cap": 600}, "capped at 600 per unit, which takes off an excess of"),
        (MEANS | {"exposure": "exposure"}, "The variance was measured"),
    ],
)
def test_every_adjustment_is_named_and_the_sums_still_add_up(explained, settings, expected):
    text, sums = explained(
        portfolio(np.random.default_rng(4)), **{"segment": "class", "convention": "total"} | settings
    )
    assert expected in text and sums >= 4


@pytest.mark.parametrize(
    "frequency", [COUNTS, COUNTS | {"base_rate": "tariff"}, COUNTS | {"base_rate": "tariff", "per": 10}]
)
def test_a_product(explained, frequency):
    analyses = {"n": frequency, "size": AMOUNTS, "cost": {"family": "product(n, size)"}}
    text, sums = explained(portfolio(np.random.default_rng(4)), segment="class", convention="total", analysis=analyses)
    assert re.search(r"their means multiply. estimate: [\d.]+ × [\d.]+ = ", text) and sums == 9


@pytest.mark.parametrize(
    "settings",
    [
        COUNTS,
        AMOUNTS,
        MEANS | {"exposure": "exposure"},
        {"family": "binomial", "value": "claims", "exposure": "trials"},
        COUNTS | {"factors": "region:zone, class"},
    ],
)
def test_a_prior_is_the_fitted_base_and_the_segment_s_relativities(explained, tmp_path, settings):
    text, _ = explained(
        portfolio(np.random.default_rng(4)), **{"segment": "region, class", "convention": "total"} | settings
    )
    kind, base = re.search(r"prior (mean|odds): ([\d.]+) [×+] \S+ [×+] \S+ = ", text).groups()
    fitted = pd.read_excel(tmp_path / "out.xlsx", "Prior fit", engine="calamine")["prior_estimate"].iloc[0]
    assert float(base) == pytest.approx(fitted / (1 - fitted) if kind == "odds" else fitted, rel=1e-5)


def test_it_opens_with_the_move(tmp_path):
    run(OLD, tmp_path / "a.xlsx")
    bayesbatch.run(NEW, tmp_path / "b.xlsx", previous=tmp_path / "a.xlsx")
    opening = " ".join(bayesbatch.explain(tmp_path / "b.xlsx", "Hills").split("\n\n")[0].split())
    assert opening.startswith("The estimate for Hills is 0.02874 (claims per unit of exposure)")
    assert (
        "risen from 0.02813 in the earlier result. The new data came to 12, where that estimate expected 11.55"
        in opening
    )


def test_each_segment_s_prior_comes_from_the_stored_table(tmp_path):
    priors = csv_file(tmp_path, "segment,distribution,mu,sigma\n,fit,,\nHills,lognormal,-3,0.5\n", "priors.csv")
    run(OLD, result := tmp_path / "a.xlsx", prior=None, prior_table=priors)
    assert all(
        each in bayesbatch.explain(result, "Hills") for each in ("lognormal(mu=-3, sigma=0.5)", "no closed form")
    )
    assert "Estimated from the portfolio" in bayesbatch.explain(result, "Coast")
    edited(result, lambda sheet: sheet.parent.remove(sheet), "Priors")
    assert "missing or edited" in errors_of(bayesbatch.explain, result, "Hills")
