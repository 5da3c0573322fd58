import datetime
import math

import numpy as np
import pyarrow as pa
import pytest

from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.numbers import MarkVotes, parse_numbers


def read(cell, mark, **options):
    return parse_numbers(Cells.of_objects([cell]), mark, **options).values[0]


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("1,2E+03", ",", 1200),
        ("7%", ".", 0.07),
        ("2,5 %", ",", 0.025),
        ("$1,200", ".", 1200),
        ("-£3", ".", -3),
        ("$ (300)", ".", -300),
        ("1.200,50 €", ",", 1200.5),
        ("\u22125", ".", -5),
        (" 12.0 ", ".", 12),
        (",5", ",", 0.5),
    ],
)
def test_numbers_as_people_type_them(cell, mark, number):
    assert read(cell, mark) == number


@pytest.mark.parametrize(
    "cell",
    [
        "12,5",
        "1,23,4",
        "0,125",
        "1 2",
        "-",
        "(5",
        "1$2",
        "5k",
        "1e3%",
        "1.2.3",
        "TRUE",
        "٣",
        True,
        datetime.date(2024, 3, 1),
    ],
)
def test_anything_else_is_not_a_number(cell):
    assert math.isnan(read(cell, "."))


def test_truth_values_are_counts_only_where_asked():
    assert [read(cell, ".", logical=True) for cell in (True, "false", "1")] == [1, 0, 1]


@pytest.mark.parametrize(
    ("cell", "mark"),
    [("1,234", None), ("1.234", None), ("0,125", ","), ("1234.567", "."), ("1,234,567", "."), ("1 234,567", ",")],
)
def test_what_a_cell_says_of_the_mark(cell, mark):
    assert MarkVotes().add([Cells.of_objects([cell, "n/a", "12"])]).winner(None, final=True) == mark


def test_a_mixed_column_keeps_each_cell_as_it_is():
    labels = Cells.of_objects([datetime.date(2024, 3, 1), 3.0, "007", None, 2.5, True, 10**17 + 1]).labels()
    assert labels.series().tolist() == ["2024-03-01", "3", "007", "", "2.5", "TRUE", "100000000000000001"]


def test_a_number_is_the_same_key_in_a_column_as_alone():
    random = np.random.default_rng(0)
    values = [0.0, -0.0, 0.1 + 0.2, 1e15, 1e21, 2.0**53, float("inf"), float("nan"), None]
    for digits in range(17):
        values += (random.normal(size=50).round(digits) * 10.0 ** random.integers(-9, 18, 50)).tolist()
    assert Cells(len(values), numbers=pa.array(values)).labels().series().tolist() == list(map(cell_text, values))
