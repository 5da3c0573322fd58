"""Held-out deviance saved over one pooled value, on public tables, beside a GLM and glmmTMB.

    python -m tests.benchmarks.factor_held_out

Needs Rscript, with glmmTMB, MASS, AER and mlmRev.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import xlogy

import bayesbatch

DEVIANCES = {
    "poisson": lambda y, m: 2 * (xlogy(y, y / m) - y + m),
    "binomial": lambda y, m: -2 * (xlogy(y, m) + xlogy(1 - y, 1 - m)),
    "gamma": lambda y, m: 2 * (y / m - 1 - np.log(y / m)),
    "normal": lambda y, m: (y - m) ** 2,
}


def savings(rows, family):
    """The held-out rows are given with no exposure, so that each of their segments has an estimate."""
    keys, held_out = list(rows.columns[: rows.columns.get_loc("total")]), rows[~rows["learnt"]]
    rows = rows.astype(dict.fromkeys(keys, "str"))
    known = rows[keys].assign(total=rows["total"] * rows["learnt"], exposure=rows["exposure"] * rows["learnt"])
    model = {"family": family, "convention": "total", "segment": keys, "value": "total", "period": "none"}
    rates = {}
    for name, factors in (("one prior", "none"), ("factors", keys)):
        results = bayesbatch.run(known, factors=factors, exposure="exposure", **model).results
        rates[name] = rows[keys].merge(results, how="left", on=keys)["estimate"][held_out.index]
    rates |= {name: held_out[name] for name in ("GLM", "glmmTMB")}

    def deviance(rate):
        return DEVIANCES[family](held_out["total"], held_out["exposure"] * rate).to_numpy().sum()

    pooled = deviance(known["total"].sum() / known["exposure"].sum())
    return {"cells": len(results)} | {name: round(pooled - deviance(rate), 1) for name, rate in rates.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["Rscript", Path(__file__).parent / "peers" / "factors_held_out.R", folder], check=True)
        paths = sorted(Path(folder).iterdir())
        found = {path.stem: savings(pd.read_csv(path), path.stem.rpartition(",")[2]) for path in paths}
    print(pd.DataFrame.from_dict(found, orient="index").to_string())
