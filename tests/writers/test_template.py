import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import bayesbatch
from bayesbatch.core.issues import InputError, UsageError
from bayesbatch.core.settings import SETTINGS
from bayesbatch.core.wording import canonical
from bayesbatch.families import FAMILIES, parse_family
from bayesbatch.pipeline.inference.model import refused_settings
from bayesbatch.writers.templates.plan import KINDS
from tests.writers.results import AWKWARD_KEYS
from tests.writers.workbooks import content_of

TEMPLATES = Path(__file__).parents[2] / "templates"
SOFFICE = shutil.which("soffice")
ROWS = [["007", 2023, 8, 100], ["007", 2024, 12, 300], ["B", 2024, 5, 50]]


@pytest.fixture
def target(tmp_path):
    return tmp_path / "job.xlsx"


def settings_of(path, column="value"):
    header, *rows = openpyxl.load_workbook(path)["Settings"].values
    return {row[0]: row[header.index(column)] for row in rows if row[header.index(column)] is not None}


def fill_in(path, rows=(), priors=(), **settings):
    book = openpyxl.load_workbook(path)
    for name, cell, *_ in book["Settings"].iter_rows():
        cell.value = settings.get(name.value, cell.value)
    for sheet, additions in (("Data", rows), ("Priors", priors)):
        for row in additions:
            book[sheet].append(row)
    book.save(path)


def test_the_folder_has_a_template_of_every_kind():
    assert {path.stem for path in TEMPLATES.glob("*.xlsx")} == {*FAMILIES, "pure_premium"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_stored_template_is_fresh_and_blank(kind, tmp_path):
    bayesbatch.template(kind, fresh := tmp_path / f"{kind}.xlsx")
    assert content_of(fresh) == content_of(TEMPLATES / fresh.name), "run: python templates/refresh.py"
    book = openpyxl.load_workbook(fresh)
    assert book.sheetnames == ["Start", "Settings", "Data", "Priors"]
    assert (book["Data"].max_row, book["Priors"].max_row) == (1, 1)
    with pytest.raises(InputError):
        bayesbatch.run(fresh)


@pytest.mark.parametrize("kind", KINDS)
def test_the_example_runs_with_no_warnings(kind, target):
    bayesbatch.template(kind, target, example=True)
    result = bayesbatch.run(target)
    assert result.issues.empty
    assert result.results["segment"].nunique() == 8
    assert result.results["estimate"].notna().all()
    assert "simulated" in str(list(openpyxl.load_workbook(target)["Start"].values))


def offered(path):
    """Each setting on the sheet, and whether it is folded away."""
    sheet = openpyxl.load_workbook(path)["Settings"]
    rows = [row for row in sheet.iter_rows(min_row=2) if canonical(row[0].value) in SETTINGS]
    assert all(row[-1].value for row in rows), "each has help"
    assert len({row[0].value for row in rows}) == len(rows)
    return {row[0].value: sheet.row_dimensions[row[0].row].hidden for row in rows}


def test_eight_settings_show_and_the_rest_are_folded_away(target):
    bayesbatch.template("poisson", target)
    shown = [name for name, folded in offered(target).items() if not folded]
    assert shown == ["family", "convention", "prior", "segment", "value", "exposure", "period", "report"]
    assert set(offered(target)) == set(SETTINGS) - set(refused_settings(parse_family("poisson", "")))
    sheet = openpyxl.load_workbook(target)["Settings"]
    rules = {str(rule.sqref): rule.formula1 for rule in sheet.data_validations.dataValidation}
    assert rules["B4"] == '"total,per_unit"'
    assert sheet["A4"].fill != sheet["B4"].fill


def test_a_setting_that_is_folded_away_still_counts(target):
    bayesbatch.template("poisson", target, example=True)
    fill_in(target, threshold=0.1)
    result = bayesbatch.run(target)
    assert "prob_above" in result.results and result.issues.empty


@pytest.mark.parametrize(
    ("kind", "absent"), [("pareto", "standardise_by"), ("uniform", "convention"), ("kernel", "threshold")]
)
def test_a_setting_that_the_family_refuses_is_left_out(kind, absent):
    assert absent not in offered(TEMPLATES / f"{kind}.xlsx")


@pytest.mark.parametrize("kind", ["poisson", "binomial", "gamma", "normal"])
def test_an_example_leaves_no_made_up_prior_behind(kind, target):
    assert settings_of(bayesbatch.template(kind, target, example=True))["prior"] == "fit"


def test_priors_has_a_column_for_whichever_key_is_chosen(target):
    data = pd.DataFrame({"Zone": [1, 1, 2, 2], "Make": [1, 2, 1, 2], "Rate": "a", "exposure": 50.5, "claims": 3})
    bayesbatch.template("poisson", target, data=data)
    assert next(openpyxl.load_workbook(target)["Priors"].values) == ("Zone", "Make", "shape", "rate", "mean", "weight")
    fill_in(target, priors=[[None, 1, 2, 99], [None, 2, 4, 99]], segment="Make", convention="total")
    result = bayesbatch.run(target)
    assert list(result.results["estimate"]) == pytest.approx([8 / 200, 10 / 200])
    assert "bad-prior" not in list(result.issues["code"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_codes_stay_text_however_late_they_show_themselves(target, suffix):
    early = {"zip": "1234", "clause": "1.1", "note": "", "size": "5%", "cost": "2.5", "claims": "1"}
    late = {"zip": "0123", "clause": "1.10", "note": "see 1", "size": "5%", "cost": "n/a", "claims": "1.0"}
    table, source = pd.DataFrame([early] * 300 + [late]), target.with_name("table" + suffix)
    getattr(table, "to_" + suffix[1:].replace("xlsx", "excel"))(source, index=False)
    rows = list(openpyxl.load_workbook(bayesbatch.template("poisson", target, data=source))["Data"].values)
    assert rows[-2:] == [("1234", "1.1", None, 0.05, 2.5, 1), ("0123", "1.10", "see 1", 0.05, "n/a", 1)]


def test_data_has_the_familys_columns_with_text_keys_and_checked_numbers(target):
    bayesbatch.template("binomial", target)
    book = openpyxl.load_workbook(target)
    assert next(book["Data"].values) == ("segment", "period", "successes", "trials")
    assert next(book["Priors"].values)[:3] == ("segment", "alpha", "beta")
    assert book["Data"].column_dimensions["A"].number_format == "@"
    checked = [str(rule.sqref) for rule in book["Data"].data_validations.dataValidation if rule.type == "decimal"]
    assert checked == ["C2:C1048576", "D2:D1048576"]


@pytest.mark.parametrize(
    ("kind", "settings", "place"),
    [("poisson", {}, "convention"), ("negative_binomial", {"convention": "total"}, "Settings!B3")],
)
def test_an_open_choice_stops_the_run(target, kind, settings, place):
    bayesbatch.template(kind, target)
    fill_in(target, ROWS, prior="conjugate(mean=0.06, weight=100)", **settings)
    with pytest.raises(InputError, match=place):
        bayesbatch.run(target)


@pytest.mark.parametrize(
    "resave", [False, pytest.param(True, marks=pytest.mark.skipif(not SOFFICE, reason="no LibreOffice"))]
)
def test_a_filled_in_template_gives_the_answer_worked_by_hand(target, resave):
    bayesbatch.template("poisson", target)
    fill_in(target, ROWS, priors=[["007", 6, 100], [None, None, None, 0.1, 50]], convention="total")
    if resave:
        profile, folder = f"-env:UserInstallation={(target.parent / 'profile').as_uri()}", target.parent / "saved"
        command = [SOFFICE, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, target]
        subprocess.run(command, capture_output=True, check=True, timeout=120)
        target = folder / target.name
    result = bayesbatch.run(target)
    assert result.issues.empty
    assert list(result.results["segment"]) == ["007", "B"]
    assert list(result.results["estimate"]) == pytest.approx([26 / 500, 10 / 100])


def test_a_call_is_kept_and_a_name_may_be_spelt_freely(target):
    bayesbatch.template("Negative-Binomial(size=2.5)", target)
    assert settings_of(target)["family"] == "negative_binomial(size=2.5)"


@pytest.mark.parametrize(
    ("kind", "options", "error", "words"),
    [
        ("poison", {}, InputError, "Did you mean poisson.*pure_premium"),
        ("gamma(shape=-1)", {}, InputError, "shape"),
        ("pareto(minimum=1e9)", {"example": True}, UsageError, "suit only"),
        ("poisson", {"example": True, "data": pd.DataFrame()}, UsageError, "either"),
        ("poisson", {"data": pd.DataFrame({"claims": np.zeros(2**20)})}, InputError, "larger than a sheet"),
    ],
)
def test_a_request_that_cannot_be_met_writes_nothing(target, kind, options, error, words):
    with pytest.raises(error, match=words):
        bayesbatch.template(kind, target, **options)
    assert not list(target.parent.iterdir())


def test_a_users_table_arrives_unchanged(target):
    mixed = pd.Series([0.1 + 0.2, "n/a", np.nan] * len(AWKWARD_KEYS), dtype=object)[: len(AWKWARD_KEYS)]
    data = pd.DataFrame(
        {"=Key": AWKWARD_KEYS, "Claims": mixed, "<r>x</r>": np.random.default_rng(0).random(len(mixed))}
    )
    bayesbatch.template("poisson", target, data=data)
    with CalamineWorkbook.from_path(target) as book:
        rows = book.get_sheet_by_name("Data", load_merged_cells=False).to_python()
    assert rows == [list(data.columns), *data.fillna("").to_numpy().tolist()]
    cells = [cell for sheet in openpyxl.load_workbook(target) for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, {"segment": "Region, Make", "value": "Claims", "exposure": "Earned exposure", "period": "Year"}),
        ({"Zone": [1.0, 1, 2, 2]}, {"value": "Claims", "exposure": "Earned exposure", "period": "Year"}),
        ({"Notes": ["late", None, None, None], "Month": 1.0}, {"value": "Claims", "exposure": "Earned exposure"}),
        ({"Count": 2.0}, {"exposure": "Earned exposure", "period": "Year"}),
    ],
)
def test_only_columns_that_are_beyond_doubt_are_filled_in(target, more, expected):
    data = {"Make": list("abcd"), "Region": list("NNSS"), "Year": 2024.0, "Claims": 1.0, "Earned exposure": 9.5}
    bayesbatch.template("poisson", target, data=pd.DataFrame(data | more))
    assert settings_of(target) == {"family": "poisson", **expected}


def test_keys_that_have_no_header_are_copied_too(target):
    (source := target.with_name("pivot.csv")).write_text(",exposure,claims\nNorth,10.5,1\nSouth,20.5,3\n")
    fill_in(bayesbatch.template("poisson", target, data=source), convention="total", prior="gamma(shape=1, rate=9.5)")
    assert list(bayesbatch.run(target).results["estimate"]) == pytest.approx([2 / 20, 4 / 30])


def test_pure_premium_finds_each_analysis_its_own_columns(target):
    data = pd.DataFrame({"Region": ["N", "S"], "Exposure": 9.5, "Claims": 2.0, "Amount": 700.0})
    bayesbatch.template("pure_premium", target, data=data)
    assert settings_of(target, "all") == {"segment": "Region"}
    assert settings_of(target, "frequency") == {"family": "poisson", "value": "Claims", "exposure": "Exposure"}
    assert settings_of(target, "severity") == {"family": "gamma", "value": "Amount", "exposure": "Claims"}
