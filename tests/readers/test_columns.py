import decimal

import numpy as np
import pandas as pd
import pytest

from tests.tables import FRAME, SUMS, codes_of, csv_file, refusal_of, run, sums_of


def test_a_missing_column_lists_those_found_and_suggests_one():
    message = refusal_of(FRAME.rename(columns={"exposure": "exposrue"}))
    assert '"segment", "year", "exposrue" and "claims". Did you mean exposrue?' in message


def test_two_candidates_are_never_guessed_between():
    assert '"claims" (column D) and "events" (column E)' in refusal_of(FRAME.assign(events=1))
    assert sums_of(run(FRAME.assign(events=1), value="Claims")) == SUMS


def test_a_severity_never_takes_exposure_unasked():
    severity = FRAME.drop(columns="claims").assign(amount=100.0)
    assert "No column is named claims" in refusal_of(severity, family="exponential")


@pytest.mark.parametrize("header", ["Accident Year", "reportDate", "month"])
def test_a_doubtful_period_stops_only_a_run_in_which_periods_matter(header):
    frame = FRAME.assign(**{header: 1})
    assert sums_of(run(frame)) == SUMS
    assert header in refusal_of(frame, half_life=2)
    assert len(run(frame, half_life=2, period="year").results) == 3


def test_an_empty_column_is_no_period():
    job = {"prior": "fit", "dispersion": 1}
    pd.testing.assert_frame_equal(
        run(FRAME.assign(year=None), **job).results, run(FRAME.drop(columns="year"), **job).results
    )
    assert len(run(FRAME.assign(period=None), half_life=2).results) == 3


def test_a_word_inside_another_is_no_period():
    assert len(run(FRAME.assign(update=1, years=2), half_life=2).results) == 3


def test_keys_are_text(tmp_path):
    keys = ["NA", "None", "007", "7", "7.0", "nan", "=1+1", "TRUE"]
    path = csv_file(tmp_path, "segment,exposure,claims\n" + "".join(f"{key},1,0\n" for key in keys))
    assert run(path).results["segment"].tolist() == keys


def test_spellings_of_one_key():
    frame = pd.DataFrame({"segment": ["Malmö", "Malmo\u0308 ", "MALMÖ", 7, "7", 7.0], "exposure": 1, "claims": 1})
    result = run(frame)
    assert sums_of(result) == {"Malmö": (3, 3), "7": (3, 3)}
    assert '"MALMÖ" as "Malmö"' in result.issues["message"].item()
    assert list(sums_of(run(frame, match_case=True))) == ["Malmö", "MALMÖ", "7"]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.astype({"segment": "category", "claims": "Int16", "exposure": "float32"}),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("str"),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.set_index(["segment", "year"]),
        lambda frame: frame.assign(exposure=frame["exposure"].map(decimal.Decimal), tags=[[1]] * 6),
        lambda frame: frame.assign(year=pd.to_datetime(frame["year"].astype("str"), format="%Y", utc=True)),
        lambda frame: frame.assign(year=pd.PeriodIndex(frame["year"].astype("str"), freq="Y")),
    ],
)
def test_frames_and_parquet_of_any_type(tmp_path, change):
    frame = change(FRAME)
    before = frame.copy()
    frame.to_parquet(tmp_path / "data.parquet")
    for source in (frame, tmp_path / "data.parquet"):
        result = run(source, half_life=1)
        assert sums_of(result) == SUMS
        assert result.results["sum_statistic"].tolist() == [75, 15.5, 2]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@pytest.mark.parametrize("kind", [object, "str", "category"])
def test_a_missing_key_in_a_frame_is_not_dropped(missing, kind):
    frame = FRAME.assign(segment=pd.Series([*FRAME["segment"][:5], missing], dtype=kind))
    assert "data frame:6, column segment: segment is blank" in refusal_of(frame)


def test_a_wide_layout_equals_the_long_one(tmp_path):
    text = "segment,n 2024,n 2025,n 2026,w 2025,w 2024,w 2026\nA,4,2,,50,100,\nB,,1,3,10,,20\nTotal,4,3,3,60,100,20\n"
    result = run(csv_file(tmp_path, text), value="n *", exposure="w *", half_life=1)
    assert sums_of(result) == {"A": (150, 6), "B": (30, 4)}
    assert result.results["sum_exposure"].tolist() == [100 / 4 + 50 / 2, 10 / 2 + 20]
    assert not codes_of(result)
    assert "column w 2025" in refusal_of(csv_file(tmp_path, text.replace(",50,", ",,")), value="n *", exposure="w *")
    assert "no partner" in refusal_of(csv_file(tmp_path, text.replace("w 2026", "x")), value="n *", exposure="w *")


@pytest.mark.parametrize(
    ("early", "late"),
    [("FY 2023", "FY 2024"), ("AY_2023", "AY_2024"), ("P-01", "P-02"), ("-2", "-1"), ("Mar 31, 2024", "Apr 30, 2024")],
)
def test_wide_periods_run_forwards_and_a_total_column_is_no_period(early, late):
    figures = {
        f"claims {late}": 10,
        f"claims {early}": 0,
        "claims Total": 10,
        f"w {early}": 100,
        f"w {late}": 200,
        "w Total": 300,
    }
    result = run(pd.DataFrame([{"segment": "A", **figures}]), value="claims *", exposure="w *", half_life=1)
    assert result.results[["exposure", "sum_exposure", "sum_statistic"]].iloc[0].tolist() == [300, 250, 10]
    assert codes_of(result) == {"possible-total"}


@pytest.mark.parametrize(
    "names", [("1", "2", "lass"), (" 2020", " 2021", " 2020-2021"), (" 2020 Q1", " 2020 Q2", " 2020")]
)
def test_a_wide_pattern_does_not_take_a_column_of_another_kind(names):
    frame = pd.DataFrame([{"segment": "A"} | {f"c{name}": 1 for name in names}])
    assert f'"c{names[2]}" matches the pattern' in refusal_of(frame, value="c*", exposure=1)


@pytest.mark.parametrize("names", [(" (Jan)", " (Feb)", " (Total)"), (".1", ".2", ".total"), (" Jan", " Feb", " YTD")])
def test_a_total_column_is_known_however_it_is_set_off(names):
    frame = pd.DataFrame([{"segment": "A"} | {f"c{name}": 1 for name in names}])
    assert sums_of(run(frame, value="c*", exposure=1)) == {"A": (2, 2)}


def test_one_column_cannot_be_both_value_and_exposure(tmp_path):
    path = csv_file(tmp_path, "segment,exposure,claims\nA,10,1\n")
    assert 'The column "exposure" is already in use' in refusal_of(path, value="exposure")
