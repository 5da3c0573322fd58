"""Rating factors beside GPBoost and glmmTMB, on simulated motor portfolios.

    python -m tests.benchmarks.factor_speed [wide | cells | case_mix]

GPBOOST_PYTHON names a Python that has gpboost and pyarrow. glmmTMB needs Rscript. A peer that is missing is left out.
Our time is the whole of `bayesbatch.run` on the rows. A peer's is its fit alone, on cells that are already summed.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks.harness import Timing, in_turn, main, save

PEERS = Path(__file__).parent / "peers"


def motor(rows, cells, sizes, seed=0):
    """Rows in so many cells, whose factors have these numbers of levels, some far more common than others."""
    random = np.random.default_rng(seed)
    shares = [random.gamma(1, 1, size) for size in sizes]
    drawn = np.column_stack([random.choice(len(each), 4 * cells, p=each / each.sum()) for each in shares])
    codes = pd.DataFrame(drawn).drop_duplicates().to_numpy()[:cells]
    effect = sum(random.normal(0, 0.25, size)[column] for size, column in zip(sizes, codes.T, strict=True))
    rate = 0.1 * np.exp(effect) * random.gamma(25, 1 / 25, len(codes))
    cell = random.permutation(np.arange(rows) % len(codes))
    exposure = np.round(random.uniform(0.05, 1, rows), 3)
    keys = {f"f{number}": "L" + pd.Series(column[cell]).astype("str") for number, column in enumerate(codes.T)}
    return pd.DataFrame(keys).assign(exposure=exposure, claims=random.poisson(exposure * rate[cell]))


def timed(*command):
    """A program that prints its own seconds and peak megabytes."""

    def measure():
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
        return Timing(*map(float, done.stdout.split()[-2:]))

    return measure


def ours(path, **settings):
    return timed(sys.executable, PEERS / "factors_bayesbatch.py", path, *(f"{k}={v}" for k, v in settings.items()))


def side_by_side(title, folder, rows, *, with_glmmtmb):
    keys = list(rows.columns[:-2])
    summed = save(rows.groupby(keys, as_index=False).sum(), folder / "cells.csv")
    contenders = {"bayesbatch": ours(save(rows, folder / "rows.parquet"), segment=",".join(keys))}
    if python := os.environ.get("GPBOOST_PYTHON"):
        contenders["GPBoost"] = timed(python, PEERS / "factors_gpboost.py", summed)
    if with_glmmtmb and shutil.which("Rscript"):
        contenders["glmmTMB"] = timed("Rscript", PEERS / "factors_glmmtmb.R", summed)
    in_turn(title, contenders, rounds=3, warm_up=False)


def wide(folder):
    rows = motor(1_000_000, 140_000, (5000, 2000, 12, 8, 6, 3))
    side_by_side(
        "1,000,000 rows in 140,000 cells, two factors of thousands of levels", folder, rows, with_glmmtmb=False
    )


def cells(folder):
    rows = motor(30_000, 30_000, (60, 22, 12, 11, 6, 2))
    side_by_side("30,000 cells, six factors", folder, rows, with_glmmtmb=True)


def case_mix(folder):
    path = save(motor(1_000_000, 400_000, (5000, 20, 12, 8, 6, 3)), folder / "rows.parquet")
    contender = ours(path, segment="f0", standardise_by="f1,f2,f3,f4,f5")
    in_turn("1,000,000 rows in 5,000 segments, standardised by five factors", {"bayesbatch": contender}, 3, False)


if __name__ == "__main__":
    main([wide, cells, case_mix])
