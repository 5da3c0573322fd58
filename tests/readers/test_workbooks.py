import datetime
import struct
import zipfile

import openpyxl
import pytest

from bayesbatch.core import limits
from tests.tables import CLEAN, HEADER, ROWS, SUMS, codes_of, csv_file, refusal_of, run, sums_of, workbook

TABLE = [HEADER, *ROWS]


def merge_and_hide(sheet):
    for top in (1, 3, 5):
        sheet.merge_range(top, 0, top + 1, 0, ROWS[top - 1][0])
    sheet.set_row(2, options={"hidden": True})


@pytest.mark.usefixtures("tiny_chunks")
def test_merged_keys_and_hidden_rows(tmp_path):
    result = run(workbook(tmp_path, {"Data": TABLE}, finish=merge_and_hide))
    assert sums_of(result) == SUMS
    assert result.issues["message"].item().startswith("1 hidden or filtered row counted as data (3)")


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "xls"])
def test_what_another_program_saves(tmp_path, resave, suffix):
    def finish(sheet):
        merge_and_hide(sheet)
        sheet.write_formula("D2", "=30*2", value="")

    result = run(resave(workbook(tmp_path, {"Data": TABLE}, finish=finish), suffix))
    assert sums_of(result) == SUMS
    assert codes_of(result) == {"hidden-rows"}


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "xls"])
def test_an_error_cell_is_never_zero(tmp_path, resave, suffix):
    path = workbook(tmp_path, {"Data": TABLE}, finish=lambda sheet: sheet.write_formula("D3", "=1/0", value=""))
    assert "Data!D3" in refusal_of(resave(path, suffix))


def test_a_table_away_from_the_corner_keeps_its_addresses(tmp_path):
    rows = [[None, None, *row] for row in TABLE]
    rows[2][5] = datetime.date(2025, 1, 2)
    path = workbook(tmp_path, {"Read me": [["Draft"]], "My book": [[], [], [None, "Title"], [], *rows]})
    assert "'My book'!F7: \"2025-01-02\" is not a number" in refusal_of(path)


def test_the_sheet_is_never_guessed(tmp_path):
    path = workbook(tmp_path, {"Old": TABLE[:3], "New": TABLE})
    assert "could be on Old or New" in refusal_of(path)
    assert sums_of(run(path, sheet="new")) == SUMS
    assert "Did you mean New?" in refusal_of(path, sheet="Neww")
    assert sums_of(run(workbook(tmp_path, {"Other": TABLE[:3], "DATA": TABLE}))) == SUMS


def test_a_hidden_sheet_is_passed_over(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, {"Old": TABLE[:3], "New": TABLE}))
    book["Old"].sheet_state = "hidden"
    book.active = 1
    book.save(path)
    assert sums_of(run(path)) == SUMS


def test_formulas_with_no_value_stop_the_run_only_where_they_are_used(tmp_path):
    path = workbook(tmp_path, {"Data": TABLE}, finish=lambda sheet: sheet.write_formula("D3", "=40+5"))
    assert "Data!D3: This formula has never been calculated" in refusal_of(path, bad_rows="skip")
    book = openpyxl.load_workbook(path)
    book["Data"].append(['="Lakes"', "=2025", "=5", "=1"])
    book.save(path)
    assert "Data!A8: This formula" in refusal_of(path)
    aside = workbook(tmp_path, {"Data": TABLE}, finish=lambda sheet: sheet.write_formula("F3", "=D3/C3"))
    assert sums_of(run(aside)) == SUMS


def test_a_setting_that_was_never_calculated_is_not_taken_as_blank(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, {"Data": TABLE, "Settings": [["setting", "value"]]}))
    book["Settings"].append(["half_life", "=1+1"])
    book.save(path)
    assert "Settings!B2: This formula" in refusal_of(path)


@pytest.mark.parametrize("cell", ["XFD5000", "XFD1048576", "BZ1048576"])
def test_a_far_stray_cell_is_refused_before_it_is_loaded(tmp_path, cell):
    message = refusal_of(workbook(tmp_path, {"Data": TABLE}, finish=lambda sheet: sheet.write(cell, "x")))
    assert f"column {cell.rstrip('0123456789')}" in message
    assert "[past-limit]" in message


def test_a_near_stray_cell_and_far_formatting_do_no_harm(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, {"Data": TABLE}))
    book["Data"]["XFD20"] = "x"
    book["Data"]["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert sums_of(run(path)) == SUMS


@pytest.mark.parametrize(
    ("limit", "size"), [("UNZIPPED_BYTES", 100), ("UNZIPPED_BYTES", 10_000), ("SHARED_TEXT_BYTES", 100)]
)
def test_the_unzipped_size_is_limited(tmp_path, monkeypatch, limit, size):
    monkeypatch.setattr(limits, limit, size)
    assert "unzips to" in refusal_of(workbook(tmp_path, {"Data": TABLE}))


def test_files_that_are_not_what_they_seem(tmp_path):
    assert "not really a .xlsx" in refusal_of(csv_file(tmp_path, CLEAN, "text.xlsx"))
    assert "empty" in refusal_of(csv_file(tmp_path, "", "empty.xlsx"))
    (tmp_path / "locked.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le"))
    assert "password" in refusal_of(tmp_path / "locked.xlsx")
    with zipfile.ZipFile(tmp_path / "letter.xlsx", "w") as archive:
        archive.writestr("word/document.xml", "<a/>")
    assert "not a workbook" in refusal_of(tmp_path / "letter.xlsx")
    assert sums_of(run(workbook(tmp_path, {"Data": TABLE}, "really a workbook.csv"))) == SUMS


def binary_workbook(path, rows, hidden=(), margin=0, top=0):
    """An .xlsb file, put together from the records that [MS-XLSB] defines."""

    def record(kind, body=b""):
        return (bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1)) + record(145)
    for number, row in enumerate(rows, top):
        sheet += record(0, struct.pack("<IIHBBBI", number, 0, 300, 0, 16 * (number in hidden), 0, 0))
        for column, value in enumerate(row, margin):
            place = struct.pack("<II", column, 0)
            sheet += (
                record(6, place + text(value))
                if isinstance(value, str)
                else record(5, place + struct.pack("<d", value))
            )
    book = record(131) + record(143) + record(156, struct.pack("<II", 0, 1) + text("rId1") + text("Data"))
    links = '<Relationships><Relationship Id="rId1" Target="worksheets/sheet7.bin"/></Relationships>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.bin", book + record(144) + record(157, bytes(26)) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", links)
        archive.writestr("xl/worksheets/sheet7.bin", sheet + record(146) + record(130))
    return path


def test_binary_workbooks(tmp_path):
    result = run(binary_workbook(tmp_path / "data.xlsb", TABLE, hidden=[2]))
    assert sums_of(result) == SUMS
    assert "(3)" in result.issues["message"].item()
    assert "[past-limit]" in refusal_of(binary_workbook(tmp_path / "far.xlsb", TABLE, margin=16_000, top=1_000_000))
