"""The working that `explain` prints is true, for every family and every kind of prior."""

import math
import re

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.core.settings import Settings
from bayesbatch.families import FAMILIES, parse_family
from bayesbatch.pipeline.review.explanation import explain, explain_product


def explained(data, **settings):
    row = bayesbatch.run(data, **settings).results.iloc[0]
    cells = {name: None if pd.isna(value) else value for name, value in row.items()}
    text = explain(parse_family(settings["family"], ""), Settings(**settings), cells)
    assert not re.search(r"\b(nan|None|none)\b", text), text
    return " ".join(text.split()), checked_sums(text)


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


def test_the_update_in_the_segments_own_numbers():
    data = pd.DataFrame({"segment": "A", "trials": [5, 3, 4], "successes": [2, 1, 3]})
    text, _ = explained(data, family="binomial", convention="total", prior="conjugate(eta=2, tau=5)")
    for expected in ("Segment A", "eta: 2 + 6 = 8", "tau: 5 + 12 = 17", "0 < eta < tau", "12 / 17", "alpha=8, beta=9"):
        assert expected in text


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family(name):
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
def test_every_kind_of_prior(family, settings, expected, sums):
    text, found = explained(simulated(family), family=family, convention="total", **settings)
    assert expected in text and found >= sums


def test_a_product():
    factors = {"frequency": {"estimate": 0.05, "sd": 0.02}, "severity": {"estimate": 1500.0, "sd": 300.0}}
    row = {"segment": "A", "estimate": 75.0, "sd": math.sqrt(0.0029 * 2_340_000 - 75**2), "flags": None}
    text = explain_product(Settings(), row, factors)
    assert "0.05 × 1500 = 75" in text and checked_sums(text) == 2
