"""Times a run on 10,000,000 rows of CSV with and without a lookup, a condition and a formula.

python tests/benchmarks/preparing.py
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import BAYESBATCH, TYPED, in_turn, main, portfolio, process, save

ROWS, KEYS = 10_000_000, 10_000


def write_tables(folder):
    """The data, and a lookup with a factor for each rating class."""
    random = np.random.default_rng(1)
    classes, lines = pa.array([f"C{number:05d}" for number in range(KEYS)]), pa.array(["Motor", "Home", "Pet"])
    data = portfolio(ROWS, 1_000).assign(
        line=pd.array(lines.take(random.choice(3, ROWS, p=[0.6, 0.3, 0.1])), dtype="str"),
        rating_class=pd.array(classes.take(random.integers(KEYS, size=ROWS)), dtype="str"),
    )
    factors = pd.DataFrame({"rating_class": classes.to_pylist(), "factor": random.uniform(0.8, 1.2, KEYS).round(4)})
    return save(data, folder / "data.csv"), save(factors, folder / "factors.csv")


def prepared(folder):
    data, factors = write_tables(folder)
    run = [BAYESBATCH, "run", data, *TYPED]
    formula = ["--lookup", factors, "--exposure", "[exposure] * [factor]"]
    contenders = {
        "plain": process(*run),
        "on columns that a plain run skips": process(*run, *formula, "--where", "line != Pet and period >= 2016"),
    }
    in_turn(f"{ROWS:,} rows, and a lookup of {KEYS:,}, a condition and a formula", contenders, rounds=3)


if __name__ == "__main__":
    main([prepared])
