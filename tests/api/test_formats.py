"""Results as each release wrote them. The files in format_1 and format_2 are never made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import bayesbatch
from tests.api.test_history import assert_same_figures
from tests.api.test_recurring import NEW, assert_whole_history, cell, edited
from tests.tables import FRAME, errors_of, run

FORMAT_1, FORMAT_2 = (Path(__file__).parent / name for name in ("format_1", "format_2"))


def test_a_format_1_template_and_result_still_open():
    assert_whole_history(bayesbatch.run(NEW, previous=FORMAT_1 / "template.results.xlsx"))
    assert "2 + 60 = 62" in bayesbatch.explain(FORMAT_1 / "template.results.xlsx", "Coast")
    assert "verified" in bayesbatch.verify(FORMAT_1 / "template.results.xlsx")
    assert bayesbatch.run(FORMAT_1 / "template.xlsx").results["estimate"].iloc[0] == pytest.approx(62 / 1520.25)
    assert_whole_history(bayesbatch.run(FRAME, config=FORMAT_1 / "template.results.xlsx"))


def test_a_format_2_template_and_result_still_open():
    template, result = FORMAT_2 / "template.xlsx", FORMAT_2 / "template.results.xlsx"
    old = pd.read_excel(template, "Data", engine="calamine")
    new = old[old["period"] == 2022].assign(period=2025)
    assert_same_figures(bayesbatch.run(new, previous=result), bayesbatch.run([old, new], config=template))
    assert_same_figures(bayesbatch.run(old, config=result), bayesbatch.run(template))
    assert "4 rows, the first at row 2: exposure 2463.9, and a total of 197" in bayesbatch.explain(result, "North")


@pytest.mark.parametrize(
    ("column", "expected"), [("estimate", "estimate differs"), ("sum_exposure", "have been edited")]
)
def test_another_release_does_not_excuse_a_typed_update_or_a_sum(tmp_path, column, expected):
    result = shutil.copytree(FORMAT_1, tmp_path / "job") / "template.results.xlsx"
    edited(result, lambda sheet: setattr(cell(sheet, column, 2), "value", 0.5))
    assert expected in errors_of(bayesbatch.verify, result)


def test_verify_names_the_figures_that_another_release_computed_differently(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    run(tmp_path / "data.csv", result := tmp_path / "a.xlsx", prior="fit")
    edited(result, lambda sheet: setattr(cell(sheet, "upper", 2), "value", 0.5))
    assert "upper differs" in errors_of(bayesbatch.verify, result)
    edited(result, lambda sheet: setattr(sheet["B3"], "value", "0.1.0"), "Run")
    assert all(each in bayesbatch.verify(result) for each in ("release 0.1.0", "upper differs in 1 row. For Coast"))
    edited(result, lambda sheet: setattr(cell(sheet, "actual", 2), "value", 1))
    assert "actual differs" in errors_of(bayesbatch.verify, result)
