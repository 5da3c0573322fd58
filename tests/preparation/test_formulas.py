"""Formulas of columns: bad cells, headers that look like formulas, and totals."""

import pytest

from tests.tables import codes_of, csv_file, refusal_of, run, sums_of, workbook

HEADER = "segment,months,own,third party\n"
JOB = {"value": "[own] + [third party]", "exposure": "[months] / 12"}
OUTCOME = {"family": "binomial", "prior": "jeffreys", "exposure": 1}


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("A,12,tbc,1", 'data.csv:3, column own: "tbc" is not a number.'),
        ("A,12,1,", "data.csv:3, column third party: third party is blank."),
        ("A,-12,1,1", "data.csv:3, column [months] / 12: [months] / 12 is -1, but it cannot be negative."),
    ],
)
def test_a_bad_cell_is_named_once_in_its_own_column(row, said, tmp_path):
    path = csv_file(tmp_path, f"{HEADER}A,24,1,2\n{row}\nB,36,0,1\n")
    (found,) = refusal_of(path, **JOB).splitlines()
    assert found.startswith(said)
    assert sums_of(run(path, bad_rows="skip", **JOB)) == {"A": (2, 3), "B": (3, 1)}


def test_a_cell_that_two_formulas_use_is_named_once(tmp_path):
    path = workbook(tmp_path, {"Data": [["segment", "x"], ["A", 1], ["A", "?"], ["B", 3]]})
    (found,) = refusal_of(path, value="[x] > 2", exposure="2 * [x]").splitlines()
    assert found.startswith("Data!B3:")


@pytest.mark.parametrize("exposure", ["[months] / [own]", "log([own])", "sqrt([own] - 1)", "10^(1000 - 500 * [own])"])
def test_a_formula_with_no_finite_value_names_the_row(exposure, tmp_path):
    said = refusal_of(csv_file(tmp_path, f"{HEADER}A,24,2,2\nA,12,0,1\n"), value="third party", exposure=exposure)
    assert said.startswith(f"data.csv:3: {exposure} has no finite value when")
    assert "own is 0" in said
    assert "bad_rows" not in said


@pytest.mark.parametrize("name", ["[months] / 12", "Exposure [years]", "Age > 60", "days/1000"])
def test_a_real_header_wins(name, tmp_path):
    path = csv_file(tmp_path, f"A title\nsegment,months,Age,{name},claims\nA,120,70,7,1\n")
    assert sums_of(run(path, exposure=name)) == {"A": (7, 1)}


def test_a_formula_may_name_any_header_or_a_letter(tmp_path):
    path = csv_file(tmp_path, "segment;Time [days];a-b;2024\nA;1,5;2;3\n")
    assert sums_of(run(path, exposure="2 * [time [days]]", value="[column C] * [2024] - [a-b]")) == {"A": (3, 4)}


@pytest.mark.parametrize(
    ("exposure", "said"),
    [
        ("[mnths] / 12", 'exposure: No column is named mnths. The headers are "segment"'),
        ("months * own", "write it as [months]"),
        ("months / 12", "write it as [months]"),
        ("months [earned]", "No column is named months [earned]"),
    ],
)
def test_an_unknown_column_is_named_at_its_setting(exposure, said, tmp_path):
    assert said in refusal_of(csv_file(tmp_path, f"{HEADER}A,24,1,2\n"), value="own", exposure=exposure)


def test_a_blank_outcome_is_not_taken_for_no_unless_the_formula_says_so(tmp_path):
    path = csv_file(tmp_path, "segment,died\nA,Y\nA,\nA,y\nA,\n")
    said = refusal_of(path, value="[died] = Y", **OUTCOME)
    assert said.startswith("data.csv:3, column died: died is blank.")
    assert '[died] != ""' in said
    assert sums_of(run(path, value='[died] = Y and [died] != ""', **OUTCOME)) == {"A": (4, 2)}


def test_a_table_of_outcomes_alone(tmp_path):
    path = csv_file(tmp_path, "outcome\nDied\nAlive\nAlive\n")
    assert list(sums_of(run(path, segment="none", value="[outcome] = died", **OUTCOME)).values()) == [(3, 1)]
    assert "unmatched-value" in codes_of(run(path, segment="none", value="[outcome] = dead", **OUTCOME))


@pytest.mark.parametrize("label", ["Total", "Fleet"])
def test_a_total_is_known_by_the_column_inside_a_formula(label, tmp_path):
    text = f"segment,hours,failed\nA,1234,1021\nB,3456,2307\nC,5001,1733\nD,777,519\n{label},10468,5580\n"
    found = sums_of(run(csv_file(tmp_path, text), value="failed", exposure="([hours] / 1000)^2"))
    assert list(found) == list("ABCD")


def test_withheld_counts_that_are_looked_up(tmp_path):
    data = csv_file(tmp_path, "segment,exposure\nA,20\nB,30\n")
    lookup = csv_file(tmp_path, "segment,claims\nB,6\nA,*\n", "claims.csv")
    assert "suppressed" in refusal_of(data, lookup=lookup)
    assert sums_of(run(data, lookup=lookup, suppressed=2.5)) == {"A": (20, 2.5), "B": (30, 6)}


def test_withheld_counts_inside_a_formula(tmp_path):
    path = csv_file(tmp_path, f"{HEADER}A,24,<5,7\nB,36,6,8\n")
    said = refusal_of(path, **JOB)
    assert said.startswith("data.csv:2, column own")
    assert "suppressed" in said
    assert "bad_rows" not in said
    result = run(path, suppressed=2.5, **JOB)
    assert sums_of(result) == {"A": (2, 9.5), "B": (3, 14)}
    assert ["imputed" in flags for flags in result.results["flags"]] == [True, False]
