"""Tables as they are published: columns by letter, everyday headers, aligned text, and periods without a header."""

import pandas as pd
import pytest

from bayesbatch.readers.period_column import period_in_name, periods_in_names
from tests.tables import FRAME, HEADER, ROWS, SUMS, as_text, codes_of, csv_file, refusal_of, run, sums_of, workbook

DECAYED = {"half_life": 1, "dispersion": 1}
BY_YEAR = {year: rows.drop(columns="year") for year, rows in FRAME.groupby("year")}


def rows_of(frame):
    return [list(frame), *frame.to_numpy().tolist()]


def assert_decays_as_by_year(source, **settings):
    expected = run(FRAME, **DECAYED).results["estimate"]
    assert run(source, **DECAYED, **settings).results["estimate"].tolist() == pytest.approx(expected.tolist())
    assert run(FRAME, dispersion=1).results["estimate"].tolist() != pytest.approx(expected.tolist())


def test_a_repeated_header_offers_letters_and_they_work(tmp_path):
    rows = [["Waiting list"], ["", "", "Cars", "Vans"], ["segment", "year", "n", "n"], *ROWS]
    book = workbook(tmp_path, {"Data": rows})
    assert '"n" (column C) and "n" (column D)' in refusal_of(book, value="n", exposure="column C")
    assert sums_of(run(book, value="column D", exposure="Column c")) == SUMS
    assert sums_of(run(book, segment="column A", value="column D", exposure="column C")) == SUMS


def test_a_letter_reaches_a_column_with_no_header(tmp_path):
    path = csv_file(tmp_path, as_text([["", "year", "exposure", ""], *ROWS]))
    assert sums_of(run(path, segment="column A", value="column D")) == SUMS
    assert "No column is named column E" in refusal_of(path, segment="column A", value="column E")


def test_a_real_header_wins_over_a_letter():
    assert sums_of(run(FRAME.rename(columns={"claims": "column C"}), value="column C")) == SUMS


def test_letters_never_take_the_first_row_of_data_for_a_header(tmp_path):
    letters = {"segment": "column A", "value": "column D", "exposure": "column C"}
    assert "data.csv:1: This row has figures" in refusal_of(csv_file(tmp_path, as_text(ROWS)), **letters)


def test_everyday_headers_count_only_when_one_fits_and_no_usual_one_does():
    frame = FRAME.rename(columns={"exposure": "Population", "claims": "Deaths"})
    assert sums_of(run(frame)) == SUMS
    assert sums_of(run(FRAME.assign(deaths=1, hours=9))) == SUMS
    assert '"Deaths" (column D) and "cases" (column E)' in refusal_of(frame.assign(cases=1))


def test_a_sheet_with_the_usual_headers_wins_over_one_with_everyday_ones(tmp_path):
    other = [["segment", "population", "deaths"], ["Coast", 10, 1]]
    assert sums_of(run(workbook(tmp_path, {"Other": other, "Claims": [HEADER, *ROWS]}))) == SUMS


def test_one_exposure_serves_every_period_of_a_wide_layout():
    wide = pd.DataFrame({"segment": ["A"], "exposure": [150], "claims 2023": [7], "claims 2024": [9]})
    assert sums_of(run(wide, value="claims *", exposure="exposure")) == {"A": (300, 16)}
    assert "every single period" in refusal_of(wide, value="claims *")


SPACED = FRAME.replace({"Coast": "North Coast"}).assign(note=["", "new rates", "", "", "x", ""])


@pytest.mark.parametrize(
    "text",
    [
        SPACED.to_string(index=False),
        SPACED[["segment", "note", "exposure", "claims"]].to_string(index=False),
        "Motor claims, simulated\n\n" + SPACED.drop(columns="note").to_string(index=False, col_space=14),
        SPACED.drop(columns="note").to_csv(sep=" ", index=False),
        "segment       policy year  exposure  claims\n-----------  -----  ---  ---\n"
        + "".join(f"{key:14}{year:<13}{w:<10}{n}\n" for key, year, w, n, _ in SPACED.to_numpy()),
    ],
)
@pytest.mark.parametrize("chunks", ["whole", "tiny"])
def test_columns_lined_up_with_spaces(tmp_path, text, chunks, request):
    if chunks == "tiny":
        request.getfixturevalue("tiny_chunks")
    expected = {key.replace("Coast", "North Coast"): sums for key, sums in SUMS.items()}
    assert sums_of(run(csv_file(tmp_path, text, "data.txt"))) == expected


def test_a_heading_may_have_a_space_in_it(tmp_path):
    text = FRAME.rename(columns={"year": "policy year"}).to_string(index=False)
    assert_decays_as_by_year(csv_file(tmp_path, f"{text}\n\nSource: simulated in 2025\n"), period="policy year")
    assert_decays_as_by_year(csv_file(tmp_path, FRAME.to_string()))


def test_a_line_that_is_not_lined_up_is_never_guessed_at(tmp_path):
    text = "segment exposure claims\nA 100 5\nB 1 250 7\nC 90 2\n"
    assert "data.txt:3: The row has 4 fields" in refusal_of(csv_file(tmp_path, text, "data.txt"))


@pytest.mark.parametrize("sheet", ["FY*", "FY2024, FY2025", ["fy2024", "fy2025"], "FY202?, FY2025"])
def test_a_sheet_for_each_year(tmp_path, sheet):
    sheets = {f"FY{year}": rows_of(frame) for year, frame in BY_YEAR.items()}
    assert_decays_as_by_year(workbook(tmp_path, sheets | {"Summary": rows_of(FRAME)}), sheet=sheet)


def test_a_sheet_in_a_list_must_exist(tmp_path):
    book = workbook(tmp_path, {"2024": rows_of(BY_YEAR[2024]), "A, B": rows_of(FRAME)})
    assert 'has no sheet "2025"' in refusal_of(book, sheet="2024, 2025")
    assert sums_of(run(book, sheet="A, B")) == SUMS


def test_the_period_in_the_names_of_files(tmp_path):
    def files(name):
        return [csv_file(tmp_path, rows.to_csv(index=False), name(year)) for year, rows in BY_YEAR.items()]

    assert_decays_as_by_year(files("claims_{}.csv".format))
    numbered = files(lambda year: f"week {year - 2020}.csv")
    assert "no period column" in refusal_of(numbered, **DECAYED)
    assert_decays_as_by_year(numbered, period="file")
    assert "No column is named sheet" in refusal_of(numbered, period="sheet")


def test_a_period_column_wins_over_the_names_of_files(tmp_path):
    names = {2024: "sent 2031.csv", 2025: "sent 2030.csv"}
    assert_decays_as_by_year(
        [csv_file(tmp_path, FRAME[FRAME["year"] == y].to_csv(index=False), names[y]) for y in names]
    )


@pytest.mark.parametrize(
    ("names", "periods"),
    [
        (("claims_2024_01", "claims_2024_02"), ["2024-01", "2024-02"]),
        (("Q4 2023 final", "Q1 2024 final"), ["Q4 2023", "Q1 2024"]),
        (("Mar 24", "Apr 24"), ["Mar 24", "Apr 24"]),
        (("as at 2025 for 2023", "as at 2025 for 2024"), ["2023", "2024"]),
        (("north 2023", "south 2024"), []),
        (("part-0001", "part-0002"), []),
        (("batch 40001", "batch 40002"), []),
        (("Sheet1", "Sheet2"), []),
        (("claims 2024",), []),
    ],
)
def test_names_that_differ_by_a_period(names, periods):
    assert list(periods_in_names(names).values()) == periods
    assert period_in_name("claims_2024_01") == "2024-01"


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_years_under_any_name_are_the_period_if_they_tell_rows_apart(tmp_path, form):
    source = FRAME.rename(columns={"year": "AY"}).assign(built=[1990, 1990, 2001, 2001, 1975, 1975])
    if form != "frame":
        getattr(source, f"to_{form}")(tmp_path / f"data.{form}", index=False)
        source = tmp_path / f"data.{form}"
    assert_decays_as_by_year(source)
    assert '"AY" holds years or dates' in run(source).issues["message"].item()
    assert not codes_of(run(source, period="AY")) | codes_of(run(source, period="none"))


@pytest.mark.parametrize(
    "cells", [[2024, 2025, 2024, 2024, 2024, 2025], [1, 2, 1, 2, 1, 2], [f"2024-03-1{day}" for day in range(6)]]
)
def test_other_columns_are_not_taken_for_the_period(cells):
    assert "no period column" in refusal_of(FRAME.drop(columns="year").assign(AY=cells), **DECAYED)


@pytest.mark.parametrize(
    "extra",
    [
        {"Year Code": FRAME["year"]},
        {"Year Code": FRAME["year"] - 2000},
        {"calendar year": FRAME["year"]},
        {"Ten-Year Age Groups": "15-24"},
        {"five-year band": "85+ years"},
    ],
)
def test_twins_and_age_bands_raise_no_question(extra):
    assert_decays_as_by_year(FRAME.assign(**extra))


def test_twins_must_agree_to_the_last_row():
    frame = pd.concat([FRAME] * 10, ignore_index=True).assign(**{"report year": lambda rows: rows["year"]})
    frame.loc[59, "report year"] = 2026
    assert '"year" or "report year" could be the period' in refusal_of(frame, **DECAYED)


@pytest.mark.parametrize("keep", [None, "terrain"])
@pytest.mark.parametrize(
    "priors",
    [
        {"terrain": ["flat", "steep"], "shape": [1, 3], "rate": 10},
        {"segment": ["", "", "Coast"], "terrain": ["flat", "steep", ""], "shape": [1, 3, 1], "rate": 10},
    ],
)
def test_a_table_of_priors_may_be_matched_on_a_column_that_describes_segments(priors, keep):
    frame = FRAME.assign(terrain=["", "", "steep", "steep", "flat", "flat"])
    frame = frame if "segment" in priors else frame.replace({"": "flat"})
    job = {"prior": None, "prior_table": pd.DataFrame(priors), "keep": keep}
    assert run(frame, **job).results["prior_estimate"].tolist() == pytest.approx([0.1, 0.3, 0.1])
    assert "No column is named terrain" in refusal_of(FRAME, **job)


@pytest.mark.parametrize("label", ["", "All years", "Total"])
def test_subtotals_do_not_hide_a_column_of_years(label):
    frame = FRAME.rename(columns={"year": "AY"}).astype({"AY": "str"})
    subtotals = frame.groupby("segment", as_index=False).sum().assign(AY=label)
    assert_decays_as_by_year(pd.concat([frame, subtotals]).sort_values("segment", kind="stable"))


def test_the_blank_keys_of_a_pivot_table_do_not_hide_it_either():
    pivot = FRAME.rename(columns={"year": "AY"}).assign(segment=["Coast", "", "Hills", "", "Málaga", ""])
    assert_decays_as_by_year(pivot, fill_down=True)
