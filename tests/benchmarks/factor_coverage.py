"""How often 95% intervals hold the truth under rating factors and case mix.

    python -m tests.benchmarks.factor_coverage [portfolios]

Segments differ from their factors by a normal effect on the link's scale, which is not the conjugate prior's shape.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from tests.factors.simulation import cells, observed, run

FACTORS = {
    "poisson, 36 cells, 1 event each": ("poisson", (4, 3, 3), 10, 0.15, 0.3),
    "poisson, 36 cells, 1 event each, wide segments": ("poisson", (4, 3, 3), 10, 0.5, 0.3),
    "poisson, 36 cells, 1 event each, wide factors": ("poisson", (6, 6), 10, 0.3, 0.7),
    "poisson, 36 cells, 20 events each": ("poisson", (4, 3, 3), 200, 0.15, 0.3),
    "poisson, 120 cells, 5 events each, no spread": ("poisson", (6, 5, 4), 50, 0.0, 0.0),
    "poisson, 1,000 cells, 1 event each": ("poisson", (50, 5, 4), 10, 0.3, 0.3),
    "binomial, 36 cells, 1 event each": ("binomial", (4, 3, 3), 10, 0.3, 0.3),
    "binomial, 120 cells, 20 events each": ("binomial", (6, 5, 4), 200, 0.3, 0.5),
    "gamma, 36 cells, 1 or 2 claims each": ("gamma", (4, 3, 3), 1, 0.3, 0.3),
    "gamma, 120 cells, 20 claims each": ("gamma", (6, 5, 4), 20, 0.15, 0.3),
    "normal, 36 cells, 1 or 2 values each": ("normal", (4, 3, 3), 1, 1.0, 1.0),
    "normal, 120 cells, 20 values each": ("normal", (6, 5, 4), 20, 0.5, 1.0),
}
CASE_MIX = {
    "poisson, 12 segments, 12 events each": ("poisson", (12, 4, 3), 10, 0.0, 0.3),
    "binomial, 36 segments, 1 event each": ("binomial", (36, 3, 2), 1, 0.0, 0.5),
    "binomial, 12 segments, 12 events each": ("binomial", (12, 4, 3), 10, 0.0, 0.3),
    "binomial, 40 segments, 120 events each": ("binomial", (40, 4, 3), 100, 0.0, 0.5),
    "gamma, 20 segments, 24 claims each": ("gamma", (20, 4, 3), 1.5, 0.0, 0.3),
    "normal, 20 segments, 24 values each": ("normal", (20, 4, 3), 1.5, 0.0, 1.0),
}


def inside(found, truth):
    return np.mean((found["lower"].to_numpy() <= truth) & (truth <= found["upper"].to_numpy()))


def relativities_inside(result, table, family):
    found, truths = result.relativities, []
    for name, level in found[["factor", "level"]].itertuples(index=False):
        effect = table[f"effect_{name}"]
        truths.append(effect[table[name] == level].iloc[0] - np.average(effect, weights=table["exposure"]))
    return inside(found, np.array(truths) if family == "normal" else np.exp(truths))


def with_factors(seed, family, *shape):
    result = run(table := cells(seed, family, *shape), family)
    truth = table["truth"].to_numpy()
    return inside(result.results, truth), relativities_inside(result, table, family)


def with_case_mix(seed, family, sizes, exposure, *spreads):
    """Factor `a` is the segment. The truth is its mean against that of its case mix at this portfolio's level."""
    random = np.random.default_rng(seed)
    table = cells(random, family, sizes, exposure, *spreads)
    # The worse segments see more of the worse cases.
    crowding = np.exp(np.sign(table["effect_a"]) * np.sign(table["effect_b"]) / 2)
    table = observed(random, family, table, exposure * crowding.to_numpy())
    result = run(table, family, segment="a", standardise_by="b,c")
    size, mix = table["exposure"], table["effect_b"] + table["effect_c"]
    total = size @ table["truth"]
    if family == "binomial":
        shifts = np.linspace(-6, 2, 801)
        shift = np.interp(total, special.expit(shifts[:, None] + mix.to_numpy()) @ size.to_numpy(), shifts)
        expected = size * special.expit(shift + mix)
    elif family == "normal":
        expected = size * (mix + (total - size @ mix) / size.sum())
    else:
        expected = size * np.exp(mix) * total / (size @ np.exp(mix))
    sums = pd.DataFrame({"true": size * table["truth"], "expected": expected, "size": size})
    sums = sums.groupby(table["a"], sort=False).sum()
    truth = (sums["true"] - sums["expected"]) / sums["size"] if family == "normal" else sums["true"] / sums["expected"]
    return inside(result.results, truth), relativities_inside(result, table, family)


if __name__ == "__main__":
    portfolios = int(sys.argv[1]) if sys.argv[1:] else 120
    for title, trial, settings in (("factors", with_factors, FACTORS), ("standardise_by", with_case_mix, CASE_MIX)):
        print(f"{title:52} segments  relativities")
        for name, setting in settings.items():
            segments, relativities = np.mean([trial(seed, *setting) for seed in range(portfolios)], axis=0)
            print(f"  {name:50}{segments:9.1%}{relativities:14.1%}", flush=True)
