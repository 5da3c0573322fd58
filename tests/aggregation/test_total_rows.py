import numpy as np
import pandas as pd
import pytest

from tests.tables import CLEAN, SUMS, codes_of, csv_file, refusal_of, run, sums_of

pytestmark = pytest.mark.usefixtures("tiny_chunks")
NESTED = """region,class,exposure,claims
N,a,10,1
N,a,20,2
N,{},30,3
N,b,40,4
N,{},40,4
{},,70,7
S,a,80,8
S,a,160,16
S,{},240,24
{},,240,24
Grand Total,,310,31
"""


@pytest.mark.parametrize(
    "ending",
    [
        "Total,,3512,126",
        "Total,,3512.0,",
        ",,3512,126",
        "Total,2024,1880.75,67\nTotal,2025,1631.25,59",
        "Total,2024,1881,67",
        "Hills total,,710.75,19\ncoast,Sub-total,2700.75,105",
    ],
)
@pytest.mark.parametrize("dispersion", ["auto", 1])
def test_totals_that_add_up_are_left_out(tmp_path, ending, dispersion):
    result = run(csv_file(tmp_path, CLEAN + ending), dispersion=dispersion)
    assert sums_of(result) == SUMS
    assert result.reconciliation.set_index("item").loc["total rows", "rows"] == ending.count("\n") + 1


@pytest.mark.parametrize("ending", ["Total,,3512,127", "Total,,3512.1,126", "Total,2024,3,1", "Lakes Total,,5,1"])
def test_a_total_that_does_not_add_up_stops_the_run(tmp_path, ending):
    assert "data.csv:8, column segment: This row is labelled as a total" in refusal_of(
        csv_file(tmp_path, CLEAN + ending)
    )


@pytest.mark.parametrize("label", ["Total loss", "Teetotal"])
def test_other_labels_are_data(tmp_path, label):
    assert sums_of(run(csv_file(tmp_path, f"{CLEAN}{label},2025,5,1"))) == SUMS | {label: (5, 1)}


@pytest.mark.parametrize("segment", ["region, class", "region", "class", "none"])
@pytest.mark.parametrize("labels", [("a Total", "b Total", "N Total", "a Total", "S Total"), ("Subtotal",) * 5])
def test_nested_totals_whichever_columns_are_keys(tmp_path, segment, labels):
    sums = sums_of(run(csv_file(tmp_path, NESTED.format(*labels)), segment=segment))
    assert [sum(each) for each in zip(*sums.values(), strict=True)] == [310, 31]


def test_groups_of_one_row_need_no_subtotal(tmp_path):
    text = "segment,exposure,claims\nA,1,1\nB,2,0\nB,4,1\n,6,1\nC,8,0\n,15,2\n"
    assert sums_of(run(csv_file(tmp_path, text))) == {"A": (1, 1), "B": (6, 1), "C": (8, 0)}


def test_a_blank_key_that_repeats_one_row_is_no_total(tmp_path):
    assert "[blank-key]" in refusal_of(csv_file(tmp_path, "segment,exposure,claims\nA,5,1\n,5,1\n"))


def test_with_no_keys_a_sum_is_a_total_only_if_its_label_is_blank(tmp_path):
    text = "name,exposure,claims\nA,1,1\nB,2,0\n{},3,1\n"
    assert sums_of(run(csv_file(tmp_path, text.format("")), segment="none")) == {"": (3, 1)}
    assert sums_of(run(csv_file(tmp_path, text.format("C")), segment="none")) == {"": (6, 2)}
    assert sums_of(run(csv_file(tmp_path, text.format("").replace("3,", "4,")), segment="none")) == {"": (7, 2)}


@pytest.mark.parametrize("label", ["", "Total"])
def test_with_no_keys_a_total_includes_rows_that_have_no_name(tmp_path, label):
    text = f"name,exposure,claims\nA,1,1\n,2,0\nC,4,1\n{label},7,2\n"
    assert sums_of(run(csv_file(tmp_path, text), segment="none")) == {"": (7, 2)}


def test_a_rate_totals_to_its_weighted_mean(tmp_path):
    text = "segment,exposure,value\nA,100,10%\nB,200,5%\nTotal,300,{}\n"
    assert len(run(csv_file(tmp_path, text.format("6.7%")), convention="per_unit").results) == 2
    assert "an average of 0.066666667" in refusal_of(csv_file(tmp_path, text.format("7.5%")), convention="per_unit")


@pytest.mark.parametrize(
    ("header", "rows", "segment"),
    [
        ("segment,year", "A,1,10,1|A,2,20,2|A,,30,3|B,1,5,0|B,,5,0|,,35,3", "segment"),
        ("segment,year", "A,1,10,1|A,2,20,2|A,All years,30,3|B,1,5,0|B,All years,5,0|Total,,35,3", "segment"),
        ("segment,year", "A,1,10,1|A,2,20,2|B,1,5,0|Total portfolio,,35,3", "segment"),
        ("segment,class", "A,,30,3|A,x,10,1|A,y,20,2|B,,5,0|B,x,5,0", "segment"),
        ("segment,class", "A,x,10,1|A,y,20,2|A,,30,3|B,x,5,0|B,,5,0|,,35,3", "none"),
        ("segment,class", "A,x,10,1|A,y,20,2|B,x,5,0|All,All,35,3", "none"),
    ],
)
def test_a_total_that_keeps_its_keys_is_not_counted_twice(tmp_path, header, rows, segment):
    result = run(csv_file(tmp_path, f"{header},exposure,claims\n" + rows.replace("|", "\n")), segment=segment)
    assert [sum(each) for each in zip(*sums_of(result).values(), strict=True)] == [35, 3]
    assert codes_of(result) == {"possible-total"}


def test_data_with_gaps_stays_data_though_some_rows_add_up_by_chance():
    random = np.random.default_rng(0)
    size = 3000
    frame = pd.DataFrame(
        {
            "segment": random.choice(list("ABC"), size),
            "sex": random.choice(["F", "M", None], size, p=[0.4, 0.4, 0.2]),
            "exposure": random.choice([0.5, 1], size),
            "claims": random.poisson(0.1, size),
        }
    )
    assert run(frame).results["rows"].sum() == size


def test_subtotals_include_rows_that_have_gaps(tmp_path):
    text = (
        "region,segment,exposure,claims\nN,A,1,1\n,A,2,0\nN,B,4,1\nSubtotal,,7,2\nS,A,8,0\nS,B,16,1\nSubtotal,,24,1\n"
    )
    assert sums_of(run(csv_file(tmp_path, text))) == {"A": (11, 1), "B": (20, 2)}


def test_an_undated_row_keyed_all_is_left_out_with_a_warning(tmp_path):
    result = run(csv_file(tmp_path, CLEAN + "All,,3512,126"))
    assert "possible-total" in codes_of(result)
    assert sums_of(result) == SUMS


@pytest.mark.parametrize("key", ["Total loss", "All risks", "Sum insured"])
def test_a_key_that_only_hints_at_a_total_is_data_with_a_warning(tmp_path, key):
    result = run(csv_file(tmp_path, f"segment,exposure,claims\nFire,10,1\nTheft,20,2\n{key},30,3\n"))
    assert (len(sums_of(result)), codes_of(result)) == (3, {"possible-total"})


@pytest.mark.parametrize("fill_down", ["no", "yes"])
@pytest.mark.parametrize(
    ("header", "rows"),
    [
        *(
            ("segment", f"A,30,3|All risks,5,0|{label},35,3")
            for label in ("All", "Sum", "TOTAL*", "Gesamtergebnis", "Total général", "Total (all regions)")
        ),
        ("segment", "A,10,1|A,20,2|Total A,30,3|B,5,0|Total B,5,0"),
        ("segment", "A,10,1|A,20,2|Subtotal: a,30,3|B,5,0|Subtotal for B,5,0|Grand total,35,3"),
        ("segment,year", "A,1,10,1|A,2,20,2|B,1,5,0|All,1,15,1|All,2,20,2"),
        ("segment,class", "A,x,10,1|A,y,20,2|A,All,30,3|B,x,5,0|B,All,5,0|All,x,15,1|All,y,20,2|All,All,35,3"),
    ],
)
def test_a_total_under_another_label_is_not_counted_twice(tmp_path, header, rows, fill_down):
    path = csv_file(tmp_path, f"{header},exposure,claims\n" + rows.replace("|", "\n"))
    result = run(path, segment=header.removesuffix(",year"), fill_down=fill_down)
    assert [sum(each) for each in zip(*sums_of(result).values(), strict=True)] == [35, 3]
    assert codes_of(result) == {"possible-total"}


@pytest.mark.parametrize(
    "rows",
    [
        "A,x,10,1|B,x,20,2|All,x,31,3",
        "A,x,10,1|All,x,10,1",
        "A,x,10,1|A,y,20,2|A,All,30,3|B,All,7,1|C,All,9,0",
    ],
)
def test_a_general_key_is_data_unless_most_such_rows_are_sums(tmp_path, rows):
    path = csv_file(tmp_path, "segment,class,exposure,claims\n" + rows.replace("|", "\n"))
    assert len(sums_of(run(path, segment="segment,class"))) == rows.count("|") + 1


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        ("A,10.5,1|B,20.25,2|Total,30.85,3", {}, "[total-mismatch]"),
        ("A,10,1|A,20,2|A Total,30,4|B,5,5|B,5,1|B Total,10,5", {}, "[total-mismatch]"),
        ("A,10,0.1|B,30,0.3|Total,40,0.4", {"convention": "per_unit"}, "[total-mismatch]"),
        ("A,10,0.1|B,20,0.2|,30,0", {"convention": "per_unit"}, "[blank-key]"),
        ("A,1,0|B,1,0|,1,0|D,1,1", {"exposure": 1}, "[blank-key]"),
        ("A,1,4|A,1,8|,1,6|D,1,1", {"exposure": 1, "convention": "per_unit"}, "[blank-key]"),
    ],
)
def test_near_misses_are_not_taken_for_totals(tmp_path, rows, settings, expected):
    assert expected in refusal_of(csv_file(tmp_path, "segment,exposure,claims\n" + rows.replace("|", "\n")), **settings)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("segment,year,exposure,claims|A,2020,10,1|B,2020,20,2|C,,30,3|D,2020,15,4", {}),
        ("segment,ward,claims|A,x,1|A,y,1|A,,2|D,z,1", {"exposure": 1}),
        ("segment,ward,exposure,claims|A,x,0.5,0|A,y,0.5,0|A,,1,0|D,z,1,1", {}),
    ],
)
def test_a_row_with_its_keys_and_a_gap_is_data_unless_it_clearly_sums_its_own(tmp_path, text, settings):
    assert run(csv_file(tmp_path, text.replace("|", "\n")), **settings).results["rows"].sum() == 4


def test_notes_around_totals(tmp_path):
    text = "segment,exposure,claims\nWalk in,1,1\nWalk in,2,0\nWalk in Total,3,1\nProvisional\nTotal,3,1\n"
    text += "Extracted on 3 March, 2024\nNote: no fleet, taxi, or vans\nFigures exclude fleet, taxi, vans, and buses\n"
    result = run(csv_file(tmp_path, text))
    assert sums_of(result) == {"Walk in": (3, 1)}
    assert result.reconciliation.set_index("item").loc["notes", "rows"] == 4
