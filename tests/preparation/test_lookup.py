"""Lookups: how they match, what they refuse, and that a result remembers them."""

import pandas as pd
import pytest

import bayesbatch
from tests.tables import JOB, csv_file, errors_of, refusal_of, run, sums_of, workbook

DATA = "segment,year,exposure,claims\nA,2023,100,4\nA,2024,200,6\nB,2024,50,1\n"
YEARS = [["year", "earned"], [2022, "n/a"], [2023, 1], [2024, 0.5]]
EARNED = {"exposure": "[exposure] * [earned]"}
SUMS = {"A": (200, 10), "B": (25, 1)}


def years(folder, text="year,earned\n2023,1\n2024,0.5\n"):
    return csv_file(folder, text, "years.csv")


def test_a_lookup_may_be_a_sheet_a_file_or_a_frame(tmp_path):
    rows = [line.split(",") for line in DATA.splitlines()]
    book = workbook(tmp_path, {"Factors": [["By year"], [], *YEARS, [], ["Source: pricing"]], "Claims": rows})
    assert sums_of(run(book, lookup="factors", **EARNED)) == SUMS
    european = years(tmp_path, "Year;Earned\n2023;1\n2024;0,5\n")
    for lookup in (european, pd.DataFrame(YEARS[1:], columns=YEARS[0])):
        assert sums_of(run(csv_file(tmp_path, DATA), lookup=lookup, **EARNED)) == SUMS


def test_each_combined_workbook_uses_its_own_sheet(tmp_path):
    paths = []
    for segment, earned in (("A", 0.25), ("B", 0.5)):
        (folder := tmp_path / segment).mkdir()
        data = [["segment", "year", "exposure", "claims"], [segment, 2024, 100, 1]]
        paths.append(workbook(folder, {"Data": data, "Years": [["year", "earned"], [2024, earned]]}))
    assert sums_of(run(paths, lookup="Years", **EARNED)) == {"A": (25, 1), "B": (50, 1)}


def test_a_lookup_may_supply_the_key_the_period_or_the_exposure(tmp_path):
    data = csv_file(tmp_path, "policy,claims\nP1,1\nP2,2\nP3,4\n")
    policies = years(tmp_path, "policy,segment,year,exposure\nP3,B,2024,30\nP1,A,2023,10\nP2,A,2024,20\n")
    assert sums_of(run(data, lookup=policies)) == {"A": (30, 3), "B": (30, 4)}
    assert run(data, lookup=policies, period="year", half_life=1).results["sum_exposure"].tolist() == [25, 30]


def test_exposure_that_no_row_looks_up_is_a_warning(tmp_path):
    lookup = years(tmp_path, "segment,exposure\nA,10\nB,20\nC,30\nTotal,60\n")
    files = [csv_file(tmp_path, f"segment,claims\n{key},2\n", f"{key}.csv") for key in "ABC"]
    (issue,) = run(files[:2], lookup=lookup).issues.itertuples()
    assert issue.where == "years.csv:4"
    assert "no match for 1 row" in issue.message
    assert run(files, lookup=lookup).issues.empty


def test_a_key_that_the_lookup_lacks_is_named_once_and_skipping_is_not_offered(tmp_path):
    data, lookup = csv_file(tmp_path, DATA), years(tmp_path, "year,earned\n2024,0.5\n")
    for settings in (EARNED, {}, {"where": "earned < 1"}):
        (said,) = refusal_of(data, lookup=lookup, **settings).splitlines()
        assert said.startswith('data.csv:2, column year: years.csv has no row for year "2023".')
        assert "bad_rows" not in said
    for settings in ({"where": "year > 2023"}, {"bad_rows": "skip"}):
        assert sums_of(run(data, lookup=lookup, **EARNED, **settings)) == {"A": (100, 6), "B": (25, 1)}


def test_keys_match_only_in_combination(tmp_path):
    lookup = years(tmp_path, "segment,year,earned\nA,2023,1\nA,2024,1\nB,2023,1\n")
    assert 'data.csv:4: years.csv has no row for segment "B" and year "2024"' in refusal_of(
        csv_file(tmp_path, DATA), lookup=lookup
    )
    for lacking in ("C,2023", "B,2025", "C,2025"):
        assert "has no row" in refusal_of(
            csv_file(tmp_path, f"segment,year,exposure,claims\n{lacking},1,1\n"), lookup=lookup
        )


def test_a_total_needs_no_match(tmp_path):
    assert sums_of(run(csv_file(tmp_path, DATA + "Total,,350,11\n"), lookup=years(tmp_path), **EARNED)) == SUMS


@pytest.mark.parametrize(
    ("text", "settings", "said"),
    [
        ("year,earned\n2023,1\n2024,1\n2023.0,1\n", {}, 'years.csv:4: year "2023.0" is also in row 2'),
        ("yr,earned\n2023,1\n", {}, "years.csv: The lookup and the data share no column"),
        ("year,earned\n2023,1\n", {"lookup_by": "year, segment"}, "lookup_by: segment is not in both"),
        (
            "year,earned\n2023,x\n2024,1\n",
            EARNED,
            '"x" is not a number. It is looked up from years.csv:2, column earned',
        ),
        ("year,q\n2023,\n2024,1\n", {"base_rate": "q"}, "q is blank. It is looked up from years.csv:2, column q"),
        ("year,exposure\n2023,1\n2024,1\n", {}, "To match on fewer columns, set lookup_by"),
        ("year,earned\n", EARNED, 'years.csv has no row for year "2023"'),
    ],
)
def test_a_lookup_that_cannot_be_used(text, settings, said, tmp_path):
    assert said in refusal_of(csv_file(tmp_path, DATA), lookup=years(tmp_path, text), **settings)


def test_another_shared_column_takes_a_prefix(tmp_path):
    lookup = years(tmp_path, "year,exposure\n2023,7\n2024,11\n")
    found = run(csv_file(tmp_path, DATA), lookup=lookup, lookup_by="year", exposure="lookup.exposure")
    assert sums_of(found) == {"A": (18, 10), "B": (11, 1)}


def test_a_result_says_what_was_done_and_repeats_it(tmp_path):
    first, lookup = tmp_path / "first.xlsx", years(tmp_path, "year,earned\n2023,1\n2024,0.5\n2025,0.25\n")
    bayesbatch.run(csv_file(tmp_path, DATA), first, lookup=lookup, where="segment != B", **EARNED, **JOB)
    summary = " ".join(pd.read_excel(first, "Summary", header=None).stack().dropna().astype(str))
    assert "years.csv was joined on year, and supplied earned." in summary
    assert "Only rows where segment != B were used, which filtered out 1 of 3 rows." in summary

    later = csv_file(tmp_path, "segment,year,exposure,claims\nA,2025,400,3\nB,2025,9,9\n", "later.csv")
    assert bayesbatch.run(later, previous=first).results[["segment", "exposure", "actual"]].to_numpy().tolist() == [
        ["A", 300, 13]
    ]

    assert bayesbatch.verify(first)
    lookup.write_text(lookup.read_text().replace("0.25", "0.3"))
    assert "years.csv" in errors_of(bayesbatch.verify, first)
