"""Preparing a table in the job gives what preparing it in pandas first gives."""

import numpy as np
import pandas as pd
import pytest

from tests.tables import run, sums_of

LINES = ["Motor", "Motor fleet", "Home", "Pet"]
CONDITIONS = {
    "line = MOTOR": lambda t: t.line == "Motor",
    "line <> Motor fleet": lambda t: t.line != "Motor fleet",
    "[line] not in (Home, 'Pet')": lambda t: ~t.line.isin(["Home", "Pet"]),
    'line like "mo*"': lambda t: t.line.str.startswith("Mo"),
    "line not like ?et": lambda t: t.line != "Pet",
    "year >= 2022": lambda t: t.year >= 2022,
    "year in (2020, 2023.0)": lambda t: t.year.isin([2020, 2023]),
    "30 < [age] <= 33": lambda t: (t.age > 30) & (t.age <= 33),
    "age != 31": lambda t: t.age != 31,
    "[own] / [months] < 1/50": lambda t: t.own / t.months < 1 / 50,
    "[own] = [third party]": lambda t: t.own == t["third party"],
    "third party > 1": lambda t: t["third party"] > 1,
    "opened < 2021-07": lambda t: t.opened < "2021-07-01",
    "opened >= 2022": lambda t: t.opened >= "2022-01-01",
    "zone = z1": lambda t: t.zone == "Z1",
    "q <= 0.5": lambda t: t.q <= 0.5,
}
VALUES = {
    "[own]": lambda t: t.own,
    "[own] + [third party]": lambda t: t.own + t["third party"],
    "min([own], 2) * ([line] != Home)": lambda t: t.own.clip(upper=2) * (t.line != "Home"),
    "max([own], [third party], 1)": lambda t: t[["own", "third party"]].max(axis=1).clip(lower=1),
    "[line] = pet or [own] > 2": lambda t: ((t.line == "Pet") | (t.own > 2)).astype(int),
}
EXPOSURES = {
    "months": lambda t: t.months,
    "[months] / 12": lambda t: t.months / 12,
    "([months] / 100)^1.5 * [trend]": lambda t: (t.months / 100) ** 1.5 * t.trend,
    "[months] * (1 - 10% * [q]) * exp(-[lookup.own])": lambda t: t.months * (1 - t.q / 10) * np.exp(-t.own_y),
}


def pick(random, choices):
    text = random.choice(list(choices))
    return str(text), choices[text]


def condition(random, depth):
    if not depth:
        return pick(random, CONDITIONS)
    (left, first), (right, second) = condition(random, depth - 1), condition(random, random.integers(depth))
    return pick(
        random,
        {
            f"({left}) and ({right})": lambda t: first(t) & second(t),
            f"({left}) OR not ({right})": lambda t: first(t) | ~second(t),
        },
    )


def tables(random, rows=120):
    data = pd.DataFrame(
        {
            "segment": random.choice(list("ABCDE"), rows),
            "line": random.choice(LINES, rows),
            "year": random.integers(2020, 2024, rows),
            "age": random.integers(30, 36, rows),
            "opened": (np.datetime64("2020-06-01") + random.integers(0, 900, rows)).astype(str),
            "months": random.uniform(20, 300, rows).round(2),
            "own": random.poisson(2, rows),
            "third party": random.poisson(2, rows),
        }
    )
    rates = pd.MultiIndex.from_product([range(28, 37), LINES], names=["age", "line"]).to_frame(index=False)
    rates = rates.assign(q=random.uniform(0.1, 0.9, len(rates)), zone=random.choice(["Z1", "Z2"], len(rates)))
    zones = pd.DataFrame({"zone": ["Z2", "Z1"], "trend": random.uniform(1, 2, 2), "own": random.uniform(0, 1, 2)})
    return data, rates.sample(frac=1, random_state=random), zones


@pytest.mark.parametrize("seed", range(40))
def test_any_lookup_condition_and_formula(seed, tmp_path, request):
    random = np.random.default_rng(seed)
    data, rates, zones = tables(random)
    (where, keeps), (value, values), (exposure, exposures) = (
        condition(random, seed % 3),
        pick(random, VALUES),
        pick(random, EXPOSURES),
    )
    segment, base_rate = ["segment", "zone"][: 1 + seed % 2], "[q] * 2" if seed % 5 == 0 else ""
    whole = data.merge(rates, on=["age", "line"]).merge(zones, on="zone", suffixes=("", "_y"))
    by_hand = whole[segment].assign(claims=values(whole), exposure=exposures(whole), rate=2 * whole.q)[keeps(whole)]
    expected = run(by_hand, segment=segment, base_rate=base_rate and "rate")

    paths = [tmp_path / name for name in ("data.csv", "rates.csv", "zones.xlsx")]
    data.to_csv(paths[0], index=False)
    rates.assign(line=rates.line.str.upper(), age=rates.age.astype(float)).to_csv(paths[1], index=False)
    zones.to_excel(paths[2], index=False)
    if seed % 8 == 0:
        request.getfixturevalue("tiny_chunks")
    found = run(
        data if seed % 4 == 1 else paths[0],
        segment=segment,
        period="none",
        lookup=paths[1:],
        lookup_by="age, line, zone",
        where=where,
        value=value,
        exposure=exposure,
        base_rate=base_rate,
    )

    assert sums_of(found).keys() == sums_of(expected).keys()
    columns = [*segment, "rows", "exposure", "actual", "sum_exposure", "estimate"]
    pd.testing.assert_frame_equal(
        *(each.results[columns].sort_values(segment, ignore_index=True) for each in (found, expected)), rtol=1e-12
    )
    assert found.reconciliation.set_index("item")["rows"].get("filtered", 0) == len(data) - len(by_hand)


def test_a_standard_error_by_formula():
    studies = pd.DataFrame({"segment": list("AAB"), "value": [1.5, 2.5, -1], "low": [0.5, 2, -4], "high": [2.5, 3, 2]})
    job = {"family": "normal", "convention": "per_unit", "prior": "normal(mean=0, sd=2)"}
    found = run(studies, standard_error="([high] - [low]) / 3.92", **job)
    expected = run(studies.assign(se=(studies.high - studies.low) / 3.92), standard_error="se", **job)
    pd.testing.assert_frame_equal(found.results, expected.results)
