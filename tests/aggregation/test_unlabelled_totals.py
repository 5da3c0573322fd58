"""Totals that only arithmetic can find, and tables that must lose no row to it."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.core import limits
from bayesbatch.readers.formats import delimited
from tests.aggregation.simulated_tables import FIGURES, figures, hierarchy, margins, without_totals
from tests.tables import codes_of, csv_file, refusal_of, run, sums_of


def by_segment(frame):
    sums = frame.groupby("segment")[FIGURES].sum()
    return {key: (pytest.approx(exposure), claims) for key, exposure, claims in sums.itertuples()}


def total_of(frame, **labels):
    return pd.DataFrame([labels | frame[FIGURES].sum().to_dict()])


COUNTIES = pd.DataFrame({"segment": [f"County {each}" for each in range(120)], "state": np.arange(120) // 8}).assign(
    **figures(np.random.default_rng(0), 120, 5e4)
)
COUNTIES["exposure"] = COUNTIES["exposure"].round()
CENSUS = pd.concat(
    [
        part
        for at, rows in COUNTIES.groupby("state")
        for part in (total_of(rows, segment=f"State {at}", state=at), rows)
    ],
    ignore_index=True,
)
IS_STATE = CENSUS["segment"].str.startswith("State")


@pytest.mark.parametrize("simulate", [hierarchy, margins])
def test_random_totals_give_the_clean_result_or_a_named_stop(tmp_path, monkeypatch, simulate):
    stops = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        data, whole = simulate(random)
        monkeypatch.setattr(delimited, "CHUNK_BYTES", int(random.choice([300, 2000, 2**20])))
        try:
            result = run(csv_file(tmp_path, whole.to_csv(index=False)))
        except bayesbatch.InputError as error:
            stops += 1
            assert all(each in str(error) for each in ("data.csv:", "set where", "set totals to none")), seed
        else:
            assert sums_of(result) == by_segment(data), seed
    # Only subtotals that are shuffled among the data are beyond the two tests.
    assert stops <= (10 if simulate is hierarchy else 1)


def test_tables_with_no_totals_lose_no_row():
    stops = 0
    for seed in range(100):
        table = without_totals(np.random.default_rng(seed))
        try:
            assert run(table).results["rows"].sum() == len(table), seed
        except bayesbatch.InputError:
            stops += 1
    assert stops <= 1


def test_a_pivot_table_has_subtotals_above_and_its_grand_total_below():
    table = pd.concat([CENSUS, total_of(COUNTIES, segment="総計")]).drop(columns="state")
    assert sums_of(run(table)) == by_segment(COUNTIES)


def test_a_warning_names_what_was_left_out_and_totals_none_keeps_it():
    result = run(CENSUS)
    assert sums_of(result) == by_segment(COUNTIES)
    assert 'row 1 "State 0"' in result.issues.set_index("code").loc["possible-total", "message"]
    assert sums_of(run(CENSUS, totals="none")) == by_segment(CENSUS)


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"exposure": CENSUS["exposure"].round(-2), "claims": (CENSUS["claims"] / 5).round() * 5}, {}),
        ({"claims": (CENSUS["claims"] / CENSUS["exposure"] * 1e5).round(1)}, {"convention": "per_unit", "per": 1e5}),
        ({"claims": CENSUS["claims"].where(CENSUS["claims"] > 500, "<501")}, {"suppressed": 250}),
        ({"exposure": CENSUS["exposure"].mask(CENSUS.index.isin([0, 30]))}, {"bad_rows": "skip"}),
        ({}, {"exposure": 1}),
    ],
    ids=["rounded", "rates", "suppressed", "blank exposures", "no exposure"],
)
def test_totals_are_found_from_the_figures_that_there_are(changes, settings):
    tallies = run(CENSUS.assign(**changes), **settings).reconciliation.set_index("item")
    assert tallies.loc["total rows", "rows"] == 15


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (CENSUS.drop(20), "State 2"),
        (CENSUS.assign(claims=CENSUS["claims"] + 7 * IS_STATE), "State 0"),
        (pd.concat([total_of(COUNTIES, segment="Nation"), CENSUS.drop(20)]), "State 2"),
        (pd.concat([total_of(COUNTIES, segment="Nation"), CENSUS[IS_STATE], COUNTIES, COUNTIES[:1]]), "Nation"),
        (
            pd.concat(
                [COUNTIES[:50], total_of(COUNTIES.drop(COUNTIES["exposure"].idxmin()), segment="Nation"), COUNTIES[50:]]
            ),
            "Nation",
        ),
    ],
    ids=["a county is missing", "cases from no county", "under a nation", "levels in blocks", "a territory is listed"],
)
def test_totals_that_do_not_quite_add_up_stop_the_run(table, named):
    assert f'"{named}"' in refusal_of(table.drop(columns="state").reset_index(drop=True), bad_rows="skip")


def test_one_striking_match_among_other_rows_is_data_with_a_warning():
    table = pd.concat([COUNTIES[:3], total_of(COUNTIES[:3], segment="Riding"), COUNTIES[3:]], ignore_index=True)
    result = run(table.drop(columns="state"))
    assert (len(result.results), "possible-total" in codes_of(result)) == (121, True)


def test_a_margin_of_small_counts_is_found_within_its_segments():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"segment": np.arange(60).astype(str).repeat(2), "sex": ["F", "M"] * 60})
    data = data.assign(exposure=random.integers(2, 15, 120), claims=random.poisson(0.3, 120))
    both = data.groupby("segment", as_index=False)[FIGURES].sum().assign(sex="Persons")
    assert sums_of(run(pd.concat([data, both]).sample(frac=1, random_state=0))) == by_segment(data)


def test_blank_keys_with_unreadable_figures_are_bad_rows_and_not_totals():
    table = COUNTIES.drop(columns="state").astype({"claims": float})
    table.loc[60:, ["segment", "claims"]] = None
    table.loc[[3, 70], "exposure"] = np.nan
    assert "total rows" not in run(table, bad_rows="skip").reconciliation["item"].tolist()


def test_a_trial_with_a_double_control_arm_is_data():
    table = pd.DataFrame({"segment": ["Control", "Low", "High"] * 30, "exposure": [200, 100, 100] * 30})
    for seed in range(20):
        assert len(run(table.assign(claims=np.random.default_rng(seed).poisson(table["exposure"] / 10))).results) == 3


@pytest.mark.parametrize("kinds", [["Total"] * 120, ["Partial", "Partial", "Total"] * 40])
def test_total_in_an_unused_column_is_data_if_it_adds_nothing_up(kinds):
    assert sums_of(run(COUNTIES.assign(loss=kinds))) == by_segment(COUNTIES)


@pytest.mark.parametrize(
    ("rows", "cell"),
    [
        ("Bilirubin direct,x,50,2|Bilirubin total,x,50,2|Sodium,x,80,1", "data.csv:3, column segment"),
        ("A,x,510,20|A,y,620,31|B,x,730,12|B,Total,1830,63", "data.csv:5"),
        ("A,x,510,20|A,y,620,31|B,x,730,12|,Total,900,7", "data.csv:5, column class"),
    ],
)
def test_a_label_that_may_be_a_total_stops_the_run_with_both_remedies(tmp_path, rows, cell):
    message = refusal_of(csv_file(tmp_path, "segment,class,exposure,claims\n" + rows.replace("|", "\n")))
    assert message.startswith(cell)
    assert all(each in message for each in ("set where", "set totals to none"))


@pytest.mark.usefixtures("tiny_chunks")
class TestPastTheLimitOfHeldRows:
    @pytest.fixture(autouse=True)
    def low_limit(self, monkeypatch):
        monkeypatch.setattr(limits, "DESCRIBED_ROWS", 45)

    def run(self, folder, table, **settings):
        return run(csv_file(folder, table.to_csv(index=False)), **settings)

    @pytest.mark.parametrize("label", ["Total", "", "Nation"])
    def test_totals_in_the_keys(self, tmp_path, label):
        table = pd.concat([CENSUS, total_of(COUNTIES, segment=label)])
        assert sums_of(self.run(tmp_path, table)) == by_segment(COUNTIES)

    def test_labelled_subtotals_of_a_column_that_is_not_a_key(self, tmp_path):
        data = COUNTIES.assign(segment=["a", "b", "c"] * 40)
        subtotals = CENSUS[IS_STATE].assign(segment="a", note="Subtotal")
        table = pd.concat([data.assign(note="x"), subtotals]).sort_values("state", kind="stable")
        assert sums_of(self.run(tmp_path, table)) == by_segment(data)

    def test_a_margin_in_the_periods_leaves_no_period_behind(self, tmp_path):
        data = COUNTIES.assign(segment=COUNTIES["state"].astype(str), year=2010 + np.arange(120) % 8)
        table = pd.concat([data, data.groupby("segment", as_index=False)[FIGURES].sum().assign(year="Pooled")])
        found, clean = (self.run(tmp_path, each.drop(columns="state"), half_life=2).results for each in (table, data))
        assert found["estimate"].tolist() == pytest.approx(clean["estimate"].tolist())

    def test_totals_that_the_first_rows_show_in_other_columns_stop_the_run(self, tmp_path):
        with pytest.raises(bayesbatch.InputError, match=r"data\.csv:2: This row adds up other rows"):
            self.run(tmp_path, CENSUS, segment="state")

    def test_a_column_that_always_says_total(self, tmp_path):
        assert sums_of(self.run(tmp_path, COUNTIES.assign(sex="Total"))) == by_segment(COUNTIES)
