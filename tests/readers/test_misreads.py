"""Files that could give a wrong answer in silence."""

import datetime
import zipfile
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from bayesbatch.core import limits
from bayesbatch.core.keys import near_duplicates
from bayesbatch.readers.formats import delimited
from tests.tables import (
    CLEAN,
    FRAME,
    HEADER,
    ROWS,
    SUMS,
    as_text,
    codes_of,
    csv_file,
    refusal_of,
    run,
    sums_of,
    workbook,
)

ONE = "segment,exposure,claims\n"


@pytest.mark.parametrize("stray", [ROWS[0], ["Coast", 2024, 1500.25, "n/a"], ["Coast", "", "$1,500", 60]])
def test_data_above_the_header_stops_the_run(tmp_path, stray):
    rows = [["Motor claims"], stray, HEADER, *ROWS[1:]]
    assert "Data!2: This row has figures" in refusal_of(workbook(tmp_path, {"Data": rows}))
    assert "data.csv:2: This row has figures" in refusal_of(csv_file(tmp_path, as_text(rows, ";")))
    assert "data-above-header" in codes_of(run(tmp_path / "data.xlsx", bad_rows="skip"))


@pytest.mark.parametrize(
    "title",
    [
        ["Rows", "", 6],
        ["", "", 2025, 2025],
        ["Total", "", 3512, 126],
        ["", "", 3512, 126],
        ["(1)", "(2)", "(3)", "(4)"],
    ],
)
def test_titles_with_numbers_are_still_titles(tmp_path, title):
    assert sums_of(run(workbook(tmp_path, {"Data": [title, HEADER, *ROWS]}))) == SUMS


def test_a_prior_above_its_header_stops_the_run(tmp_path):
    priors = [["Coast", "gamma", 9, 90], ["segment", "distribution", "shape", "rate"], ["", "gamma", 2, 20]]
    book = workbook(tmp_path, {"Data": [HEADER, *ROWS], "Priors": priors})
    assert "Priors!1: This row has figures" in refusal_of(book, prior=None, bad_rows="skip")


@pytest.mark.parametrize(("good", "slips"), [(3, 1), (3000, 1), (3000, 3)])
@pytest.mark.parametrize("first", [True, False])
def test_a_few_slips_never_set_the_decimal_mark(tmp_path, good, slips, first):
    lines = ['A,"14,200",1\n' * good, 'A,"14,20",1\n' * slips]
    text = ONE + "".join(lines[::-1] if first else lines)
    assert f'data.csv:{2 if first else good + 2}, column exposure: "14,20"' in refusal_of(csv_file(tmp_path, text))
    skipped = run(csv_file(tmp_path, text), bad_rows="skip", totals="none")
    assert skipped.results["exposure"].item() == 14_200 * good
    semicolons = text.replace(',"', ";").replace('",', ";").replace(",", ";", 2)
    assert "[ambiguous-decimal]" in refusal_of(csv_file(tmp_path, semicolons))


@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_row_names_never_shift_the_columns(tmp_path, separator):
    def written_by_r(note):
        rows = [[f'"{at}"', 10 + at, 100 * at, at, note] for at in (1, 2, 3)]
        return csv_file(tmp_path, as_text([['"segment"', '"exposure"', '"claims"', '"note"'], *rows], separator))

    assert sums_of(run(written_by_r('"x"'), totals="none")) == {"11": (100, 1), "12": (200, 2), "13": (300, 3)}
    if separator != " ":
        assert "row.names" in refusal_of(written_by_r(""))


def test_a_surplus_field_that_could_be_at_either_end_is_refused(tmp_path):
    assert "one field more" in refusal_of(csv_file(tmp_path, ONE + "1,100,5,7\n2,200,9,4\n"))


def test_a_guessed_encoding_shows_a_key(tmp_path):
    polish = csv_file(tmp_path, ONE + "Poznan,5,1\nŁódź,10,1\n", encoding="cp1250")
    (issue,) = run(polish).issues.itertuples()
    assert (issue.code, issue.where) == ("guessed-encoding", "data.csv:3, column segment")
    assert '"£ódŸ"' in issue.message
    assert not codes_of(run(polish, encoding="cp1250"))
    assert not codes_of(run(csv_file(tmp_path, "Zürich office\n" + ONE + "A,5,1\n", encoding="cp1252")))


def test_one_stray_byte_does_not_garble_keys_in_silence(tmp_path):
    (tmp_path / "data.csv").write_bytes(b"\xa3 sterling\n" + CLEAN.encode())
    result = run(tmp_path / "data.csv")
    assert "Málaga" in sums_of(result) or "MÃ¡laga" in result.issues["message"].item()


def test_full_width_letters_are_one_key_and_a_key_keeps_its_spelling():
    frame = FRAME.assign(segment=["Coast", "Ｃｏａｓｔ", "50 m²", "50 m²", "Málaga", "Málaga"])
    result = run(frame)
    assert list(sums_of(result)) == ["Coast", "50 m²", "Málaga"]
    assert not codes_of(result)


@pytest.mark.parametrize(
    "pair", [("North", "North."), ("02134", "2134"), ("7", "7.0"), ("North East", "North-East"), ("Málaga", "Malaga")]
)
def test_keys_that_look_alike(pair):
    assert near_duplicates(pa.array([pair[0], "South", pair[1]], pa.large_string())) == [pair]


def test_keys_that_only_a_sign_tells_apart_do_not_look_alike():
    keys = ["AA", "AA+", "AA-", "1.1", "11", "1-1", "-1", "1", "<5", "5", "0", "10", "", "バ", "ハ"]
    assert near_duplicates(pa.array(keys, pa.large_string())) == []


LONG = [Decimal("12345678901234567890"), Decimal("12345678901234567891")]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (pa.array(LONG), [str(each) for each in LONG]),
        (pa.array([Decimal("100.00"), Decimal("1.50")]), ["100", "1.5"]),
        (pa.array([b"North", b"\xff\x00"]), ["North", "ff00"]),
        (pa.array([0, 3_000_000], pa.date32()), ["1970-01-01", "10183-09-21"]),
    ],
)
def test_typed_keys_are_exact_text(tmp_path, keys, expected):
    exposure = pa.array([Decimal("1.150"), Decimal("2.300")])
    table = pa.table({"segment": keys, "exposure": exposure, "claims": [1, 0]})
    pyarrow.parquet.write_table(table, tmp_path / "data.parquet")
    for source in [tmp_path / "data.parquet", *([] if keys.type == pa.date32() else [table.to_pandas()])]:
        results = run(source).results
        assert (results["segment"].tolist(), results["exposure"].tolist()) == (expected, [1.15, 2.3])


def test_a_duration_is_named(tmp_path):
    hours = FRAME.assign(exposure=datetime.timedelta(hours=26.5))
    assert '"26:30:00" is a duration' in refusal_of(hours)


def test_a_header_too_long_for_a_cell(tmp_path):
    path = csv_file(tmp_path, CLEAN.replace("segment", name := "h" * 40_000))
    assert "[past-limit]" in refusal_of(path, segment=name)
    assert len(run(path, tmp_path / "out.xlsx", segment="year", period="none").results) == 2


def test_a_long_line_is_refused_even_if_it_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2**19)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**18)
    text = "segment,exposure,claims,note\nA,1,1," + "x" * (2**19 + 2**17) + "\n"
    assert "[past-limit]" in refusal_of(csv_file(tmp_path, text))


def scratch_book(folder, top, cell):
    """The table on one sheet, and four more sheets that each have a stray cell."""
    with xlsxwriter.Workbook(folder / "data.xlsx") as book:
        for number in range(4):
            sheet = book.add_worksheet(f"Scratch {number}")
            sheet.write_row("A1", top)
            sheet.write(cell, "x")
        sheet = book.add_worksheet("Claims")
        for number, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(number, 0, row)
    return folder / "data.xlsx"


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
@pytest.mark.parametrize("cell", ["BZ1048576", "AK1048576"])
def test_only_the_size_of_the_data_sheet_matters(tmp_path, resave, suffix, cell):
    def saved(top):
        path = scratch_book(tmp_path, top, cell)
        return path if suffix == "xlsx" else resave(path, suffix)

    assert sums_of(run(saved(["notes"]))) == SUMS
    assert "[ambiguous-sheet]" in refusal_of(saved(HEADER))


def test_an_ods_password_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "locked.ods", "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest><manifest:encryption-data/></manifest>")
        archive.writestr("content.xml", bytes(range(256)))
    assert "password" in refusal_of(tmp_path / "locked.ods")


def test_an_xls_is_read_though_its_hidden_rows_cannot_be(tmp_path, resave, monkeypatch):
    monkeypatch.setattr("xlrd.open_workbook", lambda **_: 1 / 0)
    result = run(resave(workbook(tmp_path, {"Data": [HEADER, *ROWS]}), "xls"))
    assert (sums_of(result), codes_of(result)) == (SUMS, {"hidden-rows"})


def test_an_xls_password_is_named(tmp_path, resave):
    path = resave(workbook(tmp_path, {"Data": [HEADER, *ROWS]}), "xls")
    content = bytearray(path.read_bytes())
    second_record = content.index(bytes.fromhex("0908100000060500")) + 20
    content[second_record : second_record + 2] = b"\x2f\0"  # FilePass, in [MS-XLS] 2.4.117
    path.write_bytes(content)
    assert "password" in refusal_of(path)
