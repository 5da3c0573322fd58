"""The linear algebra against dense matrices, and the likelihoods against SciPy's distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bayesbatch.empirical_bayes.factors import likelihoods, search
from bayesbatch.empirical_bayes.factors.design import Block, Design
from bayesbatch.empirical_bayes.factors.linear_algebra import Hessian, WideHessian
from tests.factors.simulation import observed, run

ROWS = 900


def system(kind, wide_count, second_factor):
    """A Hessian, with the same design and matrix written out in full."""
    random = np.random.default_rng(0)
    first, same = random.integers(0, 120, ROWS), np.zeros(ROWS, int)
    blocks = [Block(same, 1, random.normal(size=ROWS)), Block(random.integers(0, 4, ROWS), 4), Block(first, 121)]
    blocks += [Block(same, 1), Block(second_factor(random, first), 60)]
    design = Design(blocks, wide_count)
    full = np.zeros((ROWS, design.size))
    for block, where in zip(blocks, design.slices, strict=True):
        full[np.arange(ROWS), where.start + block.codes] = 1 if block.values is None else block.values
    weight, precision = random.gamma(2, 0.5, ROWS), random.uniform(4, 9, design.size)
    return kind(design, weight, precision), full, full.T * weight @ full + np.diag(precision)


def crossed(random, first):
    return random.integers(0, 60, ROWS)


def nested(random, first):
    return first // 2


@pytest.mark.parametrize(
    ("kind", "wide_count", "second_factor", "error"),
    [(Hessian, 1, crossed, 1e-9), (WideHessian, 2, nested, 1e-3), (WideHessian, 2, crossed, 0.05)],
)
def test_the_hessian_against_its_dense_inverse(kind, wide_count, second_factor, error):
    hessian, full, matrix = system(kind, wide_count, second_factor)
    inverse, covariance = np.linalg.inv(matrix), hessian.covariance()
    right = np.random.default_rng(1).normal(size=(len(matrix), 3))
    assert hessian.solve(right) == pytest.approx(inverse @ right, abs=1e-4)
    assert covariance.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1], rel=error / 10)
    assert covariance.of_effects == pytest.approx(inverse.diagonal(), rel=error)
    assert covariance.of_rows == pytest.approx((full @ inverse * full).sum(axis=1), rel=error)
    for number in (1, 2, 4):
        block = hessian.design.slices[number]
        shares = full[:, block].mean(axis=0)
        centring = np.eye(len(shares)) - shares
        exact = (centring @ inverse[block, block] @ centring.T).diagonal()
        assert covariance.of_contrasts(block, shares) == pytest.approx(exact, rel=error if kind is Hessian else 0.03)


def two_wide_factors(second_factor, exposure):
    random = np.random.default_rng(2)
    first = random.integers(0, 300, 4000)
    codes = pd.DataFrame({"a": first, "b": second_factor(random, first)}).drop_duplicates(ignore_index=True)
    effects = {f"effect_{name}": random.normal(0, 0.4, 300)[codes[name]] for name in "ab"}
    return observed(random, "poisson", codes.assign(**effects), exposure)


def test_several_wide_factors_agree_with_the_exact_fit(monkeypatch):
    table = two_wide_factors(lambda random, first: random.integers(0, 250, len(first)), 10)
    exact = run(table, "poisson")
    monkeypatch.setattr(search, "_QUICK_WORK", 0)
    monkeypatch.setattr(search, "_MOST_WORK", 0)
    quick, names = run(table, "poisson"), ["lower", "upper"]
    assert not quick.results["flags"].str.contains("inexact").any()
    assert not quick.results[names].equals(exact.results[names])
    assert quick.results[names].to_numpy() == pytest.approx(exact.results[names].to_numpy(), rel=0.02)
    assert quick.relativities[names].to_numpy() == pytest.approx(exact.relativities[names].to_numpy(), rel=0.01)


def test_wide_factors_that_cross_in_small_blocks_are_refitted_or_flagged(monkeypatch):
    table = two_wide_factors(lambda random, first: first // 3 * 3 + random.integers(0, 3, len(first)), 3000)
    exact = run(table, "poisson").relativities
    monkeypatch.setattr(search, "_QUICK_WORK", 0)
    assert run(table, "poisson").relativities["upper"].tolist() == pytest.approx(exact["upper"].tolist(), rel=1e-3)
    monkeypatch.setattr(search, "_MOST_WORK", 0)
    assert run(table, "poisson").results["flags"].str.contains("inexact").all()


COUNT, SIZE = np.array([0.0, 1, 7, 40]), np.array([3.0, 20, 7, 90])


def beta_binomial(x, t):
    return stats.betabinom.logpmf(COUNT, SIZE, *np.exp(-t) / 0.2 * special.expit([x, -x]))


@pytest.mark.parametrize(
    ("density", "reference"),
    [
        (likelihoods.Poisson(COUNT, SIZE), lambda x, t: stats.poisson.logpmf(COUNT, SIZE * np.exp(x))),
        (likelihoods.Binomial(COUNT, SIZE - COUNT), lambda x, t: stats.binom.logpmf(COUNT, SIZE, special.expit(x))),
        (
            likelihoods.NegativeBinomial(COUNT, SIZE),
            lambda x, t: stats.nbinom.logpmf(COUNT, np.exp(-t), 1 / (1 + SIZE * np.exp(x + t))),
        ),
        (likelihoods.BetaBinomial(COUNT, SIZE - COUNT, np.full(4, 0.2)), beta_binomial),
        (likelihoods.NormalMeans(COUNT, SIZE), lambda x, t: stats.norm.logpdf(COUNT, x, np.sqrt(np.exp(t) + 1 / SIZE))),
    ],
    ids=["poisson", "binomial", "negative binomial", "beta-binomial", "normal"],
)
def test_each_likelihood_and_its_derivatives(density, reference):
    x, step = np.array([-1.0, -2.5, 0.3, 0.1]), 1e-2
    gaps = [
        density.at(x + shift, t).value + density.normaliser(t) - reference(x + shift, t).sum()
        for shift, t in ((0, -1.0), (0.7, 0.5), (-1, -6.0))
    ]
    assert np.ptp(gaps) < 1e-8
    far_below, below, middle, above, far_above = (reference(x + k * step, -1.0) for k in range(-2, 3))
    found = density.at(x, -1.0)
    assert found.score == pytest.approx((above - below) / (2 * step), rel=1e-3, abs=1e-3)
    assert found.weight == pytest.approx((2 * middle - above - below) / step**2, rel=1e-3)
    third = (far_above - 2 * above + 2 * below - far_below) / (2 * step**3)
    assert found.weight_slope == pytest.approx(-third, rel=1e-3, abs=1e-5)
