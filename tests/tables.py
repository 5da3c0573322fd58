"""A small table whose sums can be checked by eye, and ways to save it and run it."""

import pandas as pd
import pytest
import xlsxwriter

import bayesbatch

JOB = {"family": "poisson", "convention": "total", "prior": "gamma(shape=2, rate=20)"}
HEADER = ["segment", "year", "exposure", "claims"]
ROWS = [
    ["Coast", 2024, 1500.25, 60],
    ["Coast", 2025, 1200.5, 45],
    ["Hills", 2024, 300, 7],
    ["Hills", 2025, 410.75, 12],
    ["Málaga", 2024, 80.5, 0],
    ["Málaga", 2025, 20, 2],
]
SUMS = {"Coast": (2700.75, 105), "Hills": (710.75, 19), "Málaga": (100.5, 2)}
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def as_text(rows, separator=","):
    return "".join(separator.join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


CLEAN = as_text([HEADER, *ROWS])


def csv_file(folder, text, name="data.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def workbook(folder, sheets, name="data.xlsx", finish=None):
    """Sheets of rows. `finish` is given the first sheet, to merge, hide or add what rows cannot hold."""
    with xlsxwriter.Workbook(
        folder / name, {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    ) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if finish:
            finish(book.worksheets()[0])
    return folder / name


def run(source, output=None, **settings):
    return bayesbatch.run(source, output, **JOB | settings)


def sums_of(result):
    """Exposure and actual by segment, after checking that the reconciliation adds up to them."""
    tallies = result.reconciliation.set_index("item")[["rows", "exposure", "actual"]]
    assert tallies.loc["read"].tolist() == pytest.approx(tallies.drop("read").sum().tolist())
    table = result.results
    assert tallies.loc["used"].tolist() == pytest.approx(table[["rows", "exposure", "actual"]].sum().tolist())
    keys = [" / ".join(row) for row in table.iloc[:, : table.columns.get_loc("exposure")].to_numpy()]
    return {key: (round(w, 9), round(t, 9)) for key, w, t in zip(keys, table["exposure"], table["actual"], strict=True)}


def errors_of(function, *arguments, **settings):
    """The lines that a refusal prints."""
    with pytest.raises(bayesbatch.InputError) as caught:
        function(*arguments, **settings)
    return str(caught.value)


def refusal_of(source, **settings):
    return errors_of(run, source, **settings)


def codes_of(result):
    return set(result.issues["code"])
