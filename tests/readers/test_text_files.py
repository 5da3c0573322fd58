import pytest

from bayesbatch.core import limits
from tests.tables import CLEAN, HEADER, ROWS, SUMS, as_text, codes_of, csv_file, refusal_of, run, sums_of

ONE = "segment,exposure,claims\n"


@pytest.fixture(params=["whole", "in tiny chunks"], autouse=True)
def either_way(request):
    if request.param != "whole":
        request.getfixturevalue("tiny_chunks")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        as_text([HEADER]) + as_text(ROWS).replace("\n", ",\n"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        as_text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]], ", "),
        as_text([[f'"{cell}" ' for cell in row] for row in [HEADER, *ROWS]], ","),
        'Claims, by "region\n\nExported;today\n' + CLEAN,
        "segment,year,Figures,\n,,exposure,claims\n" + as_text(ROWS),
        as_text([[*HEADER, "size"], *([*row, '5" pipe'] for row in ROWS)]),
        as_text([[*HEADER, "note"], *([*row, '"two\nlines, ""quoted"""'] for row in ROWS)]),
        CLEAN + "\x1a",
    ],
)
def test_forms_give_the_clean_result(tmp_path, text):
    assert sums_of(run(csv_file(tmp_path, text))) == SUMS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert sums_of(run(csv_file(tmp_path, CLEAN, "DATA.TXT", encoding))) == SUMS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_late_accent_is_not_garbled(tmp_path, encoding, monkeypatch):
    monkeypatch.setattr("bayesbatch.readers.formats.delimited.CHUNK_BYTES", 2**16)
    path = csv_file(tmp_path, ONE + "Coast,1,0\n" * 50_000 + "Zürich,2,1\n", encoding=encoding)
    assert sums_of(run(path)) == {"Coast": (50_000, 0), "Zürich": (2, 1)}


def test_the_encoding_setting_is_obeyed_or_refused(tmp_path):
    path = csv_file(tmp_path, ONE + "Łódź,2,1\n", encoding="cp1250")
    assert list(sums_of(run(path, encoding="cp1250"))) == ["Łódź"]
    assert "[bad-encoding]" in refusal_of(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("A,1,0\nB,1,250,3\n", "data.csv:3: The row has 4 fields, and the header 3"),
        ("A,1,0\n\nB,1\nC,1,0\n", "data.csv:4: The row has 2 fields"),
        ('A,1,0\n"B\nC",1,0\nD,x,0\n', "data.csv:5, column exposure"),
        ('A,1,0\n"B,1,0\nC,1,0\n', "data.csv:3: A quote"),
        ('A,1,0\nB,1,"0\n', "data.csv:3: A quote"),
        ('A,1,0\n"B,1,0\n"C",1,0\n', "data.csv:3: A quote"),
        ("A,1,0\nsee below, please\nC,1,0\n", "data.csv:3, column exposure"),
        ("A,1,0\nSource B,n/a\n", "data.csv:3: The row has 2 fields"),
        ("A,1,0\nPrinted boards,n/a,n/a\n", "data.csv:3, column exposure"),
        ("A,1,0\n,,#DIV/0!\n", "data.csv:3, column claims"),
    ],
)
def test_faults_name_the_physical_line(tmp_path, body, expected):
    assert expected in refusal_of(csv_file(tmp_path, ONE + body))


def test_a_thousands_comma_cannot_hide_behind_a_blank_note(tmp_path):
    text = "segment,exposure,claims,note\nA,900,3,\nB,1,250,4,\nC,800,2,\n"
    assert "data.csv:3: The row has 5 fields" in refusal_of(csv_file(tmp_path, text))


def test_an_unclosed_quote_cannot_be_skipped(tmp_path):
    assert "[unclosed-quote]" in refusal_of(csv_file(tmp_path, ONE + 'A,1,0\n"B,1,0\nC,1,0\n'), bad_rows="skip")


def test_a_key_that_spans_lines_is_a_warning(tmp_path):
    assert codes_of(run(csv_file(tmp_path, ONE + '"A,1,0\nB",2,1\n'))) == {"line-break-in-key"}


def test_footnotes_are_listed_and_only_at_the_end(tmp_path):
    result = run(csv_file(tmp_path, CLEAN + "\nProvisional,,,\nSource: the ledger, as at May\n"))
    assert sums_of(result) == SUMS
    assert result.issues["where"].tolist() == ["data.csv:9", "data.csv:10"]
    assert "data.csv:8, column exposure" in refusal_of(csv_file(tmp_path, CLEAN + "Lakes\n\n\nLakes,2025,1,0\n"))


def test_a_word_that_ends_a_single_column_is_no_footnote(tmp_path):
    path = csv_file(tmp_path, "claims\n1\n2\nn/a\n")
    assert "data.csv:4" in refusal_of(path, segment="none", exposure=1)


def test_the_decimal_mark_is_settled_by_a_later_cell(tmp_path):
    body = "segment;exposure;claims\n" + "A;1.250;1\n" * 20
    assert sums_of(run(csv_file(tmp_path, body + "B;0,5;0\n")))["A"] == (25_000, 20)
    assert sums_of(run(csv_file(tmp_path, body + "B;0.5;0\n")))["A"] == (25, 20)
    assert "data.csv:2, column exposure" in refusal_of(csv_file(tmp_path, body))
    assert sums_of(run(csv_file(tmp_path, body.replace(";", ","))))["A"] == (25, 20)


def test_two_decimal_marks_are_refused(tmp_path):
    text = "segment;exposure;claims\nA;1,5;1\nA;2,5;1\nB;3.5;1\n"
    assert '"3.5" is not a number where the decimal mark is the comma' in refusal_of(csv_file(tmp_path, text))


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    assert "[past-limit]" in refusal_of(csv_file(tmp_path, ONE + "x" * 5000))


def test_a_late_key_is_checked_as_closely_as_an_early_one(tmp_path):
    body = ONE + "A,1,0\nB,2,1\n" * 30
    assert sums_of(run(csv_file(tmp_path, body + "Total,90,30\n"))) == {"A": (30, 0), "B": (60, 30)}
    refusal = refusal_of(csv_file(tmp_path, body + "#N/A,1,0\n" + "A,1,0\n" * 20 + " ,1,0\n#N/A,1,0\n"))
    assert "data.csv:62, column segment: segment is #N/A" in refusal
    assert "The same in 1 more row: data.csv:84." in refusal
    assert "data.csv:83, column segment: segment is blank" in refusal


def test_inch_marks_are_text_and_a_stray_opening_quote_is_not(tmp_path):
    body = 'A,1,1\n6" bore,2,1\n"6"" bore",3,1\nB "x" y,4,1\n'
    assert sums_of(run(csv_file(tmp_path, ONE + body), totals="none")) == {
        "A": (1, 1),
        '6" bore': (5, 2),
        'B "x" y': (4, 1),
    }
    assert "data.csv:6: A quote" in refusal_of(csv_file(tmp_path, ONE + body + '"C,5,1\n6" bore,2,1\n'))


def test_irregular_lines_keep_their_numbers_when_a_chunk_is_taken_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesbatch.readers.formats.records._PIECE_BYTES", 9)
    text = "segment,exposure,claims,note\n" + 'A,1,1,\nA,1,1,"one\nand\ntwo, three"\n' * 5 + "B,x,1,\n"
    assert "data.csv:22, column exposure" in refusal_of(csv_file(tmp_path, text))
