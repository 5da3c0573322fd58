"""One table, saved in random combinations of real forms; and files damaged at random."""

import csv
import io
import random
import unicodedata
import zipfile

import pytest

import bayesbatch
from tests.tables import CLEAN, FRAME, HEADER, ROWS, csv_file, run, sums_of, workbook

NAMES = ["Coast", "Zürich", "NA", "007", "7", "Total loss", "a, b; c", 'the "old" town', "=1+1", "São Paulo"]


def simulated(chance):
    return [
        [
            name,
            year,
            chance.choice([chance.randint(1, 900), chance.randint(100, 900_000) / 100]),
            chance.randint(0, 1500),
        ]
        for name in chance.sample(NAMES, chance.randint(2, 6))
        for year in range(2021, 2021 + chance.randint(2, 4))
    ]


def with_totals(chance, rows):
    """Subtotals above or below their rows, labelled or not, and perhaps a grand total."""

    def total(label, part):
        return [label, None, round(sum(row[2] for row in part), 2), sum(row[3] for row in part)]

    label, above = chance.choice([None, "", "Subtotal", "{} Total", "{} total:"]), chance.random() < 0.3
    result = []
    for name in dict.fromkeys(row[0] for row in rows):
        part = [row for row in rows if row[0] == name]
        subtotal = [] if label is None else [total(label.format(name), part)]
        result += [*subtotal, *part] if above and label else [*part, *subtotal]
    return result + [total(chance.choice(["", "TOTAL", "Grand total"]), rows)] * (chance.random() < 0.5)


def untidy(chance, rows, as_text):
    """The rows of a sheet or a file that holds the table."""
    mark, group = chance.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (",", "\xa0"), (".", "'")])

    def figure(number):
        if not as_text and chance.random() < 0.7:
            return number
        return f"{number:,}".translate({ord(","): group, ord("."): mark})

    def key(name):
        return unicodedata.normalize(
            chance.choice(["NFC", "NFC", "NFD"]) if not as_text else "NFC", name
        ) + " " * chance.randint(0, 1)

    order, margin = chance.sample(range(5), 5), [None] * chance.choice([0, 0, 2])
    header = [chance.choice([str, str.upper, " {} ".format])(name) for name in [*HEADER, "remark"]]
    body = [
        [key(name), year, figure(w), figure(n), chance.choice([None, "ok", "x, y"])]
        for name, year, w, n in with_totals(chance, rows)
    ]
    lines = [[*margin, *(row[at] for at in order)] for row in [header, *body]]
    for _ in range(chance.randint(0, 2)):
        lines.insert(chance.randint(1, len(lines)), chance.choice([[], [None] * len(lines[0])]))
    titles = chance.choice([[], [["Motor claims"], []], [["Exported", "2026-01-05"], ["Unit: years; draft, v2"]]])
    return [*titles, *lines, *chance.choice([[], [[], ["Source: the ledger"]]])]


def saved(chance, rows, folder):
    if chance.random() < 0.3:
        sheets = {"Notes": [["Draft"]]} if chance.random() < 0.5 else {}
        return workbook(folder, sheets | {chance.choice(["Data", "Sheet 1"]): untidy(chance, rows, as_text=False)})
    text = io.StringIO()
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = chance.choice(["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=chance.choice(",;\t|"), lineterminator=ending, quoting=quoting).writerows(
        untidy(chance, rows, True)
    )
    return csv_file(folder, text.getvalue(), encoding=chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("seed", range(8))
def test_any_combination_gives_the_clean_result_or_a_named_refusal(tmp_path, seed, request):
    if seed % 2:
        request.getfixturevalue("tiny_chunks")
    chance, refused = random.Random(seed), 0
    for _ in range(25):
        rows = simulated(chance)
        expected = {
            name: tuple(round(sum(row[at] for row in rows if row[0] == name), 9) for at in (2, 3)) for name, *_ in rows
        }
        try:
            assert sums_of(run(saved(chance, rows, tmp_path))) == expected
        except bayesbatch.InputError as error:
            assert set(error.issues["code"]) == {"ambiguous-decimal"}
            refused += 1
    assert refused <= 3


def damaged(chance, content):
    data = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) or 1)
        junk = chance.choice([chance.randbytes(chance.randint(1, 4)), b'"', b"\n", b",", b"\0", b"9" * 12, b"<", b""])
        data[at : at + chance.choice([0, 1, 1, 1, 9, 9, len(data)])] = junk
    return bytes(data)


def damaged_inside(chance, content):
    """A sound archive with a damaged part, which no checksum gives away."""
    rebuilt = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(rebuilt, "w") as target:
        victim = chance.choice([name for name in source.namelist() if name.startswith("xl/") and "theme" not in name])
        for name in source.namelist():
            target.writestr(name, damaged(chance, source.read(name)) if name == victim else source.read(name))
    return rebuilt.getvalue()


@pytest.mark.parametrize("kind", ["csv", "utf-16", "parquet", "xlsx", "inside xlsx"])
def test_damage_never_gives_a_traceback(tmp_path, kind):
    if kind == "parquet":
        FRAME.to_parquet(path := tmp_path / "data.parquet")
    elif "xlsx" in kind:
        path = workbook(tmp_path, {"Data": [HEADER, *ROWS], "Settings": [["setting", "value"], ["level", 0.9]]})
    else:
        path = csv_file(tmp_path, CLEAN, encoding=kind.replace("csv", "utf-8"))
    chance, whole, refused = random.Random(kind), path.read_bytes(), 0
    for _ in range(150):
        path.write_bytes((damaged_inside if "inside" in kind else damaged)(chance, whole))
        try:
            sums_of(run(path, bad_rows=chance.choice(["stop", "skip"])))
        except bayesbatch.InputError as error:
            assert error.problems[0].where
            refused += 1
    assert refused > 20
