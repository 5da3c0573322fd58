"""Makes the simulated samples in this folder: `python sample_data/simulate.py`. The seeds are fixed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbatch.api.catalogue import plan_template
from bayesbatch.writers.templates.plan import Plan
from bayesbatch.writers.templates.sheets import write_plan

NOTICE = "This is a sample, and runs as it stands. Its data is simulated, and describes nothing real."

# Each level's share of the exposure, then its relative claim frequency and relative claim size.
REGIONS = {
    "Capital": (0.22, 1.35, 1.20),
    "North": (0.17, 1.05, 0.95),
    "Midlands": (0.24, 1.00, 1.00),
    "Coast": (0.18, 0.90, 0.95),
    "Lakes": (0.12, 0.85, 1.05),
    "Highlands": (0.07, 0.70, 1.10),
}
VEHICLES = {
    "City car": (0.27, 0.90, 0.75),
    "Family car": (0.40, 0.95, 0.95),
    "SUV": (0.20, 1.00, 1.20),
    "Van": (0.09, 1.20, 1.10),
    "Sports car": (0.04, 1.35, 1.80),
}
AGES = {
    "17 to 24": (0.07, 1.75, 1.25),
    "25 to 39": (0.30, 1.05, 1.00),
    "40 to 64": (0.46, 0.85, 0.95),
    "65 and over": (0.17, 0.95, 0.90),
}
YEARS = (2021, 2022, 2023, 2024, 2025)
CLAIM_SHAPE = 0.8


def motor(seed: int, policy_years: float, **factors: dict[str, tuple[float, float, float]]) -> pd.DataFrame:
    """Rating cells by year. True values follow the factors, but each cell also has a level of its own."""
    random = np.random.default_rng(seed)
    cells = pd.MultiIndex.from_product(factors.values(), names=list(factors)).to_frame(index=False)
    share, frequency, size = np.prod([cells[name].map(levels).tolist() for name, levels in factors.items()], axis=0).T
    frequency = 0.07 * frequency * random.gamma(60, 1 / 60, len(cells))
    size = 3_200 * size * random.gamma(120, 1 / 120, len(cells))
    rows = cells.merge(pd.DataFrame({"year": YEARS}), how="cross")
    share, frequency, size = (each.repeat(len(YEARS)) for each in (share, frequency, size))
    growth = 1.04 ** (rows["year"] - YEARS[-1])
    rows["exposure"] = (policy_years * share * growth * random.lognormal(0, 0.08, len(rows))).round(1)
    rows["claims"] = random.poisson(frequency * rows["exposure"])
    rows["amount"] = random.gamma(CLAIM_SHAPE * rows["claims"], size / CLAIM_SHAPE).round(2)
    return rows


def pumps() -> pd.DataFrame:
    """Failures and running hours of twelve pumps. Standby pumps run little, and so say little."""
    random = np.random.default_rng(11)
    units = pd.DataFrame(
        {"site": np.repeat(["Riverside", "Hilltop", "Harbour"], 4), "pump": [f"P-{n:02}" for n in range(1, 13)]}
    )
    duty = np.tile([7_900, 7_400, 3_800, 450], 3).repeat(4)
    rate = random.lognormal(np.log(1e-4), np.log(3) / 1.645, len(units)).repeat(4)
    rows = units.merge(pd.DataFrame({"year": YEARS[1:]}), how="cross")
    rows["hours"] = (duty * random.uniform(0.85, 1.08, len(rows))).round().astype(int)
    rows["failures"] = random.poisson(rate * rows["hours"])
    return rows


def hospitals() -> pd.DataFrame:
    """Readmissions by quarter, age and kind of admission at forty hospitals, whose sizes and patients differ."""
    random = np.random.default_rng(5)
    names = [f"Hospital {number:02}" for number in range(1, 41)]
    quarters = [f"{year}Q{quarter}" for year in YEARS[-2:] for quarter in range(1, 5)]
    ages, admissions = {"18 to 64": 0.6, "65 to 79": 1.1, "80 and over": 1.8}, {"planned": 0.6, "emergency": 1.5}
    index = pd.MultiIndex.from_product([names, quarters, ages, admissions])
    rows = index.to_frame(index=False, name=["hospital", "quarter", "age", "admission"])
    hospital, _, age, admission = index.codes
    size, own_odds = random.lognormal(np.log(170), 1.0, len(names)), random.lognormal(0, 0.15, len(names))
    by_age, by_admission = (random.dirichlet([4] * len(each), len(names)) for each in (ages, admissions))
    odds = 0.125 * own_odds[hospital] * rows["age"].map(ages) * rows["admission"].map(admissions)
    rows["discharges"] = random.poisson(size[hospital] * by_age[hospital, age] * by_admission[hospital, admission])
    rows["readmissions"] = random.binomial(rows["discharges"], odds / (1 + odds))
    return rows


def bearings() -> pd.DataFrame:
    """Lifetimes of three designs of bearing, which wear out as a Weibull of shape 2. Many are still running."""
    random = np.random.default_rng(3)
    designs = {"Standard": (60, 20_000), "Sealed": (25, 30_000), "Ceramic": (12, 45_000)}
    count, scale = np.array(list(designs.values())).T
    life = scale.repeat(count) * random.weibull(2, count.sum())
    # The later designs have had less time in service.
    in_service = np.repeat([32_000, 24_000, 12_000], count) * random.uniform(0.2, 1, count.sum())
    return pd.DataFrame(
        {
            "design": np.repeat(list(designs), count),
            "bearing": [f"B-{number:03}" for number in range(1, count.sum() + 1)],
            "hours": np.minimum(life, in_service).round().astype(int),
            "status": np.where(life < in_service, "failed", "running"),
        }
    )


def schemes() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Premium and reported losses of fourteen schemes by accident year, and the factors for each line and year."""
    random = np.random.default_rng(2)
    reported = {"Liability": (0.97, 0.92, 0.80, 0.60, 0.30), "Property": (1, 1, 1, 0.98, 0.85)}
    factors = pd.MultiIndex.from_product([reported, YEARS], names=["line", "year"]).to_frame(index=False)
    age = YEARS[-1] + 1 - factors["year"]
    factors["reported"] = np.concatenate(list(reported.values()))
    factors["inflation"] = (np.where(factors["line"] == "Liability", 1.07, 1.05) ** age).round(3)
    factors["rate_change"] = (1.03**age).round(3)

    names = pd.DataFrame({"scheme": [f"Scheme {letter}" for letter in "ABCDEFGHIJKLMN"]})
    rows = names.merge(factors, how="cross")
    size = random.lognormal(np.log(500_000), 0.9, 2 * len(names)).repeat(len(YEARS))
    loss_ratio = random.gamma(40, 0.68 / 40, 2 * len(names)).repeat(len(YEARS))
    rows["premium"] = (size * 1.05 ** (rows["year"] - YEARS[-1]) * random.lognormal(0, 0.1, len(rows))).round(-2)
    # The last two schemes began lately, so all their years are immature.
    is_written = (rows["scheme"] < "Scheme M") | (rows["year"] >= YEARS[-2])
    claim = 12_000
    expected = rows["premium"] * rows["rate_change"] * rows["reported"] * loss_ratio
    rows["losses"] = (random.gamma(random.poisson(expected / claim), claim) / rows["inflation"]).round()
    rows = rows.loc[is_written, ["scheme", "line", "year", "premium", "losses"]]
    return rows.astype({"premium": int, "losses": int}), factors


def pensioners() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Years lived and deaths in ten pension plans, and a table of mortality in 2020 that follows Makeham's law."""
    random = np.random.default_rng(7)
    table = pd.MultiIndex.from_product([["F", "M"], range(50, 101)], names=["sex", "age"]).to_frame(index=False)
    force = 0.0005 + np.where(table["sex"] == "M", 1.1e-5, 0.7e-5) * np.exp(0.107 * table["age"])
    table["q"] = (1 - np.exp(-force)).round(5)

    plans = pd.DataFrame({"plan": [f"Plan {number:02}" for number in range(1, 11)]})
    plans["size"], plans["ratio"] = random.lognormal(np.log(25), 1.3, 10), random.gamma(50, 1 / 50, 10)
    plans["usual_age"] = random.uniform(64, 78, 10)
    rows = plans.merge(pd.DataFrame({"year": YEARS[-3:]}), how="cross").merge(table, how="cross")
    rows["years_lived"] = random.gamma(20, rows["size"] * np.exp(-(((rows["age"] - rows["usual_age"]) / 12) ** 2)) / 20)
    rows["years_lived"] = rows["years_lived"].round(1)
    # Those who retire before 60 mostly do so in ill health.
    ratio = rows["ratio"] * np.where(rows["age"] < 60, 4, 1) * 0.985 ** (rows["year"] - 2020)
    rows["deaths"] = random.poisson(ratio * -np.log1p(-rows["q"]) * rows["years_lived"])
    return rows.loc[rows["years_lived"] >= 1, ["plan", "year", "sex", "age", "years_lived", "deaths"]], table


def workbooks() -> dict[str, Plan]:
    """Each sample workbook is a template, filled in."""
    cells = motor(6, 16_000, region=REGIONS, vehicle=VEHICLES, driver_age=AGES).drop(columns="amount")
    portfolio = plan_template("poisson", data=cells).setting(
        "value", convention="total", segment="region, vehicle, driver_age", prior="fit"
    )
    premium = (
        plan_template("pure_premium", data=motor(8, 24_000, region=REGIONS, vehicle=VEHICLES))
        .setting("all", segment="region, vehicle")
        .setting("frequency", convention="total")
        .setting("severity", family=f"gamma(shape={CLAIM_SHAPE})", convention="total")
    )
    totals = pd.DataFrame({"segment": ["A", "A", "B"], "exposure": [100.0, 300.0, 50.0], "claims": [8.0, 12.0, 5.0]})
    worked = {"total": totals, "per_unit": totals.assign(claims=totals["claims"] / totals["exposure"])}
    plans = {"portfolio.xlsx": portfolio, "pure_premium.xlsx": premium} | {
        f"convention_{convention}.xlsx": plan_template("poisson", data=data).setting(
            "value", convention=convention, prior="gamma(shape=6, rate=100)"
        )
        for convention, data in worked.items()
    }
    return {name: replace(plan, notice=NOTICE) for name, plan in plans.items()}


def write_samples(folder: Path) -> None:
    for name, plan in workbooks().items():
        write_plan(plan, folder / name)
    tables = {"equipment.csv": pumps(), "bearings.csv": bearings(), "hospitals.csv": hospitals()}
    tables["loss_ratios.csv"], tables["loss_factors.csv"] = schemes()
    tables["mortality.csv"], tables["mortality_table.csv"] = pensioners()
    for name, table in tables.items():
        table.to_csv(folder / name, index=False, lineterminator="\n")


if __name__ == "__main__":
    write_samples(Path(__file__).parent)
