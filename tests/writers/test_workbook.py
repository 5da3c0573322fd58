import json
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

import bayesbatch
from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Code, warning
from tests.writers.results import (
    AWKWARD_KEYS,
    POISSON,
    TYPED,
    claims,
    result_of,
    rows_of,
    table_of,
    tariff,
    words_of,
    yearly,
)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out.xlsx"


def written(result, target):
    result.write(target, force=True)
    return openpyxl.load_workbook(target)


def charts_of(target):
    with zipfile.ZipFile(target) as archive:
        names = sorted(name for name in archive.namelist() if name.startswith("xl/charts/chart"))
        return [ElementTree.fromstring(archive.read(name)) for name in names]


def test_sheets_come_in_order_and_empty_ones_are_hidden(target):
    book = written(result_of(5), target)
    assert book.sheetnames == ["Summary", "Results", "Charts", "Check", "Issues", "Reconciliation", "Guide", "Run"]
    assert [sheet.title for sheet in book if sheet.sheet_state == "hidden"] == ["Issues", "Reconciliation"]
    data = claims(5).astype({"claims": object})
    data.loc[2, "claims"] = "oops"
    book = written(bayesbatch.run(data, bad_rows="skip", **TYPED), target)
    assert {sheet.sheet_state for sheet in book} == {"visible"}


def test_further_tables_are_stacked_by_analysis(target):
    data = yearly(12, inflation=1.3)
    book = written(bayesbatch.run(data, analysis={"fitted": POISSON, "as typed": TYPED}), target)
    assert ", ".join(book.sheetnames) == (
        "Summary, fitted, as typed, Charts, Check, Periods, Prior fit, Issues, Reconciliation, History, Guide, Run"
    )
    history = table_of(target, "History")
    assert history.groupby("analysis")["actual"].sum().to_dict() == dict.fromkeys(
        ["as typed", "fitted"], data["claims"].sum()
    )
    assert set(table_of(target, "Periods")["analysis"]) == {"fitted"}
    assert json.loads(dict(rows_of(target, "Run"))["sheet:History"]) == list(history)


def test_a_backtest_gives_its_verdict_and_scores(target):
    result = bayesbatch.backtest(yearly(20), **POISSON)
    assert written(result, target).sheetnames == ["Summary", "Backtest", "Issues", "Reconciliation", "Guide", "Run"]
    assert result.backtest.verdict[0] in words_of(target, "Summary")
    shown = [cell for row in rows_of(target, "Summary") if row[0] == "pooled" for cell in row[2:3]]
    assert shown == pytest.approx(list(result.results.query("method == 'pooled'")["squared_error"]))


@pytest.mark.parametrize("extra", [0, 7_000])
def test_results_come_back_exactly(target, extra):
    result = result_of([*AWKWARD_KEYS, *(f"S{number}" for number in range(extra))])
    result.write(target)
    table = result.results
    assert rows_of(target, "Results") == [list(table.columns), *table.astype(object).fillna("").to_numpy().tolist()]


def test_users_text_is_never_a_formula_a_link_or_markup(target):
    keys = ["=1+1", "https://example.com/", "<r><t>x</t></r>", "{=A1}"]
    data = claims(keys).rename(columns={"segment": "=A1", "claims": "Run!A1"})
    result = bayesbatch.run(data, segment="=A1", value="Run!A1", **TYPED)
    problems = [warning(Code.FOOTNOTE, "=B2", "=cmd|' /c calc'!A0"), warning(Code.FOOTNOTE, "", "<r>&</r>")]
    book = written(replace(result, problems=problems, source="=2+2"), target)
    cells = [cell for sheet in book if sheet.title != "Check" for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    for sheet in ("Summary", "Results", "Charts"):
        assert all(key in words_of(target, sheet) for key in keys)
    assert (book["Results"]["A1"].value, book["Issues"]["D3"].value) == ("=A1", "<r>&</r>")
    for chart in charts_of(target):
        assert all(formula.text.startswith("Charts!") for formula in chart.iterfind(".//{*}f"))
        assert "Run!" in "".join(chart.itertext())


def test_text_too_long_for_a_cell_is_cut_in_utf16_units(target):
    book = written(
        replace(result_of(["😀" * 20_000, "short"]), problems=[warning(Code.FOOTNOTE, "", "😀" * 20_000)]), target
    )
    assert book["Results"]["A2"].value == book["Issues"]["D2"].value == "😀" * 16_383


def test_results_freeze_their_keys_and_print_only_the_answers(target):
    result = bayesbatch.run(claims(4).assign(region="North"), segment=["region", "segment"], **TYPED)
    sheet = written(result, target)["Results"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("C2", sheet.dimensions)
    grouped = [each.min for each in sheet.column_dimensions.values() if each.outline_level]
    assert sheet.cell(1, min(grouped)).value == "convention"
    printed = [cell.value for cell in sheet[sheet.print_area.partition("!")[2].replace("$", "")][0]]
    assert {"region", "estimate", "upper", "verdict"} <= set(printed)
    assert not [name for name in printed if name.startswith("posterior_")]


def test_only_a_flag_that_sets_rows_apart_marks_them(target):
    data = claims(40)
    data.loc[7, "claims"] *= 30
    book = written(result := bayesbatch.run(data, **TYPED), target)
    assert "outside_funnel" in result.results["flags"][7]
    rules = {str(each.sqref): each.rules[0] for each in book["Results"].conditional_formatting}
    assert re.findall(r'FIND\("(\w+)"', rules["A2:A41"].formula[0]) == ["prior_conflict"]
    assert rules["A2:A41"].dxf.font.i
    guide = {name: meaning for topic, name, meaning in book["Guide"].values if topic == "Flag"}
    assert guide == {flag.word: flag.value for flag in (Flag.PRIOR_CONFLICT, Flag.OUTSIDE_FUNNEL)}


def test_the_guide_explains_just_the_columns_that_are_present(target):
    guide = written(result := result_of(3), target)["Guide"]
    assert [name for topic, name, _ in guide.values if topic.endswith("column")] == list(result.results.columns[1:])


def test_the_summary_is_one_page_with_findings_first_and_method_last(target):
    sheet = written(result_of(40, prior="gamma(shape=900, rate=100)"), target)["Summary"]
    headings = [cell.value for cell in sheet["A"] if cell.font.sz == 12]
    assert headings == ["Findings", "Warnings", "Method"]
    assert sheet.sheet_properties.pageSetUpPr.fitToPage
    assert {sheet.page_setup.fitToWidth, sheet.page_setup.fitToHeight} <= {None, 1}


@pytest.mark.parametrize("count", [5, 2_500])
def test_charts_draw_the_extremes_and_all_that_the_summary_names(target, count):
    (result := result_of(count, threshold=0.1)).write(target)
    table, points = result.results.set_index("segment"), table_of(target, "Charts")
    ranked, spread = (part for _, part in points.groupby("chart", sort=False))
    assert (len(ranked), len(spread)) == (min(count, 30), min(count, 200))
    assert ranked["estimate"].is_monotonic_decreasing
    assert list(ranked["estimate"].iloc[[0, -1]]) == [table["estimate"].max(), table["estimate"].min()]
    named = set(re.findall(r"\bS\d+", words_of(target, "Summary")))
    assert len(named) >= min(count, 10)
    assert named <= set(ranked["segment"]) & set(spread["segment"])

    source, (bars, scatter) = table.loc[ranked["segment"]], charts_of(target)
    np.testing.assert_allclose(ranked["estimate"] - ranked["to_lower"], source["lower"])
    np.testing.assert_allclose(ranked["estimate"] + ranked["to_upper"], source["upper"])
    scaling = bars.find(".//{*}valAx/{*}scaling")
    assert float(scaling.find("{*}min").get("val")) <= source["lower"].min()
    assert float(scaling.find("{*}max").get("val")) >= source["upper"].max()
    assert float(bars.find(".//{*}catAx/{*}crossesAt").get("val")) == pytest.approx(0.08)
    for side, name in (("minus", "to_lower"), ("plus", "to_upper")):
        letter = "ABCDEFGH"[list(points).index(name)]
        assert bars.findtext(f".//{{*}}{side}//{{*}}f") == f"Charts!${letter}$2:${letter}${len(ranked) + 1}"
    assert scatter.findtext(".//{*}xVal//{*}f") == f"Charts!$C${len(ranked) + 2}:$C${len(points) + 1}"


@pytest.mark.parametrize(("family", "neutral"), [("poisson", 1), ("binomial", 1), ("normal(variance=0.1)", 0)])
def test_each_factor_has_a_chart_about_its_neutral_value(target, family, neutral):
    result = bayesbatch.run(
        tariff(), target, segment=["zone", "age"], value="claims", exposure="exposure", **POISSON | {"family": family}
    )
    points, levels = table_of(target, "Charts").groupby("chart", sort=False), result.relativities.groupby("factor")
    assert list(points.groups)[1:] == ["Relativities by age", "Relativities by zone"]
    for name, chart in zip(("age", "zone"), charts_of(target)[1:], strict=True):
        drawn, source = points.get_group(f"Relativities by {name}"), levels.get_group(name)
        assert list(drawn["segment"]) == list(source["level"])
        np.testing.assert_allclose(drawn["estimate"] - drawn["to_lower"], source["lower"])
        assert float(chart.find(".//{*}catAx/{*}crossesAt").get("val")) == neutral


@pytest.mark.parametrize(
    ("exposure", "count", "settings"),
    [
        (10.0, 3, {"family": "kernel", "prior": "conjugate(eta=1, tau=2)"}),
        (10.0, 0, {"prior": "gamma(shape=0, rate=0)"}),
        (0.0, 0, {}),
        (1.0, 3, {"family": "gamma(shape=0.2)", "prior": "gamma(shape=0.5, rate=1)"}),
        (1.0, 0, {"family": "normal(variance=1)", "prior": "normal(mean=0, sd=1)"}),
    ],
)
@pytest.mark.parametrize("suffix", [".xlsx", ".html"])
def test_a_result_with_no_keys_and_few_figures_is_still_summarised(target, exposure, count, settings, suffix):
    data, target = pd.DataFrame({"exposure": [exposure], "value": [count]}), target.with_suffix(suffix)
    bayesbatch.run(data, segment="none", exposure="exposure", **TYPED | settings).write(target)
    text = target.read_text("utf-8") if suffix == ".html" else words_of(target, "Summary")
    assert "1 segment," in text
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", text))


def test_a_refused_run_lists_its_issues(target):
    with pytest.raises(bayesbatch.InputError):
        bayesbatch.run(claims(3).assign(claims=["1", "=1+1", "2"]), target, **TYPED)
    header, (severity, code, _, message) = rows_of(target.with_name("out.issues.xlsx"), "Issues")
    assert (header, severity, code) == (["severity", "code", "where", "message"], "error", "not-a-number")
    assert "=1+1" in message


def test_a_result_imports_no_slow_library(target):
    script = (
        "import sys; from tests.writers.results import result_of; result_of(5).write(sys.argv[1]);"
        "print({'openpyxl', 'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, target], cwd=Path(__file__).parents[2], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"set()", b"")
