import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.pipeline.result import Comparison
from bayesbatch.writers.output import write_findings, write_issues
from tests.writers.findings import AWKWARD_KEYS, analysis_of, backtest_findings, findings_of, numbered, poisson_table

SPOOLED = 2_500
"""Enough segments for Results to be written through a spool file."""


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out.xlsx"


def written(findings, target):
    write_findings(findings, target)
    return openpyxl.load_workbook(target)


def rows_of(target, sheet):
    with CalamineWorkbook.from_path(target) as book:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python()


def words_of(sheet):
    return " | ".join(str(cell) for row in sheet.values for cell in row if cell is not None)


def test_sheets_come_in_order_and_only_where_they_have_content(target):
    table = numbered(5)
    plain = written(findings_of(analysis_of(table)), target)
    assert plain.sheetnames == ["Summary", "Results", "Charts", "Issues", "Reconciliation", "Guide", "Run"]

    levels = pd.DataFrame({"level": ["region"], "estimate": [0.5]})
    priors = pd.DataFrame({"segment": ["007", None], "shape": [2.0, 0.1 + 0.2]})
    analyses = analysis_of(table, "frequency", levels=levels), analysis_of(table, "Bob's cost")
    full = written(findings_of(*analyses, prior_fit=pd.DataFrame({"method": ["fit"]}), priors=priors), target)
    assert ", ".join(full.sheetnames) == (
        "Summary, frequency, Bob's cost, Charts, Levels, Prior fit, Issues, Reconciliation, Priors, Guide, Run"
    )
    assert rows_of(target, "Levels") == [["analysis", "level", "estimate"], ["frequency", "region", 0.5]]
    assert rows_of(target, "Priors") == [["segment", "shape"], ["007", 2.0], ["", 0.1 + 0.2]]
    assert rows_of(target, "Run") == [["name", "value"], ["format", "1"], ["folder", target.parent.name]]


def test_a_backtest_gives_its_verdict_and_scores(target):
    book = written(backtest_findings(), target)
    assert book.sheetnames == ["Summary", "Backtest", "Issues", "Reconciliation", "Guide", "Run"]
    assert "The posterior predicted best." in words_of(book["Summary"])
    assert "posterior, half-life 4 | 0.00033 | 124.0 | 1.012 | 0.96" in words_of(book["Summary"])


@pytest.mark.parametrize("extra", [0, SPOOLED])
@pytest.mark.parametrize("keys", [AWKWARD_KEYS, [key for key in AWKWARD_KEYS if not key.startswith("<r>")]])
def test_keys_and_doubles_come_back_exactly(target, keys, extra):
    table = poisson_table([*keys, *map(str, range(extra))])
    table.loc[:3, "sd"] = [5e-324, 1.7976931348623157e308, 0.1 + 0.2, np.nan]
    table["segment"] = table["segment"].astype("category")
    table.loc[1, "first_row"] = pd.NA
    write_findings(findings_of(analysis_of(table)), target)
    assert rows_of(target, "Results") == [list(table.columns), *table.astype(object).fillna("").to_numpy().tolist()]


def test_users_text_is_never_a_formula_a_link_or_markup(target):
    table = poisson_table(["=1+1", "https://example.com/", "<r><t>x</t></r>", "{=A1}"]).rename(
        columns={"segment": "=A1"}
    )
    problems = [warning(Code.FOOTNOTE, "=B2", "=cmd|' /c calc'!A0"), warning(Code.FOOTNOTE, "", "<r>&</r>")]
    book = written(findings_of(analysis_of(table, keys=("=A1",)), problems=problems, source="=2+2"), target)
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    for sheet in ("Summary", "Results", "Charts"):
        assert all(key in words_of(book[sheet]) for key in table["=A1"])
    assert book["Results"]["A1"].value == "=A1"


@pytest.mark.parametrize("count", [0, 1, 15, SPOOLED])
def test_the_archive_is_well_formed(target, count):
    table = poisson_table([*AWKWARD_KEYS, *map(str, range(count))][:count])
    table.loc[table.index[-1:], "flags"] = "no_data"
    write_findings(findings_of(analysis_of(table)), target)
    with zipfile.ZipFile(target) as archive:
        assert archive.testzip() is None
        assert len(set(archive.namelist())) == len(archive.namelist()) == target.read_bytes().count(b"PK\x03\x04")
        for name in archive.namelist():
            rows = [row.get("r") for row in ElementTree.fromstring(archive.read(name)).iterfind("{*}sheetData/{*}row")]
            assert len(rows) == len(set(rows)), name


def test_a_column_name_in_an_axis_title_is_no_reference(target):
    write_findings(findings_of(replace(analysis_of(numbered(3)), quantity="=Run!A1")), target)
    with zipfile.ZipFile(target) as archive:
        chart = ElementTree.fromstring(archive.read("xl/charts/chart1.xml"))
    assert all(formula.text.startswith("Charts!") for formula in chart.iterfind(".//{*}f"))
    assert "=Run!" in "".join(chart.itertext())


def test_text_too_long_for_a_cell_is_cut(target):
    table = poisson_table(["é" * 40_000, "short"])
    book = written(findings_of(analysis_of(table), problems=[warning(Code.FOOTNOTE, "", "y" * 50_000)]), target)
    assert book["Results"]["A2"].value == "é" * 32_767
    assert book["Issues"]["D2"].value == "y" * 32_767


def test_results_freeze_their_keys_and_set_the_audit_apart(target):
    table = numbered(4)
    table.insert(0, "region", "North")
    sheet = written(findings_of(analysis_of(table, keys=("region", "segment"))), target)["Results"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("C2", "A1:AA5")
    grouped = [each.min for each in sheet.column_dimensions.values() if each.outline_level]
    assert sheet.cell(1, min(grouped)).value == "convention"


def test_a_flagged_row_differs_by_more_than_colour(target):
    table = numbered(3).assign(flags=["overdispersed", "overdispersed prior_conflict", "overdispersed"])
    book = written(findings_of(analysis_of(table)), target)
    assert [bool(cell.font.b and cell.font.i) for cell in book["Results"]["A"][1:]] == [False, True, False]
    guide = {name: meaning for topic, name, meaning in book["Guide"].values if topic == "Flag"}
    assert guide == {"prior_conflict": Flag.PRIOR_CONFLICT.value, "overdispersed": Flag.OVERDISPERSED.value}


def test_the_guide_explains_just_the_columns_that_are_present(target):
    table = numbered(3)
    guide = written(findings_of(analysis_of(table)), target)["Guide"]
    assert [name for topic, name, _ in guide.values if topic.endswith("column")] == list(table.columns[1:])


def test_the_summary_is_one_page_that_leaves_out_repeats(target):
    table = numbered(40).assign(change=0.0)
    table.loc[[7, 9], "change"] = [0.001, -0.002]
    comparison = Comparison("june.xlsx", table[["segment"]].tail(1), pd.DataFrame({"segment": ["Gone"]}))
    problems = [
        warning(Code.FOOTNOTE, "Data!A9", "First."),
        Issue(Code.FOOTNOTE, "Data!A10", "Again.", "warning", True),
    ]
    book = written(findings_of(analysis_of(table, comparison=comparison), problems=problems), target)
    words = words_of(book["Summary"])
    for part in (
        "1 warning.",
        "Data!A9: First.",
        "Poisson counts",
        "gamma(shape=8",
        "17 rows and used 15",
        "2 (total rows)",
    ):
        assert part in words
    assert "Again." not in words
    assert "Again." in words_of(book["Issues"])
    assert "june.xlsx. New segments: S39. Missing segments: Gone." in words
    assert re.findall(r"S\d+", words.partition("Largest changes")[2]) == ["S9", "S7"]
    assert book["Summary"].sheet_properties.pageSetUpPr.fitToPage
    assert {book["Summary"].page_setup.fitToWidth, book["Summary"].page_setup.fitToHeight} <= {None, 1}


@pytest.mark.parametrize("count", [5, SPOOLED])
def test_charts_draw_the_extremes_with_their_intervals(target, count):
    table = numbered(count)
    write_findings(findings_of(analysis_of(table)), target)
    header, *rows = rows_of(target, "Charts")
    points = pd.DataFrame(rows, columns=header)
    ranked = points[points["chart"] == "ranked"]
    assert len(ranked) == min(count, 30)
    assert len(points) <= 230
    assert ranked["estimate"].is_monotonic_increasing
    assert list(ranked["estimate"].iloc[[0, -1]]) == [table["estimate"].min(), table["estimate"].max()]
    source = table.set_index("segment").loc[ranked["segment"]]
    np.testing.assert_allclose(ranked["estimate"] - ranked["to_lower"], source["lower"])
    np.testing.assert_allclose(ranked["estimate"] + ranked["to_upper"], source["upper"])

    with zipfile.ZipFile(target) as archive:
        charts = [ElementTree.fromstring(archive.read(f"xl/charts/chart{number}.xml")) for number in (1, 2)]
    assert [len(chart.findall(".//{*}title")) for chart in charts] == [3, 3]
    scaling = charts[0].find(".//{*}valAx/{*}scaling")
    assert float(scaling.find("{*}min").get("val")) <= source["lower"].min()
    assert float(scaling.find("{*}max").get("val")) >= source["upper"].max()
    for side, name in (("minus", "to_lower"), ("plus", "to_upper")):
        letter = "ABCDEFGH"[header.index(name)]
        assert charts[0].findtext(f".//{{*}}{side}//{{*}}f") == f"Charts!${letter}$2:${letter}${len(ranked) + 1}"
    assert charts[1].findtext(".//{*}xVal//{*}f") == f"Charts!$C${len(ranked) + 2}:$C${len(points) + 1}"


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[["sum_exposure", "posterior_eta"]],
        lambda table: table.drop(columns="segment").assign(estimate=np.nan, lower=np.nan, upper=np.nan, sd=np.nan),
        lambda table: table[["estimate"]],
        lambda table: table.drop(columns="segment").assign(upper=np.inf, observed=np.inf, log_marginal=-np.inf),
        lambda table: table.drop(columns="segment").assign(estimate=0.0, lower=0.0, upper=0.0, sd=0.0, exposure=0.0),
    ],
)
@pytest.mark.parametrize("suffix", [".xlsx", ".html"])
def test_tables_without_keys_or_figures_are_still_summarised(target, change, suffix):
    table, target = change(numbered(1)), target.with_suffix(suffix)
    write_findings(findings_of(analysis_of(table, keys=())), target)
    text = target.read_text("utf-8") if suffix == ".html" else words_of(openpyxl.load_workbook(target)["Summary"])
    assert "1 segment," in text
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", text))


def test_a_refused_run_lists_its_issues(target):
    write_issues([Issue(Code.NOT_A_NUMBER, "Data!B3", "=1+1 is not a number.")], target)
    assert rows_of(target, "Issues") == [
        ["severity", "code", "where", "message"],
        ["error", "not-a-number", "Data!B3", "=1+1 is not a number."],
    ]


def test_a_result_imports_no_slow_library(target):
    script = (
        "import sys, pathlib; from tests.writers.findings import *;"
        "from bayesbatch.writers.output import write_findings;"
        "write_findings(findings_of(analysis_of(numbered(5))), pathlib.Path(sys.argv[1]));"
        "print({'openpyxl', 'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, target], cwd=Path(__file__).parents[2], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"set()", b"")
