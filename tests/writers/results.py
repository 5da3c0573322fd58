"""Real results of simulated portfolios, and ways to read what is written of them."""

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

import bayesbatch

SHAPE, RATE = 8.0, 100.0
POISSON = {"family": "poisson", "convention": "total"}
TYPED = POISSON | {"prior": f"gamma(shape={SHAPE}, rate={RATE})"}
AWKWARD_KEYS = [
    "=1+1",
    "<script>document.title='run'</script>",
    "+44",
    "-5",
    "@SUM(A1)",
    "007",
    "https://example.com/",
    "Zürich 東京 😀",
    "$\\frac{1$ and $x^2$",
    '<r>a "b" & c</r>',
    "_x0041_",
    "bell\x07\x1b[31m",
    "two\r\nlines\t\\",
    "NA",
    "\ufffe",
]


def claims(keys, seed=1):
    """A row for each key, or for so many numbered ones, with rates drawn from the typed prior."""
    keys = [f"S{number}" for number in range(keys)] if isinstance(keys, int) else keys
    random = np.random.default_rng(seed)
    exposure = random.lognormal(6, 1.3, len(keys)).round(1)
    counts = random.poisson(exposure * random.gamma(SHAPE, 1 / RATE, len(keys)))
    return pd.DataFrame({"segment": keys, "exposure": exposure, "claims": counts})


def result_of(keys, **settings):
    return bayesbatch.run(claims(keys), **TYPED | settings)


def rows_of(path, sheet):
    with CalamineWorkbook.from_path(path) as book:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python()


def table_of(path, sheet):
    header, *rows = rows_of(path, sheet)
    return pd.DataFrame(rows, columns=header)


def words_of(path, sheet):
    return " | ".join(str(cell) for row in rows_of(path, sheet) for cell in row if cell != "")


def yearly(segments, inflation=1.0, seed=2):
    """Four years of claims, whose rate is multiplied by `inflation` each year."""
    random = np.random.default_rng(seed)
    rates = np.outer(random.gamma(SHAPE, 1 / RATE, segments), inflation ** np.arange(4))
    exposure = random.uniform(300, 3_000, rates.shape).round(1)
    keys = np.repeat([f"S{number}" for number in range(segments)], 4)
    rows = {"segment": keys, "year": [2022, 2023, 2024, 2025] * segments, "exposure": exposure.ravel()}
    return pd.DataFrame(rows | {"claims": random.poisson(rates * exposure).ravel()})


def tariff(seed=4):
    """Every cell of two factors. Age has true relativities from 2 down to 0.5, and zone from 0.9 up to 1.1."""
    cells = pd.MultiIndex.from_product(
        [["1", "2", "3", "4"], ["17-24", "25-39", "40-64", "65+"]], names=["zone", "age"]
    )
    rates = 0.1 * np.outer([0.9, 0.95, 1.05, 1.1], [2, 1.2, 0.5, 0.8]).ravel()
    return cells.to_frame(index=False).assign(
        exposure=50_000, claims=np.random.default_rng(seed).poisson(rates * 50_000)
    )
