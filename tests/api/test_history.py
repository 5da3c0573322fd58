"""Rolling forward from the History sheet gives the figures of one run on all the data."""

import zlib

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.families import FAMILIES
from tests.api.test_recurring import NEW, OLD, assert_whole_history, cell, edited
from tests.tables import FRAME, codes_of, errors_of, run

COUNTS = {"family": "poisson", "value": "claims", "exposure": "exposure"}
AMOUNTS = {"family": "gamma(shape=2)", "value": "amount", "exposure": "claims"}
MEANS = {"family": "normal", "value": "size", "convention": "per_unit"}
SINGLES = {"value": "size", "exposure": "1"}
TYPED = "gamma(shape=2, rate=20)"
JOBS = {
    "the default": COUNTS,
    "no factors": COUNTS | {"factors": "none"},
    "typed": COUNTS | {"prior": TYPED, "threshold": 0.1, "full_credibility": 1082},
    "numerical": COUNTS | {"prior": "lognormal(mu=-2, sigma=1)"},
    "decay": COUNTS | {"half_life": 1.5, "next_exposure": "last"},
    "peer groups": COUNTS | {"prior_by": "region"},
    "base rate": COUNTS | {"base_rate": "tariff", "half_life": 2, "next_exposure": 100},
    "given dispersion": COUNTS | {"dispersion": 2},
    "buhlmann_straub": COUNTS | {"prior": "buhlmann_straub"},
    "hierarchical": MEANS | {"prior": "hierarchical"},
    "trend": MEANS | {"prior": "trend"},
    "normal": MEANS,
    "standard errors": MEANS | {"exposure": None, "standard_error": "tariff"},
    "binomial": {"family": "binomial", "value": "claims", "exposure": "trials"},
    "negative_binomial": {"family": "negative_binomial(size=3)", "value": "claims"},
    "geometric": {"family": "geometric", "value": "claims"},
    "gamma": AMOUNTS,
    "measured shape": AMOUNTS | {"family": "gamma"},
    "amounts at a base rate": AMOUNTS | {"base_rate": "tariff"},
    "trials at a base rate": {"family": "binomial", "value": "claims", "exposure": "trials", "base_rate": "tariff"},
    "means at a base rate": MEANS | {"base_rate": "tariff"},
    "cap": AMOUNTS | {"cap": 600},
    "per": COUNTS | {"per": 1000, "next_exposure": "last"},
    "attributes": COUNTS | {"keep": "name", "factors": "zone"},
    "exponential": AMOUNTS | {"family": "exponential", "prior": "gamma(shape=3, rate=2000)"},
    "lognormal": SINGLES | {"family": "lognormal(sigma=0.5)"},
    "pareto": SINGLES | {"family": "pareto(minimum=0.01)"},
    "uniform": SINGLES | {"family": "uniform", "prior": "pareto(shape=2, minimum=1)"},
    "kernel": {"family": "kernel", "value": "claims", "prior": "conjugate(eta=2, tau=5)"},
    "product": {"analysis": {"n": COUNTS, "size": AMOUNTS, "cost": {"family": "product(n, size)"}}},
    "undated counts": COUNTS | {"period": "none", "dispersion": 2},
    "undated buhlmann_straub": COUNTS | {"period": "none", "prior": "buhlmann_straub"},
    "undated amounts": AMOUNTS | {"period": "none"},
    "undated attributes": COUNTS | {"period": "none", "keep": "name"},
    "undated normal": MEANS | {"period": "none"},
}


def portfolio(random):
    """Overdispersed rows under inflation, in which segments come and go."""
    cells = pd.MultiIndex.from_product([["N", "S", "E"], ["a", "b", "c", "d", "e"], range(2017, 2025), range(3)])
    data = cells.to_frame(index=False, name=["region", "class", "year", "row"])
    risk = np.repeat(random.gamma(4, 1 / 4, 15), 24) * 1.2 ** (data["year"] - 2020)
    data["exposure"] = random.uniform(50, 400, len(data))
    data["tariff"] = random.uniform(0.05, 0.2, len(data))
    data["claims"] = random.poisson(data["exposure"] * data["tariff"] * risk * random.gamma(9, 1 / 9, len(data)))
    data["trials"] = data["claims"] + data["exposure"].round()
    data["amount"] = random.gamma(0.4 * data["claims"], 1000 * risk)
    data["size"] = risk * random.lognormal(1, 0.5, len(data))
    data["name"], data["zone"] = data["region"] + data["class"], np.where(data["class"] < "c", "near", "far")
    opens, closes = (np.repeat(random.choice(years, 15), 24) for years in ([2017, 2017, 2022], [2023, 2024, 2024]))
    return data[data["year"].between(opens, closes)].drop(columns="row").sample(frac=0.9, random_state=random)


def assert_same_figures(rolled, whole):
    for one, other in zip(rolled.analyses, whole.analyses, strict=True):
        keys, shared = list(other.settings.segment), other.table.columns.drop("first_row", errors="ignore")
        found, wanted = (each.table[shared].sort_values(keys, ignore_index=True) for each in (one, other))
        pd.testing.assert_frame_equal(found, wanted, rtol=2e-6, atol=1e-12)


@pytest.mark.parametrize("name", JOBS)
def test_a_portfolio_split_at_random_rolls_up_to_the_whole(tmp_path, name):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    data, job = portfolio(random), {"segment": "region, class", "convention": "total", "exposure": "exposure"}
    job |= JOBS[name]
    years = np.split(random.permutation(np.arange(2017, 2025)), [random.integers(4, 6), random.integers(6, 8)])
    first, second, third = (data[data["year"].isin(part)] for part in years)
    bayesbatch.run(first, tmp_path / "1.xlsx", **job)
    bayesbatch.run(second, tmp_path / "2.xlsx", previous=tmp_path / "1.xlsx")
    assert_same_figures(bayesbatch.run(third, previous=tmp_path / "2.xlsx"), bayesbatch.run(data, **job))


def test_every_estimator_and_family_is_rolled_above():
    assert set(ESTIMATORS) <= {job.get("prior", "fit") for job in JOBS.values()}
    assert set(FAMILIES) - {job.get("family", "").split("(")[0] for job in JOBS.values()} == {"custom"}


@pytest.mark.parametrize(
    "change", [{"half_life": 3}, {"half_life": "none", "prior": "buhlmann_straub"}, {"family": "gamma(shape=0.4)"}]
)
def test_the_model_may_change_between_runs(tmp_path, change):
    data, job = portfolio(np.random.default_rng(1)), AMOUNTS | {"segment": "class", "convention": "total"}
    bayesbatch.run(data[data["year"] < 2023], tmp_path / "1.xlsx", **job, half_life=1)
    rolled = bayesbatch.run(data[data["year"] >= 2023], previous=tmp_path / "1.xlsx", **change)
    assert_same_figures(rolled, bayesbatch.run(data, **job | {"half_life": 1} | change))


def test_history_is_the_data_by_segment_and_period_and_nothing_finer(tmp_path):
    data = portfolio(np.random.default_rng(2))
    run(data, tmp_path / "a.xlsx", segment="region", value="claims", exposure="exposure", half_life=1)
    stored = pd.read_excel(tmp_path / "a.xlsx", "History", engine="calamine", dtype={"period": int}).set_index(
        ["region", "period"]
    )
    sums = data.groupby(["region", "year"]).agg(
        rows=("year", "size"), exposure=("exposure", "sum"), actual=("claims", "sum")
    )
    pd.testing.assert_frame_equal(stored.sort_index(), sums, check_names=False, check_dtype=False)
    (analysis,) = run(data, segment="region", value="claims", exposure="exposure", standardise_by="class").analyses
    assert len(analysis.tables["History"]) == len(sums)
    assert "cannot be rolled forward, as standardise_by" in " ".join(analysis.notes)


def test_keys_may_have_the_names_of_history_s_columns(tmp_path):
    old, new = (each.rename(columns={"segment": "period"}) for each in (OLD, NEW))
    run(old, tmp_path / "a.xlsx", segment="period", period="year")
    assert bayesbatch.run(new, previous=tmp_path / "a.xlsx").results["actual"].tolist() == [105, 19, 2]


def test_history_is_left_out_when_it_is_long_and_summary_says_what_follows(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesbatch.api.recording._AUTOMATIC_ROWS", 5)
    (analysis,) = run(FRAME, tmp_path / "a.xlsx", prior="fit").analyses
    summary = " ".join(
        str(each.value) for row in openpyxl.load_workbook(tmp_path / "a.xlsx")["Summary"] for each in row
    )
    assert "History" not in analysis.tables
    assert "cannot be rolled forward" in summary
    assert "set history to yes" in summary
    for settings in ({"prior": "fit", "history": "yes"}, {}):
        assert "cannot be rolled" not in " ".join(run(FRAME, **settings).analyses[0].notes)
    monkeypatch.setattr("bayesbatch.core.limits.SHEET_ROWS", 5)
    assert "History would have 6 rows" in errors_of(run, FRAME, tmp_path / "b.xlsx", history="yes")


def test_a_restated_period_replaces_the_stored_one(tmp_path):
    provisional = NEW.assign(year="2025 (provisional)", claims=1)
    run(pd.concat([OLD.astype({"year": str}), provisional]), tmp_path / "a.xlsx")
    assert "set restate to yes" in errors_of(bayesbatch.run, NEW, previous=tmp_path / "a.xlsx")
    rolled = bayesbatch.run(NEW, tmp_path / "b.xlsx", previous=tmp_path / "a.xlsx", restate=True)
    assert_whole_history(rolled)
    assert rolled.analyses[0].tables["History"]["period"].tolist() == ["2024", "2025"] * 3
    assert "already in" in errors_of(bayesbatch.run, NEW, previous=tmp_path / "b.xlsx")
    assert_whole_history(bayesbatch.run(FRAME, previous=tmp_path / "b.xlsx", restate=True))


def test_restating_warns_of_the_segments_that_it_removes(tmp_path):
    run(FRAME, tmp_path / "a.xlsx")
    rolled = bayesbatch.run(NEW[:2], previous=tmp_path / "a.xlsx", restate=True)
    assert rolled.results["exposure"].tolist() == [2700.75, 710.75, 80.5]
    assert "1 segment that the new data lacks: Málaga" in rolled.issues["message"].item()


def test_restating_needs_periods_and_history(tmp_path):
    run(FRAME, tmp_path / "a.xlsx", history="no")
    assert "none can be restated" in errors_of(bayesbatch.run, NEW, previous=tmp_path / "a.xlsx", restate=True)
    run(OLD, tmp_path / "b.xlsx", period="none")
    assert "restate replaces periods" in errors_of(bayesbatch.run, NEW, previous=tmp_path / "b.xlsx", restate=True)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda sheet: setattr(cell(sheet, "actual", 2), "value", 61), "History: The sums in actual have been edited"),
        (lambda sheet: setattr(cell(sheet, "period", 2), "value", "2023"), "A key has been edited"),
        (lambda sheet: sheet.delete_cols(cell(sheet, "period", 1).column), "A key has been edited"),
        (lambda sheet: sheet.delete_rows(2), "Rows have been deleted"),
    ],
)
def test_an_edited_history_is_refused(tmp_path, change, expected):
    run(OLD, tmp_path / "a.xlsx")
    assert expected in errors_of(bayesbatch.run, NEW, previous=edited(tmp_path / "a.xlsx", change, "History"))


def test_without_history_the_sums_on_results_serve_where_they_are_enough(tmp_path):
    run(OLD, tmp_path / "a.xlsx", half_life=1, dispersion=2)
    edited(tmp_path / "a.xlsx", lambda sheet: sheet.parent.remove(sheet), "History")
    rolled = bayesbatch.run(NEW, previous=tmp_path / "a.xlsx")
    assert_same_figures(rolled, run(FRAME, half_life=1, dispersion=2))
    assert "History" not in rolled.analyses[0].tables


def test_without_history_a_lost_dispersion_is_not_passed_over(tmp_path):
    data, job = portfolio(np.random.default_rng(3)), {"segment": "class", "value": "claims", "exposure": "exposure"}
    assert "overdispersed" in codes_of(run(data[data["year"] < 2024], tmp_path / "a.xlsx", **job, history="no"))
    rolled = bayesbatch.run(data[data["year"] == 2024], previous=tmp_path / "a.xlsx")
    assert "intervals are too narrow" in rolled.issues.set_index("code")["message"]["overdispersed"]
    assert "could not be measured" in " ".join(rolled.analyses[0].notes)


def test_without_history_sums_that_were_adjusted_for_their_periods_are_refused(tmp_path):
    data, job = portfolio(np.random.default_rng(3)), COUNTS | {"segment": "class", "prior": "fit", "dispersion": 2}
    (analysis,) = run(data[data["year"] < 2024], tmp_path / "a.xlsx", **job, history="no").analyses
    assert "levels of its periods" in " ".join(analysis.notes)
    assert "levels of its periods" in errors_of(
        bayesbatch.run, data[data["year"] == 2024], previous=tmp_path / "a.xlsx"
    )


def test_a_new_column_that_chooses_priors_is_needed_for_every_segment(tmp_path):
    run(OLD, tmp_path / "a.xlsx")
    new, job = NEW.assign(zone=["a", "a", "b"]), {"previous": tmp_path / "a.xlsx", "prior": "fit", "factors": "zone"}
    assert "gives the zone of Málaga" in errors_of(bayesbatch.run, new[:2], **job)


def test_other_columns_are_refused_while_the_earlier_ones_are_there(tmp_path):
    run(OLD, tmp_path / "a.xlsx")
    message = errors_of(
        bayesbatch.run, NEW.assign(deaths=1, hours=9), previous=tmp_path / "a.xlsx", value="deaths", exposure="hours"
    )
    assert all(f'added up "{name}"' in message for name in ("claims", "exposure"))
    assert 'added up "claims"' in errors_of(bayesbatch.run, NEW, previous=tmp_path / "a.xlsx", value="[claims] * 2")
    assert_whole_history(bayesbatch.run(NEW.rename(columns={"claims": "n"}), previous=tmp_path / "a.xlsx", value="n"))


def test_the_new_data_is_set_against_the_earlier_estimate(tmp_path):
    run(OLD[:2], tmp_path / "a.xlsx")
    table = bayesbatch.run(NEW[1:], previous=tmp_path / "a.xlsx").results
    assert table["new_actual"].tolist() == [0, 12, 2]
    assert table["new_expected"].tolist() == pytest.approx([0, 410.75 * 9 / 320, np.nan], nan_ok=True)
    assert "new_actual" not in run(FRAME, compare_with=tmp_path / "a.xlsx").results


@pytest.mark.parametrize(("family", "combined"), [("poisson", np.multiply), ("normal(variance=1)", np.add)])
def test_the_new_data_is_expected_at_its_own_base_rate(tmp_path, family, combined):
    job = {"family": family, "prior": "jeffreys", "base_rate": "rate", "value": "claims"}
    before = run(OLD.assign(rate=0.02), tmp_path / "a.xlsx", **job).results
    table = bayesbatch.run(NEW.assign(rate=0.05), previous=tmp_path / "a.xlsx").results
    assert table["new_expected"].to_numpy() == pytest.approx(
        combined(before["estimate"].to_numpy(), 0.05) * NEW["exposure"].to_numpy()
    )


@pytest.mark.parametrize(
    ("where", "warns"),
    [("Region=N AND year = 2024", False), ("region = S and year = 2024", True), ("year = 2024", True)],
)
def test_other_rows_than_the_earlier_results_get_a_warning(tmp_path, where, warns):
    data, job = portfolio(np.random.default_rng(1)), COUNTS | {"segment": "class", "convention": "total"}
    bayesbatch.run(data, tmp_path / "old.xlsx", **job, where="year < 2024 and region = N")
    result = bayesbatch.run(data, previous=tmp_path / "old.xlsx", where=where, per=1)
    assert ("cannot-roll-forward" in set(result.issues["code"])) == warns


@pytest.mark.parametrize(
    "change",
    [
        {"prior_by": "zone"},
        {"prior_by": "zone", "keep": "zone"},
        {"factors": "zone", "keep": "zone"},
        {"prior_table": pd.DataFrame({"zone": ["near", ""], "shape": [2, 3], "rate": 20})},
    ],
)
def test_a_silent_segment_cannot_get_its_prior_by_a_column_that_was_not_stored(tmp_path, change):
    data, job = portfolio(np.random.default_rng(1)), COUNTS | {"segment": "class", "convention": "total"}
    bayesbatch.run(data[data["year"] < 2024], old := tmp_path / "old.xlsx", **job)
    new = data[(data["year"] == 2024) & (data["class"] != "a")]
    assert "gives the zone of a" in errors_of(bayesbatch.run, new, previous=old, **change)
    assert bayesbatch.run(new, previous=old, keep="zone").results.set_index("class")["zone"]["a"] == ""


def test_an_earlier_rate_is_not_turned_into_a_mean_by_a_later_shape(tmp_path):
    data = portfolio(np.random.default_rng(1))
    job = AMOUNTS | {"family": "gamma", "quantity": "rate", "segment": "class", "convention": "total"}
    bayesbatch.run(data[data["year"] < 2024], old := tmp_path / "old.xlsx", **job)
    results = bayesbatch.run(data[data["year"] == 2024], previous=old).results
    assert [name for name in results if name.startswith("new_")] == ["new_actual"]
