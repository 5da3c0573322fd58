import pytest

from tests.tables import CLEAN, SUMS, csv_file, refusal_of, run, sums_of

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
    assert "data.csv:8: This row is labelled as a total" in refusal_of(csv_file(tmp_path, CLEAN + ending))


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
    assert "average 0.066666667" in refusal_of(csv_file(tmp_path, text.format("7.5%")), convention="per_unit")
