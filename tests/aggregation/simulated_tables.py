"""Random tables whose data rows are known, with and without totals."""

import numpy as np
import pandas as pd

FIGURES = ["exposure", "claims"]
WORDS = ["Total", "All", "Persons", "合計", "Insgesamt", "", "Ensemble", "0"]


def figures(random, count, scale=None):
    scale = scale or random.choice([3e3, 5e4, 1e6])
    exposure = np.round(random.lognormal(np.log(scale), 0.8, count) + 1, random.choice([0, 0, 1, 2]))
    return {"exposure": exposure, "claims": random.poisson(exposure * random.gamma(9, 0.002, count))}


def hierarchy(random):
    """Districts under up to three levels of totals, in one or more years. Returns the data, and the whole table."""
    depth, step, named = random.integers(1, 4), random.choice([1, -1]), random.choice(["{}", "{} Total", "Summe {}"])
    years = 2020 + np.arange(random.choice([1, 1, 3]))

    def branch(name, level):
        if not level:
            row = pd.DataFrame({"segment": f"D{name}", "year": years, **figures(random, len(years), scale)})
            return row, row
        count = random.integers(2 if level == depth else 1, 6)
        data, whole = zip(*(branch(f"{name}-{each}", level - 1) for each in range(count)), strict=True)
        data = pd.concat(data)
        total = data.groupby("year", as_index=False)[FIGURES].sum().assign(segment=named.format(f"R{name}"))
        return data, pd.concat([total, *whole][::step] if level < depth or grand else whole)[data.columns]

    scale, grand = random.choice([3e3, 5e4, 1e6]), depth == 1 or random.random() < 0.7
    data, whole = branch("0", depth)
    order = random.choice(["as built", "by year", "shuffled"] if grand else ["as built", "by year"])
    if order == "shuffled":
        whole = whole.iloc[random.permutation(len(whole))]
    return data, whole.sort_values("year", kind="stable") if order == "by year" else whole


def margins(random):
    """Areas by sex, age and year, with a margin under any label on some of those. Returns the same pair."""
    levels = {
        "segment": [f"A{each}" for each in range(random.integers(2, 12))],
        "sex": ["F", "M"],
        "age": [f"from {10 * each}" for each in range(random.integers(2, 5))],
        "year": [str(2020 + each) for each in range(random.integers(2, 4))],
    }
    data = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    whole = data = data.assign(**figures(random, len(data)))
    for column in random.permutation(list(levels))[: random.integers(1, 4)]:
        margin = whole.groupby([name for name in levels if name != column], as_index=False)[FIGURES].sum()
        whole = pd.concat([whole, margin.assign(**{column: random.choice(WORDS)})][:: random.choice([1, -1])])
    order = random.choice(["as built", "sorted", "shuffled"])
    whole = whole.sort_values(list(levels)) if order == "sorted" else whole
    return data, (whole.iloc[random.permutation(len(whole))] if order == "shuffled" else whole)[data.columns]


def without_totals(random):
    """Policies, or a table of small counts, with labels that tempt: blanks, All, and Total as a kind of loss."""
    count = int(random.choice([4, 6, 10, 30, 200, 3000]))
    exposure = [
        random.choice([0.25, 0.5, 1.0], count),
        np.round(random.integers(1, 13, count) / 12, 4),
        np.where(random.random(count) < 0.7, 1, np.round(random.integers(1, 366, count) / 365, 6)),
        np.ones(count),
        random.integers(1, 6, count),
        random.integers(1, 60, count),
        random.choice([100, 200, 300, 500], count),
    ][random.integers(7)]
    frame = pd.DataFrame({"segment": random.choice(list("ABCDE"), count, p=[0.5, 0.2, 0.1, 0.1, 0.1])})
    frame["cover"] = random.choice(["Fire", "Theft", random.choice(["All risks", "", "Glass"])], count)
    frame["loss"] = random.choice(["Partial", "None", random.choice(["Total", "Write-off"])], count, p=[0.3, 0.6, 0.1])
    return frame.assign(exposure=exposure, claims=random.poisson(0.15 * exposure / np.mean(exposure) ** 0.5))
