import shutil
from pathlib import Path

import openpyxl
import pytest

import bayesbatch
from tests.tables import CLEAN, FRAME, HEADER, ROWS, SUMS, as_text, csv_file, errors_of, run

OLD, NEW = (FRAME[FRAME["year"] == year] for year in (2024, 2025))
STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def earlier(tmp_path):
    run(OLD.assign(exposure=OLD["exposure"] / 3 * 3.0000000000000004), tmp_path / "earlier.xlsx")
    return tmp_path / "earlier.xlsx"


def edited(path, change, sheet="Results"):
    book = openpyxl.load_workbook(path)
    change(book[sheet])
    book.save(path)
    return path


def cell(sheet, name, row):
    return sheet.cell(row, [each.value for each in sheet[1]].index(name) + 1)


def assert_whole_history(result):
    table = result.results.set_index("segment")
    for name, (exposure, claims) in SUMS.items():
        assert table.loc[name, "estimate"] == pytest.approx((2 + claims) / (20 + exposure), rel=1e-12)


def test_a_sorted_filtered_and_annotated_result_rolls_forward(earlier):
    def rearrange(sheet):
        rows = [[each.value for each in row] for row in sheet.iter_rows(min_row=2)]
        sheet.delete_rows(2, 3)
        for row in reversed(rows):
            sheet.append([*row, "checked"])
        sheet.cell(1, sheet.max_column, "my notes")
        sheet.row_dimensions[3].hidden = True

    assert_whole_history(bayesbatch.run(NEW, previous=edited(earlier, rearrange)))


@pytest.mark.parametrize(
    ("name", "at"),
    [
        *(("estimate", at) for at in (2, 7, 8, 70)),
        *(("segment", at) for at in (1, 2)),
        *(("Exposure", 2), ("rows", 2), ("largest_value", 70), ("prior_year_rate", 2), ("change", 70)),
    ],
)
def test_a_user_s_column_is_ignored_whatever_its_name(earlier, tmp_path, name, at):
    def annotate(sheet):
        sheet.insert_cols(at)
        for row, value in enumerate([name, "see note", 7, "=1/0"], 1):
            sheet.cell(row, at, value)

    # Format 1 has no checksum by which to tell its estimate from a user's that stands just before it.
    for path in [earlier, shutil.copy(STORED / "template.results.xlsx", tmp_path)][
        : 1 if (name, at) == ("estimate", 7) else 2
    ]:
        rolled = bayesbatch.run(NEW, previous=edited(path, annotate))
        assert_whole_history(rolled)
        assert rolled.results["previous_estimate"].iloc[0] == pytest.approx(62 / 1520.25)


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_result_saved_by_another_program_rolls_forward(earlier, resave, suffix):
    assert_whole_history(bayesbatch.run(NEW, previous=resave(earlier, suffix)))


def swap_sums(sheet):
    first, second = (cell(sheet, "sum_statistic", row) for row in (2, 3))
    first.value, second.value = second.value, first.value


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda sheet: setattr(cell(sheet, "sum_exposure", 2), "value", 1500.2501), "sums in sum_exposure"),
        (lambda sheet: setattr(cell(sheet, "sum_statistic", 4), "value", 1), "sums in sum_statistic"),
        (lambda sheet: setattr(cell(sheet, "sum_statistic", 4), "value", None), "sums in sum_statistic"),
        (swap_sums, "sums in sum_statistic"),
        (lambda sheet: sheet.delete_cols(cell(sheet, "rows", 1).column), "sums in rows"),
        (lambda sheet: sheet.delete_rows(3), "Rows have been deleted"),
        (lambda sheet: setattr(sheet["A2"], "value", "Cost"), "A key has been edited"),
    ],
)
def test_an_edited_result_is_refused_by_name(earlier, change, expected):
    assert expected in errors_of(bayesbatch.run, NEW, previous=edited(earlier, change))


def test_a_newer_format_and_other_files_are_refused(earlier, tmp_path):
    newer = edited(earlier, lambda sheet: setattr(sheet["B2"], "value", "3"), "Run")
    assert "format version 3" in errors_of(bayesbatch.run, NEW, previous=newer)
    assert "not a result workbook" in errors_of(bayesbatch.run, NEW, previous=csv_file(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"family": "geometric", "prior": "jeffreys"}, "family is geometric, but was poisson"),
        ({"segment": "none"}, "segment is none, but was segment"),
        ({"half_life": 2}, "half_life is 2, but was none"),
        ({"prior": "fit"}, "unless that is set to a number"),
        ({"prior": "buhlmann_straub", "dispersion": 1}, "buhlmann_straub needs every period"),
        ({"per": 1000}, "per is 1000, but was 1"),
        ({"period": "none"}, "nothing shows whether they overlap"),
    ],
)
def test_what_sums_cannot_carry_is_refused_with_the_remedy(tmp_path, change, expected):
    run(OLD, tmp_path / "a.xlsx", history="no")
    message = errors_of(bayesbatch.run, NEW, previous=tmp_path / "a.xlsx", **change)
    assert expected in message
    assert "--combine" in message


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        ("2024Q1", "Q1 2024", "already in"),
        ("Mar 2024", "202403", "already in"),
        ("2024", "2024Q4", "may overlap"),
        ("2024-02-01", "01/02/2024", "may overlap"),
        ("2024", "FY2024", "may overlap"),
        ("2024", "2024*", "already in"),
    ],
)
def test_a_period_is_known_however_it_is_written(tmp_path, then, now, expected):
    run(OLD.assign(year=then), tmp_path / "a.xlsx")
    assert expected in errors_of(bayesbatch.run, NEW.assign(year=now), previous=tmp_path / "a.xlsx")


def test_periods_that_name_no_time_do_not_block_later_ones(tmp_path):
    run(OLD.assign(year=["Pre-2020", "2019 and prior", None]), tmp_path / "a.xlsx")
    assert_whole_history(bayesbatch.run(NEW, previous=tmp_path / "a.xlsx"))


def test_undated_data_is_known_after_shuffling_and_a_later_run(tmp_path):
    old, new = (each.drop(columns="year") for each in (OLD, NEW))
    run(old, tmp_path / "a.xlsx")
    assert_whole_history(bayesbatch.run(new, tmp_path / "b.xlsx", previous=tmp_path / "a.xlsx"))
    old[::-1].to_csv(tmp_path / "again.csv", sep=";")
    assert "same data" in errors_of(bayesbatch.run, tmp_path / "again.csv", previous=tmp_path / "b.xlsx")


def test_combined_data_is_known_as_one_file_and_must_be_dated_alike(tmp_path):
    old, new = (each.drop(columns="year") for each in (OLD, NEW))
    run([old, new], tmp_path / "a.xlsx")
    assert "same data" in errors_of(bayesbatch.run, FRAME.drop(columns="year"), previous=tmp_path / "a.xlsx")
    assert "only one has periods" in errors_of(run, [OLD, new])


def test_dates_are_stepped_together_with_those_absorbed(tmp_path):
    run(OLD.assign(year="2024-01-31"), tmp_path / "a.xlsx", half_life=1)
    rolled = bayesbatch.run(NEW.assign(year="2024-03-31"), previous=tmp_path / "a.xlsx")
    assert rolled.results["sum_statistic"].tolist() == [60 / 4 + 45, 7 / 4 + 12, 2]
    run(FRAME.assign(year=FRAME["year"].map("{}-12-31".format)), tmp_path / "b.xlsx", half_life=1)
    assert "2025-12-31 is already in" in errors_of(
        bayesbatch.run, NEW.assign(year="2025-06-30"), previous=tmp_path / "b.xlsx"
    )


def test_months_cannot_follow_weeks_that_were_decayed(tmp_path):
    run(OLD.assign(year=["2024-01-05", "2024-01-20", "2024-01-20"]), tmp_path / "a.xlsx", half_life=1, history="no")
    assert "counted by the week" in errors_of(bayesbatch.run, NEW.assign(year="2024-02"), previous=tmp_path / "a.xlsx")


def test_a_prior_table_comes_along(tmp_path):
    priors = csv_file(
        tmp_path, "segment,distribution,shape,rate,upper\n,gamma,2,20,\nLakes,gamma,4,40,inf\n", "priors.csv"
    )
    run(OLD, tmp_path / "a.xlsx", prior=None, prior_table=priors)
    priors.unlink()
    rolled = bayesbatch.run(NEW, previous=tmp_path / "a.xlsx")
    assert_whole_history(rolled)
    assert rolled.results["estimate"].iloc[-1] == pytest.approx(0.1)


def test_compare_with_names_new_and_missing_segments(earlier):
    (analysis,) = run(FRAME.replace({"segment": {"Hills": "Lakes"}}), compare_with=earlier).analyses
    assert analysis.table["change"].tolist() == pytest.approx(
        [107 / 2720.75 - 62 / 1520.25, float("nan"), 4 / 120.5 - 2 / 100.5], nan_ok=True
    )
    assert (analysis.comparison.new["segment"].item(), analysis.comparison.missing["segment"].item()) == (
        "Lakes",
        "Hills",
    )


def test_the_earlier_result_is_never_written_over(earlier):
    before = earlier.read_bytes()
    assert "never written over" in errors_of(bayesbatch.run, NEW, earlier, previous=earlier)
    assert earlier.read_bytes() == before


@pytest.fixture
def recorded(tmp_path):
    """A rolled-forward job with a TOML file and a prior table, moved to another folder after it ran."""
    (folder := tmp_path / "job" / "results").mkdir(parents=True)
    csv_file(folder.parent, "shape,rate\n2,20\n", "priors.csv")
    config = csv_file(folder.parent, 'family = "poisson"\nconvention = "total"\nprior_table = "priors.csv"', "job.toml")
    old, new = (csv_file(folder.parent, as_text([HEADER, *ROWS[at::2]]), f"{at}.csv") for at in (0, 1))
    bayesbatch.run(old, folder / "0.xlsx", config=config)
    bayesbatch.run(new, folder / "1.xlsx", config=config, previous=folder / "0.xlsx", level=0.9, next_exposure="last")
    return Path(shutil.move(tmp_path / "job", tmp_path / "moved")) / "results" / "1.xlsx"


def test_verify_agrees_after_a_move(recorded):
    assert "3 inputs unchanged" in bayesbatch.verify(recorded)


def test_verify_tells_a_changed_input_from_a_changed_number(recorded):
    source = recorded.parent.parent / "1.csv"
    text = source.read_text("utf-8")
    source.write_text(text + "\n", "utf-8", newline="")
    assert "The numbers still come out the same" in errors_of(bayesbatch.verify, recorded)
    source.write_text(text.replace(",45", ",46"), "utf-8", newline="")
    assert "1.csv: This input has changed" in (message := errors_of(bayesbatch.verify, recorded))
    assert "For Coast the sheet has 105, and the new run 106" in message
    source.write_text(text, "utf-8", newline="")
    edited(recorded, lambda sheet: setattr(cell(sheet, "estimate", 3), "value", 0.03))
    assert "The inputs are unchanged" in (message := errors_of(bayesbatch.verify, recorded))
    assert "estimate differs in 1 row. For Hills" in message
    source.unlink()
    assert "This input is missing" in errors_of(bayesbatch.verify, recorded)


def test_explain_finds_its_segment(recorded):
    assert "2 + 19 = 21" in bayesbatch.explain(recorded, " hills")
    assert "Did you mean Hills?" in errors_of(bayesbatch.explain, recorded, "Hils")
    assert "one key for each key column: segment" in errors_of(bayesbatch.explain, recorded, "Hills", "a")
