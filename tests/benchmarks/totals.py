"""Times the search for totals: on clean files, on labels that tempt it, and on files that have totals.

python tests/benchmarks/totals.py [clean_files] [tempting_labels] [subtotals]
"""

import numpy as np
import pandas as pd
from harness import BAYESBATCH, TYPED, in_turn, main, portfolio, process, save, target

ROWS = 1_000_000
NO_SEARCH = ["--totals", "none", "--exposure-by", "row"]


def job(path, *more):
    return process(BAYESBATCH, "run", path, "-o", path.with_suffix(".out.csv"), *TYPED, *more)


def compare(title, plain, others, most):
    medians = in_turn(title, {"plain": plain, **others}, rounds=3)
    for name in others:
        target(f"{title}: {name}", medians[name].seconds / medians["plain"].seconds, most=most)


def clean_files(folder):
    random, cells = np.random.default_rng(1), portfolio(ROWS, 10_000)
    policies = cells.assign(exposure=np.round(random.integers(1, 13, ROWS) / 12, 4), count=random.poisson(0.05, ROWS))
    described = cells.assign(**{f"factor {at}": random.choice(list("abcdef"), ROWS) for at in range(4)})
    tables = {
        "cells": cells,
        "policies": policies,
        "4 unused columns": described,
        "10 times": portfolio(10 * ROWS, 10_000),
    }
    for name, table in tables.items():
        path = save(table, folder / "data.csv")
        compare(f"A clean file, {name}", job(path, *NO_SEARCH), {"with the search": job(path)}, 1.1)


def tempting_labels(folder):
    random, plain = np.random.default_rng(2), portfolio(ROWS, 10_000)
    others = {
        label: job(
            save(
                plain.assign(segment=plain["segment"].mask(random.random(ROWS) < 0.25, label)), folder / f"{label}.csv"
            )
        )
        for label in ("Total loss", "All")
    }
    compare("A quarter of the keys", job(save(plain, folder / "plain.csv")), others, 2)
    keys = pd.DataFrame({f"key{at}": random.choice(["a", "b"], ROWS) for at in range(12)})
    jobs = [
        job(
            save(plain.drop(columns="segment").join(keys.replace("b", label)), folder / f"{label}.csv"),
            "--segment",
            ",".join(keys),
        )
        for label in ("b", "All")
    ]
    compare("Twelve key columns", jobs[0], {"with All": jobs[1]}, 2)


def subtotals(folder):
    plain = portfolio(ROWS * 3 // 4, 10_000).assign(group=np.arange(ROWS * 3 // 4) // 3)
    sums = plain.groupby("group", as_index=False).agg({"period": "first", "exposure": "sum", "count": "sum"}).round(2)
    contenders = {"plain": job(save(portfolio(ROWS, 10_000), folder / "plain.csv"))}
    for label in ("Total", "合計"):
        table = pd.concat([plain, sums.assign(segment=label)]).sort_values("group", kind="stable")
        contenders[label] = job(save(table.drop(columns="group"), folder / f"{len(contenders)}.csv"))
    in_turn("A million rows, of which a quarter are subtotals", contenders, rounds=3)


if __name__ == "__main__":
    main([clean_files, tempting_labels, subtotals])
