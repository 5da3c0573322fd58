"""Conditions: which rows they keep, and what they say about cells that cannot answer."""

import datetime

import pandas as pd
import pytest

from tests.tables import as_text, csv_file, refusal_of, run, sums_of, workbook

BOOK = """segment,line,year,exposure,claims
A,Motor,2023,100,4
A,motor ,2024,200,6
B,Motor,2024,50,1
B,Home,2024,n/a,tbc
,Home,2022,-5,1.5
"""


def kept(cells, where, **settings):
    """The cells of a column x whose rows a condition keeps."""
    table = pd.DataFrame({"segment": range(len(cells)), "x": cells, "exposure": 10, "claims": 1})
    result = run(table, where=where, period="none", **settings)
    return [cells[int(row)] for row in result.results["segment"]]


def test_filtered_rows_are_counted_and_not_checked(tmp_path):
    result = run(csv_file(tmp_path, BOOK), where="line = Motor")
    assert sums_of(result) == {"A": (300, 10), "B": (50, 1)}
    assert result.reconciliation.set_index("item").loc["filtered", "rows"] == 2
    assert result.issues.empty


@pytest.mark.parametrize(
    ("cells", "where", "expected"),
    [
        (["1", "01", "1.0", "one", "", "10"], "x = 1", ["1", "01", "1.0"]),
        (["1", "01", "1.0"], 'x = "01"', ["01"]),
        (["9", "10", "1,200.5", "50%"], "x > 9", ["10", "1,200.5"]),
        (["OR", "IN", "NY"], "x = OR or x in (IN)", ["OR", "IN"]),
        (
            ["O'Brien", "a, b", "Bath and Wells", "c"],
            """x in (O'Brien, "a, b", 'Bath and Wells')""",
            ["O'Brien", "a, b", "Bath and Wells"],
        ),
        (["60", "110+", "17-24", "7"], "x in (60, 110+, 17-24)", ["60", "110+", "17-24"]),
        (["a_b", "axb", "5%", "55"], 'x like a_* or x like "5%"', ["a_b", "5%"]),
        (["ＡＢ", "ab", "abc"], "x = AB", ["ＡＢ", "ab"]),
        (["Y", "", "N"], "x != Y", ["", "N"]),
        (["Y", "", "N"], 'x = ""', [""]),
        (["12345678901234567", "12345678901234568"], "x = 12345678901234567", ["12345678901234567"]),
        (["2023Q4", "Q1 2024", "2024Q2"], "x >= 2024Q1", ["Q1 2024", "2024Q2"]),
        (["Dec 2023", "Jan 2024", "Apr 2024"], "x <= 2024Q1", ["Dec 2023", "Jan 2024"]),
        (["31/12/2023", "01/02/2024", "02/01/2024"], "x > 2024-01-15", ["01/02/2024"]),
        (
            [datetime.datetime(2024, 1, 31, 9), datetime.datetime(2024, 2, 1)],
            "x <= 2024-01-31",
            [datetime.datetime(2024, 1, 31, 9)],
        ),
        ([True, False], "x = true", [True]),
        ([True, False], "x = 1", [True]),
        (["60", "unknown", "7"], "x != unknown and x >= 60", ["60"]),
        (["<1", "55-59", "60 to 64 years", "70", "110+"], "x >= 60", ["60 to 64 years", "70", "110+"]),
        (["Under 1", "1-4", "5–9", "85 and over"], "x < 5", ["Under 1", "1-4"]),
        (["<1", "1-4"], "x >= 1", ["1-4"]),
    ],
)
def test_what_a_condition_keeps(cells, where, expected):
    assert kept(cells, where) == expected


def test_case_counts_when_it_does_for_keys():
    assert kept(["a", "A"], "x = A", match_case=True) == ["A"]


@pytest.mark.parametrize(
    ("cell", "where"),
    [
        ("unknown", "x >= 60"),
        ("55-64", "x >= 60"),
        ("85+", "x <= 100"),
        ("2024", "x >= 2024Q2"),
        ("03/04/2024", "x < 2024-03-15"),
        ("Motor", "x < Pet"),
        ("#N/A", "x = a"),
        ("#REF!", "x != 3"),
        ("#N/A", "segment = [x]"),
    ],
)
def test_a_cell_that_cannot_answer_is_a_bad_row(cell, where, tmp_path):
    said = refusal_of(csv_file(tmp_path, f"segment,x,exposure,claims\nA,{cell},10,1\n"), where=where, period="none")
    assert said.startswith(f'data.csv:2, column x: "{cell}" cannot be compared with')


def test_a_date_that_only_later_rows_settle_is_never_kept_by_mistake(tmp_path, tiny_chunks):
    rows = "A,01/02/2024,10,1\n" * 5 + "A,25/03/2024,10,1\n"
    path = csv_file(tmp_path, f"segment,opened,exposure,claims\n{rows}")
    assert refusal_of(path, where="opened >= 2024-03-01", period="none").startswith("data.csv:2")


def test_a_blank_that_decides_a_row_is_a_warning(tmp_path):
    path = csv_file(tmp_path, "segment,exposure,claims\nA,10,1\nA,,2\nA,0,0\n")
    result = run(path, where="exposure > 0")
    assert sums_of(result) == {"A": (10, 1)}
    assert list(result.issues["where"]) == ["data.csv:3, column exposure"]
    assert run(path, where='exposure > 0 and exposure != ""').issues.empty


def test_a_pivot_table_is_filled_down_before_it_is_filtered(tmp_path):
    rows = [["line", "year", "segment", "exposure", "claims"], ["Motor", 2023, "A", 1, 1], [None, 2024, "A", 20, 2]]
    rows += [[None, None, "B", 300, 3], ["Home", 2024, "A", 4000, 4], [None, None, "B", 50000, 5]]
    for path in (workbook(tmp_path, {"Data": rows}), csv_file(tmp_path, as_text(rows))):
        found = run(path, where="line = Motor and year >= 2024", fill_down=True)
        assert sums_of(found) == {"A": (20, 2), "B": (300, 3)}
    assert "fill_down" in run(path, where="line = Motor").issues["message"][0]


def test_totals_are_sought_among_the_rows_that_are_left(tmp_path):
    text = BOOK + "Total,Motor,,350,11\nTotal,,,999,99\n"
    result = run(csv_file(tmp_path, text), where="line = Motor")
    assert sums_of(result) == {"A": (300, 10), "B": (50, 1)}
    assert result.reconciliation.set_index("item").loc["total rows", "rows"] == 1
    assert sums_of(run(csv_file(tmp_path, text), where="line = Motor and year > 2023")) == {"A": (200, 6), "B": (50, 1)}


def test_a_word_that_no_row_holds_is_a_warning(tmp_path):
    (message,) = run(csv_file(tmp_path, BOOK), where="line in (Motor, Mtor)").issues["message"]
    assert message.startswith('No row has line = "Mtor".')


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("line = Marine", 'where: where is "line = Marine", which leaves no rows. No row has line = "Marine".'),
        ("year > 2024", 'where: where is "year > 2024", which leaves no rows. Correct it.'),
        ("lyne = Motor", "Did you mean line?"),
        ("claims / exposure > 1", "put each column in its own [square brackets]"),
    ],
)
def test_a_condition_that_cannot_be_meant_writes_nothing(where, said, tmp_path):
    found = refusal_of(csv_file(tmp_path, BOOK), output=tmp_path / "out.xlsx", where=where)
    assert said in found
    assert len(found.splitlines()) == 1
    assert not (tmp_path / "out.xlsx").exists()


def test_a_condition_may_empty_one_of_several_files(tmp_path):
    header = "segment,year,exposure,claims\n"
    paths = [csv_file(tmp_path, f"{header}A,{year},{year},150\n", f"{year}.csv") for year in (2022, 2023, 2024)]
    result = run(paths, where="year in (2023, 2024)")
    assert sums_of(result) == {"A": (4047, 300)}
    assert result.issues.empty


def test_analyses_of_one_table_may_differ(tmp_path):
    config = tmp_path / "job.toml"
    config.write_text(
        'where = "line = Motor"\n[analysis.recent]\nwhere = "line = Motor and year = 2024"\nvalue = "2 * [claims]"\n'
        '[analysis.months]\nexposure = "12 * [exposure]"\n'
    )
    table = run(csv_file(tmp_path, BOOK), config=config).results.set_index(["analysis", "segment"])
    assert table.loc[[("recent", "A"), ("months", "A")], ["exposure", "actual"]].to_numpy().tolist() == [
        [200, 12],
        [3600, 10],
    ]
