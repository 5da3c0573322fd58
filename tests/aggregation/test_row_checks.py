import pandas as pd
import pytest

from tests.tables import CLEAN, SUMS, codes_of, csv_file, refusal_of, run, sums_of


def table(exposure, value, **others):
    return pd.DataFrame({"segment": "A", "exposure": exposure, "value": value, **others})


def test_every_fault_is_reported_at_once_with_its_place(tmp_path):
    text = (
        "segment,trials,successes\nA,10,12\nB,-5,0\nC,8,few\n,3,1\n#N/A,3,1\nD,0,2\nE,4,\nF,4,1.5\nG,inf,1\nH,1e200,1\n"
    )
    lines = refusal_of(csv_file(tmp_path, text), family="binomial", prior="beta(alpha=1, bta=1)", levl=0.9).splitlines()
    found = {line.partition(": ")[0].partition(",")[0]: line.rpartition(" ")[2] for line in lines}
    assert found == {
        "levl": "[unknown-setting]",
        "prior": found["prior"],
        "data.csv:2": "[count-above-trials]",
        "data.csv:3": "[negative-exposure]",
        "data.csv:4": "[not-a-number]",
        "data.csv:5": "[blank-key]",
        "data.csv:6": "[key-is-error]",
        "data.csv:7": "[value-without-exposure]",
        "data.csv:8": "[blank-number]",
        "data.csv:9": "[fractional-count]",
        "data.csv:10": "[not-a-number]",
    }


def test_repeats_make_one_line():
    message = refusal_of(table(1, ["n/a"] * 5000))
    assert message.count("\n") == 0
    assert "4,999 more rows" in message


def test_skipped_rows_are_each_listed_and_reconciled():
    result = run(table([10, -1, 20, 30, 5], [1, 2, "x", "y", 4]), bad_rows="skip")
    assert sums_of(result) == {"A": (15, 5)}
    assert sorted(result.issues["where"].str.extract(r":(\d)")[0]) == ["2", "3", "4"]
    left_out = result.reconciliation.set_index("item").loc["bad rows: not-a-number"]
    assert left_out[["rows", "exposure"]].tolist() == [2, 50]


def test_skipping_cannot_hide_the_wrong_convention():
    assert "not skipped" in refusal_of(table(100, [0.03, 0, 0.05, 0]), bad_rows="skip")
    assert codes_of(run(table(100, [3, 2.5, 5, 4, 1]), bad_rows="skip")) == {"fractional-count"}


def test_counts_given_as_rates_are_caught_but_real_rates_pass():
    assert "convention to total" in refusal_of(table([0.3, 0.55], [1, 2]), convention="per_unit")
    assert sums_of(run(table([0.5, 40], [1, 0.05]), convention="per_unit")) == {"A": (40.5, 2.5)}
    assert sums_of(run(table([0.3, 0.55], [1, 2]), convention="per_unit", fractional_counts=True))["A"] == (0.85, 1.4)


def test_with_no_exposure_a_rate_may_be_blank_but_a_total_may_not():
    assert sums_of(run(table([0, 10], [None, 0.1]), convention="per_unit")) == {"A": (10, 1)}
    assert "[blank-number]" in refusal_of(table([0, 10], [None, 1]))


@pytest.mark.parametrize("convention", [None, "weighted", "totl"])
def test_an_unchosen_convention_shows_both_readings(convention):
    message = refusal_of(table([10, 30], [1, 3]), convention=convention)
    assert "overall, 0.1 per unit" in message
    assert "overall, 2.5 per unit" in message


def test_single_observations_are_not_totals_of_several():
    job = {"family": "lognormal(sigma=1)", "prior": "normal(mean=7, sd=1)"}
    assert "single values" in refusal_of(table([1, 3], [900, 5000]), **job)
    assert sums_of(run(table([1, 3], [900, 5000]), **job, convention=None)) == {"A": (4, 15_900)}


@pytest.mark.usefixtures("tiny_chunks")
def test_fill_down_stops_at_a_new_parent(tmp_path):
    job = {"segment": "region, class", "fill_down": True}
    text = "region,class,exposure,claims\nN,a,1,1\n,,2,0\n,b,4,1\nN Total,,7,2\nS,a,8,0\n,,16,1\n"
    assert sums_of(run(csv_file(tmp_path, text), **job)) == {"N / a": (3, 1), "N / b": (4, 1), "S / a": (24, 1)}
    assert "data.csv:6, column class" in refusal_of(csv_file(tmp_path, text.replace("S,a", "S,")), **job)
    assert "data.csv:8, column year" in refusal_of(csv_file(tmp_path, CLEAN + ",,512,26\n"), fill_down=True)
    assert sums_of(run(csv_file(tmp_path, CLEAN + ",,3512,126\n"), fill_down=True)) == SUMS


def test_fill_down_reads_a_pivot_in_its_own_order(tmp_path):
    text = "region,year,cover,exposure,claims\nN,2020,x,1,1\n,,y,2,0\n,2021,x,4,1\nS,2020,x,8,0\n"
    assert sums_of(run(csv_file(tmp_path, text), segment="region", fill_down=True)) == {"N": (7, 2), "S": (8, 0)}
    by_year = run(csv_file(tmp_path, text), segment="year, region", fill_down=True)
    assert sums_of(by_year) == {"2020 / N": (3, 1), "2021 / N": (4, 1), "2020 / S": (8, 0)}


def test_base_rates():
    job = {"prior": "gamma(shape=10, rate=10)"}
    expected = run(table([100, 200], [7, 3], manual=[0.05, 0.02]), **job, base_rate="manual", next_exposure=30).results
    assert expected.loc[0, ["exposure", "sum_exposure", "next_exposure"]].tolist() == pytest.approx([300, 9, 0.9])
    assert "manual is 0" in refusal_of(table([100, 200], [7, 3], manual=[0, 0.02]), **job, base_rate="manual")


@pytest.mark.usefixtures("tiny_chunks")
def test_fill_down_never_gives_rows_to_the_segment_above(tmp_path):
    start = "segment,year,exposure,claims\nA,2024,200,10\n"
    for heading in ("B,Total,30,3", "B Total,,30,3"):
        result = run(csv_file(tmp_path, f"{start}{heading}\n,2023,10,1\n,2024,20,2\n"), fill_down=True)
        assert sums_of(result) == {"A": (200, 10), "B": (30, 3)}
    result = run(csv_file(tmp_path, f"{start}B,2023,1,200,7\n,2024,900,70\n"), fill_down=True, bad_rows="skip")
    assert sums_of(result) == {"A": (200, 10)}
