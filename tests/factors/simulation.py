"""Portfolios drawn from the model of rating factors, with the truth beside the data."""

import numpy as np
import pandas as pd
from scipy import special

import bayesbatch

FAMILIES = {"poisson": "poisson", "binomial": "binomial", "gamma": "gamma(shape=2)", "normal": "normal(variance=9)"}
_BASES = {"poisson": np.log(0.1), "binomial": special.logit(0.1), "gamma": np.log(1000), "normal": 50.0}
_INVERSES = {"poisson": np.exp, "binomial": special.expit, "gamma": np.exp, "normal": np.asarray}


def grid(random, sizes, spread=0.3):
    """A row for each combination of the levels of factors a, b, c and so on, with each factor's `effect_*`."""
    names = "abcdefgh"[: len(sizes)]
    codes = dict(zip(names, np.indices(sizes).reshape(len(sizes), -1), strict=True))
    effects = {name: random.normal(0, spread, size)[codes[name]] for name, size in zip(names, sizes, strict=True)}
    labels = {name: [f"{name}{code}" for code in codes[name]] for name in names}
    return pd.DataFrame(labels | {f"effect_{name}": values for name, values in effects.items()})


def observed(random, family, table, exposure):
    """The table with each row's `truth`, from the sum of its effects, and an `exposure` and a `total` drawn at that."""
    truth = _INVERSES[family](_BASES[family] + table.filter(like="effect_").sum(axis=1).to_numpy())
    size = np.ceil(random.gamma(2, exposure / 2, len(table)))
    total = {
        "poisson": lambda: random.poisson(size * truth),
        "binomial": lambda: random.binomial(size.astype(int), truth),
        "gamma": lambda: random.gamma(2 * size, truth / 2),
        "normal": lambda: random.normal(size * truth, 3 * np.sqrt(size)),
    }[family]()
    return table.assign(truth=truth, exposure=size, total=total)


def cells(seed, family, sizes=(4, 3, 5), exposure=100, own_spread=0.15, spread=0.3, years=()):
    """One segment for each combination, which has an effect of its own as well. It has a row for each of any years."""
    random = np.random.default_rng(seed)
    table = grid(random, sizes, spread)
    table["effect_own"] = random.normal(0, own_spread, len(table))
    if years:
        table = table.merge(pd.DataFrame({"year": years}), how="cross")
    return observed(random, family, table, exposure)


def run(table, family, **settings):
    """The result for a simulated table. The keys are its factors, unless `segment` says otherwise."""
    keys = [name for name in table if len(name) == 1]
    defaults = {"family": FAMILIES.get(family, family), "convention": "total", "segment": keys}
    shown = table.drop(columns=["truth", *table.filter(like="effect_")], errors="ignore")
    return bayesbatch.run(shown, **(defaults | {"value": "total", "exposure": "exposure"} | settings))
