"""How often the default 95% intervals hold the true value, on simulated portfolios.

    python -m tests.benchmarks.coverage [--portfolios N] [--known-prior]

Prints the tables of docs/fitted-priors.md, and fails if a bound that the page promises is broken.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import Experience
from bayesbatch.core.issues import InputError
from tests.portfolios import cells_of, experience_of, infer_from

SEGMENTS = (8, 20, 200)
SPREADS = {"none": 0.0, "small": 0.2, "large": 0.7}
WIDE_SPREADS = {"c = 0.7": 0.7, "c = 1": 1.0, "c = 2": 2.0}
LEAST, MOST = 0.91, 0.975
PERIODS = 6

Simulation = Callable[[np.random.Generator, int, float], tuple[Experience, Floats]]
"""From a number of segments and a coefficient of variation, to a portfolio and its true values."""


def multiples(random: np.random.Generator, count: int, spread: float) -> Floats:
    """Gamma variables with mean 1 and that coefficient of variation."""
    return random.gamma(spread**-2, spread**2, count) if spread else np.ones(count)


def sizes(random: np.random.Generator, count: int, mean: float) -> Floats:
    """Unequal sizes: the largest tenth are about six times the smallest."""
    return mean * random.lognormal(-0.245, 0.7, count)


def poisson(random: np.random.Generator, count: int, spread: float, events: float = 5) -> tuple[Experience, Floats]:
    rate, exposure = 0.1 * multiples(random, count, spread), sizes(random, count, events / 0.1)
    return experience_of(random.poisson(rate * exposure), exposure), rate


def sparse_poisson(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    return poisson(random, count, spread, events=1)


def binomial(random: np.random.Generator, count: int, spread: float, events: float = 5) -> tuple[Experience, Floats]:
    size = 9 / spread**2 - 1 if spread else 0
    chance = random.beta(0.1 * size, 0.9 * size, count) if spread else np.full(count, 0.1)
    trials = np.ceil(sizes(random, count, events / 0.1)).astype(int)
    return experience_of(random.binomial(trials, chance), trials), chance


def sparse_binomial(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    return binomial(random, count, spread, events=1)


def gamma(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    mean, claims = 1000 / multiples(random, count, spread), np.ceil(sizes(random, count, 4.5))
    return experience_of(random.gamma(2 * claims, mean / 2), claims), mean


def _measured(random: np.random.Generator, means: Floats) -> tuple[Floats, Floats]:
    """Totals and weights by period. One unit of weight has an sd of 100, and a segment has five on average."""
    weight = sizes(random, len(means), 5 / PERIODS)[:, None] * random.uniform(0.7, 1.3, (len(means), PERIODS))
    return random.normal(means * weight, 100 * np.sqrt(weight)), weight


def normal(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    mean = random.normal(100, 100 * spread, count)
    return experience_of(*_measured(random, mean[:, None])), mean


def _sectors(count: int) -> Floats:
    return np.arange(count) % round(np.sqrt(count))


def nested_normal(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    sector = _sectors(count)
    mean = random.normal(random.normal(100, 100 * spread, count)[sector], 100 * spread)
    return experience_of(*_measured(random, mean[:, None]), {"sector": sector}), mean


def nested_poisson(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    sector, exposure = _sectors(count), sizes(random, count, 50)
    rate = 0.1 * multiples(random, count, spread)[sector] * multiples(random, count, spread)
    return experience_of(random.poisson(rate * exposure), exposure, {"sector": sector}), rate


def lines(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    level, slope = random.normal(100, 100 * spread, (count, 1)), random.normal(10, 40 * spread, (count, 1))
    means = level + slope * (np.arange(PERIODS + 1) - (PERIODS - 1) / 2)
    return experience_of(*_measured(random, means[:, :-1])), means[:, -1]


def lognormal_claims(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    """Single claims with a sigma of 1.2, about 30 to a segment."""
    mean, claims = 1000 * multiples(random, count, spread), np.ceil(sizes(random, count, 30)).astype(int)
    segment = np.repeat(np.arange(count), claims)
    amounts = mean[segment] * random.lognormal(-0.72, 1.2, len(segment))
    cells = cells_of(segment, amounts, np.ones(len(segment)))
    return replace(experience_of(mean, claims), cells=cells).merged("segment"), mean


def clustered_counts(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    """Events that come in clusters of geometric size, which makes the dispersion 3. The typed prior is the true one."""
    rate, exposure = random.gamma(4, 1 / 40, count), sizes(random, count, 1000 * spread)[:, None] * np.ones(PERIODS)
    clusters = random.poisson(rate[:, None] * exposure / 2)
    return experience_of(clusters + random.negative_binomial(clusters + 1e-12, 0.5), exposure), rate


def rising_counts(random: np.random.Generator, count: int, spread: float) -> tuple[Experience, Floats]:
    """About 200 events a segment and year, rising by 5% a year."""
    rate, exposure = 0.1 * multiples(random, count, spread), sizes(random, count, 2000)[:, None] * np.ones(PERIODS)
    counts = random.poisson(rate[:, None] * exposure[:, :1] * 1.05 ** np.arange(PERIODS + 1))
    return experience_of(counts[:, :-1], exposure), counts[:, -1]


def false_alarms(segments: int, events: float, portfolios: int) -> float:
    """The share of pure Poisson portfolios, with very unequal cells, that are called overdispersed."""
    random, alarms = np.random.default_rng(segments), []
    for _ in range(portfolios):
        exposure = events * random.lognormal(-2, 2, (segments, PERIODS))
        counts = random.poisson(multiples(random, segments, 0.5)[:, None] * exposure)
        alarms.append(
            infer_from("poisson", experience_of(counts, exposure), "jeffreys").result.dispersion.overdispersed
        )
    return float(np.mean(alarms))


@dataclass(frozen=True)
class Case:
    family: str
    prior: str
    simulate: Simulation
    predicts: bool = False
    """Whether the truth is next year's total, on an average year's exposure."""
    title: str = ""

    def coverage(self, segments: int, spread: float, portfolios: int, **settings: object) -> float:
        """The share of true values inside their intervals. A portfolio too thin to fit gives none."""
        random, inside = np.random.default_rng([segments, round(100 * spread)]), []
        for _ in range(portfolios):
            experience, truth = self.simulate(random, segments, spread)
            try:
                inference = infer_from(self.family, experience, self.prior, **settings)
            except InputError:
                continue
            if self.predicts:
                _, lower, upper = inference.predict(experience.exposure / PERIODS)
            else:
                lower, upper = inference.interval()
            inside.append((lower <= truth) & (truth <= upper))
        return float(np.mean(inside))


FLAT = {"poisson": poisson, "binomial": binomial, "gamma(shape=2)": gamma, "normal": normal}
CASES = [
    *(Case(family, prior, simulate) for prior in ("fit", "buhlmann_straub") for family, simulate in FLAT.items()),
    Case("normal", "hierarchical", nested_normal),
    Case("poisson", "hierarchical", nested_poisson),
    Case("normal", "trend", lines),
]
SPARSE_CASES = [Case("poisson", "fit", sparse_poisson), Case("binomial", "fit", sparse_binomial)]
WRONG_MODELS = [
    Case("gamma", "fit", lognormal_claims, title="Lognormal claims"),
    Case("gamma(shape=2)", "fit", lognormal_claims, title="Lognormal claims"),
    Case("poisson", "fit", rising_counts, predicts=True, title="Next year's total, under a 5% trend"),
]
CLUSTERED = [Case("poisson", "gamma(shape=4, rate=40)", clustered_counts, title="Clustered counts")]
EVENTS = {"10 events a year": 0.1, "100 events a year": 1.0}


def table(
    cases: list[Case], spreads: dict[str, float], portfolios: int, **settings: object
) -> Iterator[tuple[int, str, float]]:
    """Print a row for each case, and yield each figure with its segments and its spread."""
    cells = list(product(SEGMENTS, spreads))
    print("\n| Prior | Family | " + " | ".join(f"{count}, {name}" for count, name in cells) + " |")
    print("|---" * (len(cells) + 2) + "|")
    for case in cases:
        found = [case.coverage(count, spreads[name], portfolios, **settings) for count, name in cells]
        figures = " | ".join(f"{100 * each:.1f}" for each in found)
        print(f"| {case.title + ': ' if case.title else ''}`{case.prior}` | `{case.family}` | {figures} |", flush=True)
        yield from ((*cell, each) for cell, each in zip(cells, found, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--portfolios", type=int, default=500, help="how many to simulate for each figure")
    parser.add_argument("--known-prior", action="store_true", help="measure prior_uncertainty = no instead")
    options = parser.parse_args()
    settings = {"prior_uncertainty": not options.known_prior}
    figures = list(table(CASES, SPREADS, options.portfolios, **settings))
    for cases, spreads in ((SPARSE_CASES, WIDE_SPREADS), (WRONG_MODELS, SPREADS), (CLUSTERED, EVENTS)):
        found = list(table(cases, spreads, options.portfolios, **settings))
        figures += [(count, "", each) for count, _, each in found]
    alarms = [false_alarms(count, events, options.portfolios) for count, events in product(SEGMENTS, (0.2, 1, 5))]
    print(f"\nSparse Poisson data was called overdispersed in at most {max(alarms):.1%} of runs.")
    broken = sum(each < LEAST or (each > MOST and (count, name) == (200, "large")) for count, name, each in figures)
    print(f"\n{broken} of {len(figures)} figures are out of bounds.")
    return int((broken > 0 or max(alarms) > 0.01) and not options.known_prior)


if __name__ == "__main__":
    sys.exit(main())
