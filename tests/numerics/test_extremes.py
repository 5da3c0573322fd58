"""Over seeded extreme inputs, every figure is within 1e-6 of mpmath's, or its row is flagged inexact."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from mpmath.calculus.quadrature import GaussLegendre

from tests.updates import result

DIGITS = 30
with mp.workdps(DIGITS):
    RULE = GaussLegendre(mp.mp).calc_nodes(3, 110)


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - mp.log(sd * mp.sqrt(2 * mp.pi))


def poisson(random):
    """Each model gives the job, the log joint density in u, the quantity at u and its inverse, and likely peaks."""
    mu, sigma = random.uniform(-12, 3), 10 ** random.uniform(-2, 0.6)
    events, exposure = int(10 ** random.uniform(-0.5, 9)), 10 ** random.uniform(-2, 9)
    constant = events * mp.log(exposure) - mp.loggamma(events + 1)
    return (
        ("poisson", f"lognormal(mu={mu}, sigma={sigma})", events, exposure),
        lambda u: constant + events * u - exposure * mp.exp(u) + normal(u, mu, sigma),
        (mp.exp, mp.log),
        [mu, np.log((events + 1) / exposure)],
    )


def binomial(random):
    mu, sigma, trials = random.uniform(-10, 10), 10 ** random.uniform(-1.5, 0.7), int(10 ** random.uniform(0, 9))
    wins = int(trials * random.choice([0, 1, 10 ** random.uniform(-5, 0)]))
    constant = mp.loggamma(trials + 1) - mp.loggamma(wins + 1) - mp.loggamma(trials - wins + 1)
    return (
        ("binomial", f"logit_normal(mu={mu}, sigma={sigma})", wins, trials),
        lambda u: constant + wins * u - trials * mp.log1p(mp.exp(u)) + normal(u, mu, sigma),
        (lambda u: 1 / (1 + mp.exp(-u)), lambda p: mp.log(p / (1 - p))),
        [mu, np.log((wins + 1) / (trials - wins + 1))],
    )


def severity(random):
    mu, sigma = random.uniform(0, 14), 10 ** random.uniform(-1.5, 0.3)
    claims, mean = int(10 ** random.uniform(0, 6)), np.exp(random.uniform(0, 14))
    total, shape = mean * claims, 2 * claims
    constant = shape * mp.log(2 * mp.mpf(total)) - mp.loggamma(shape) - mp.log(mean)
    return (
        ("gamma(shape=2)", f"lognormal(mu={mu}, sigma={sigma}, on=mean)", total, claims),
        lambda u: constant - shape * u - 2 * total * mp.exp(-u) + normal(u, mu, sigma),
        (mp.exp, mp.log),
        [mu, np.log(mean)],
    )


def outlier(random):
    df, scale = random.choice([1, 3, 30]).item(), 10 ** random.uniform(-3, 1)
    value, weight = 10 ** random.uniform(0, 1.7), 2.0 ** random.integers(-2, 6).item()
    constant = mp.loggamma(df / 2 + 0.5) - mp.loggamma(df / 2) - mp.log(scale * mp.sqrt(df * mp.pi))
    return (
        ("normal(variance=1)", f"student_t(df={df}, location=0, scale={scale})", value * weight, weight),
        lambda u: constant - (df + 1) / 2 * mp.log1p((u / scale) ** 2 / df) + normal(value, u, weight**-0.5),
        (lambda u: u, lambda x: x),
        [0.0, value],
    )


def edges_around_peaks(log_joint, starts):
    """Edges that spread out from every peak that a grid over the starts finds, until the density has died away."""
    grid = np.unique([*np.linspace(min(starts) - 3, max(starts) + 3, 40), *starts])
    heights = [log_joint(mp.mpf(each)) for each in grid]
    padded, peaks = [-mp.inf, *heights, -mp.inf], []
    for index in (each for each in range(len(grid)) if padded[each] <= heights[each] >= padded[each + 2]):
        place, step = mp.mpf(grid[index]), mp.mpf(1)
        while max(log_joint(place) - log_joint(place + side * step) for side in (-1, 1)) > 0.2 or step == 1:
            best = max((place, place - step, place + step), key=log_joint)
            place, step = best, step * (0.5 if best == place else 0.99)
        peaks.append((place, step))
    # A narrow prior leaves a spike at its centre, too low for the grid to see but heavy enough to matter.
    peaks.append((mp.mpf(starts[0]), mp.mpf(1e-3)))
    top, edges = max(log_joint(place) for place, _ in peaks), set()
    for place, step in peaks:
        for side in (-1, 1):
            distance = step
            while log_joint(place + side * distance / 1.5) + 2 * distance * (distance < 1e3) > top - 50:
                edges |= {place, place + side * distance}
                distance *= 1.5
    return edges, top


@pytest.mark.parametrize("model", [poisson, binomial, severity, outlier])
def test_figures_are_right_or_flagged(model):
    random, flagged = np.random.default_rng(2718), 0
    for _ in range(15):
        with mp.workdps(DIGITS):
            job, log_joint, (quantity, inverse), starts = model(random)
            found = result(*job)
            if "inexact" in found["flags"]:
                flagged += 1
                continue
            edges, top = edges_around_peaks(log_joint, starts)
            # Each end of the interval is right to 1e-6 if the true quantile lies between these two.
            most = 1 - mp.mpf(1e-25) if model is binomial else mp.inf
            brackets = [
                [inverse(min(mp.mpf(end + side * 1e-6 * abs(end)), most)) for side in (-1, 1)]
                for end in (found.lower, found.upper)
            ]
            edges = sorted(edges.union(*brackets))
            nodes = [
                ((left + right + x * (right - left)) / 2, weight * (right - left) / 2)
                for left, right in pairwise(edges)
                for x, weight in RULE
            ]
            masses = [(u, quantity(u), weight * mp.exp(log_joint(u) - top)) for u, weight in nodes]
            total = mp.fsum(mass for *_, mass in masses)
            mean = mp.fsum(value * mass for _, value, mass in masses) / total
            sd = mp.sqrt(mp.fsum((value - mean) ** 2 * mass for _, value, mass in masses) / total)
            assert found.estimate == pytest.approx(float(mean), rel=1e-6, abs=0), job
            assert found.sd == pytest.approx(float(sd), rel=1e-6, abs=0), job
            assert found.log_marginal == pytest.approx(float(top + mp.log(total)), rel=1e-6, abs=1e-6), job
            for probability, bracket in zip((0.025, 0.975), brackets, strict=True):
                below, above = (mp.fsum(mass for u, _, mass in masses if u < end) / total for end in bracket)
                assert below <= probability <= above, job
    assert flagged <= 1
