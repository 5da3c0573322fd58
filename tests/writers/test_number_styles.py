import re

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from bayesbatch.writers.number_styles import NumberStyle, estimate_style, in_words, number_styles


@pytest.mark.parametrize(
    ("columns", "shown"),
    [
        ({"estimate": [0.0512, 0.3]}, "0.05120"),
        ({"estimate": [1.3e-5, 2e-5]}, "0.00001300"),
        ({"estimate": [1.3e-12, 2e-12]}, "1.300E-12"),
        ({"estimate": [0.000312, 0.2, 0.3]}, "0.000312"),
        ({"estimate": [1.3e-8, 0.2, 0.3]}, "1.30E-08"),
        ({"estimate": [2055.17, 1523.7]}, "2,055"),
        ({"estimate": [1e9 + 0.25, 1e9], "sd": [0.1, 0.1]}, "1,000,000,000.25"),
        ({"estimate": [0.999972, 0.99999], "sd": [1e-5, 1e-5]}, "0.999972"),
        ({"change": [-1e-9, -0.5, 0.5]}, "0.0000"),
        ({"squared_error": [9.2e-7, 9.5e-7, 342244.8]}, "9.200E-07"),
        ({"credibility": [0.8765]}, "87.7%"),
        ({"actual": [12.0, np.nan, 3.0]}, "12"),
    ],
)
def test_digits_suit_the_size_of_a_column(columns, shown):
    name, values = next(iter(columns.items()))
    assert number_styles(pd.DataFrame(columns))[name].text(values[0]) == shown


def test_a_small_probability_keeps_its_digits():
    assert estimate_style(pd.DataFrame({"estimate": [3.12e-5, 4e-5]}), percent=True).text(3.12e-5) == "0.00312%"


def test_a_sentence_has_no_trailing_zeros():
    words = [in_words(each) for each in (0.08, 100, 1200.0, 458.55, 1_234_567.5, 0, -2.5, 3e-7)]
    assert words == ["0.08", "100", "1,200", "458.6", "1,234,568", "0", "-2.5", "0.0000003"]
    assert [in_words(each, percent=True) for each in (1.0, 0.1, 0.07391, 25.0)] == ["100%", "10%", "7.39%", "2,500%"]


def test_text_is_what_a_spreadsheet_shows(tmp_path, resave):
    styles = [NumberStyle(0), NumberStyle(2), NumberStyle(1, percent=True), NumberStyle(3, exponent=True)]
    styles += [NumberStyle(2, tiny=0.01), NumberStyle(2, percent=True, tiny=1e-4)]
    values = [458.5, 459.5, 0.125, 1.005, 2.675, 0.0, 0.8125, 1234567.5, 0.00004565]
    with xlsxwriter.Workbook(path := tmp_path / "digits.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.set_column(0, len(values), 30)
        for row, style in enumerate(styles):
            sheet.write_row(row, 0, values, book.add_format({"num_format": style.code}))
    shown = re.findall(r">([^<>]+)</font></td>", resave(path, "html").read_text())
    assert shown == [style.text(value) for style in styles for value in values]
