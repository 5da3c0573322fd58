import io
import zipfile
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import Font
from python_calamine import CalamineWorkbook

from bayesbatch.writers import sheet_rows
from tests.writers.results import AWKWARD_KEYS


def filled(table, dress=lambda sheet: None):
    """A workbook laid out by openpyxl, with the table on its second sheet."""
    book, layout, stream = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    (sheet := book.create_sheet("Data")).append(list(table))
    dress(sheet)
    book.save(layout)
    sheet_rows.write_with_rows(layout.getvalue(), {1: table}, stream)
    stream.seek(0)
    return stream


def read_back(table):
    return (
        CalamineWorkbook.from_filelike(filled(table)).get_sheet_by_name("Data", load_merged_cells=False).to_python()[1:]
    )


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_text_comes_back_exactly(dtype):
    keys = [*AWKWARD_KEYS, " padded ", "_x005F_", "_x0041_x0042_", "A&E", "\x00"]
    for some in keys, *([key] for key in keys):
        assert read_back(pd.DataFrame({"key": pd.Series(some, dtype=dtype)})) == [[key] for key in some]


def test_every_digit_comes_back_in_order_across_chunks(monkeypatch):
    monkeypatch.setattr(sheet_rows, "_CELLS_IN_A_CHUNK", 1)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"any": random.lognormal(0, 90, 7_001), "same": 0.1 + 0.2, "whole": np.arange(7_001) - 9})
    table.loc[:2, "any"] = [5e-324, 1.7976931348623157e308, -1e22]
    assert read_back(table) == table.to_numpy().tolist()


def test_blanks_are_left_out_and_infinities_are_text():
    table = pd.DataFrame(
        {
            "text": pd.array(["", None, "x"], dtype="str"),
            "figure": [np.inf, np.nan, -np.inf],
            "count": pd.array([None, 2, 2], dtype="Int64"),
            "nothing": np.nan,
            "mixed": [1.5, "n/a", None],
        }
    )
    rows = list(openpyxl.load_workbook(filled(table))["Data"].values)[1:]
    assert rows == [(None, "inf", None, None, 1.5), (None, None, 2, None, "n/a"), ("x", "-inf", 2, None, None)]


def test_text_is_cut_at_the_limit_in_utf16_units():
    rows = read_back(pd.DataFrame({"key": ["é" * 40_000, "😀" * 20_000, "x" * 32_767]}))
    assert rows == [["é" * 32_767], ["😀" * 16_383], ["x" * 32_767]]


def test_cells_take_the_style_of_their_column_and_the_sheet_gives_its_size():
    def dress(sheet):
        sheet.column_dimensions["B"].font = Font(italic=True)

    stream = filled(pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [3, 4]}), dress)
    assert [bool(cell.font.i) for cell in openpyxl.load_workbook(stream)["Data"][3]] == [False, True, False]
    with zipfile.ZipFile(stream) as archive:
        assert archive.testzip() is None
        sheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet2.xml"))
    assert sheet.find("{*}dimension").get("ref") == "A1:C3"
