"""The text of formulas of columns: what is refused, and that nothing else can go wrong."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesbatch import InputError
from bayesbatch.formulas.columns import parse_column_formula


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Days in ward > 3 AND NOT Org Code = X Y", ["Days in ward", "Org Code"]),
        ("order = 1 or android like a*", ["order", "android"]),
        ("2020 ≤ year ≤ 2023", ["year"]),
        ("paid = incurred", ["paid"]),
        ("paid = [incurred]", ["paid", "incurred"]),
        ('x = "[y]"', ["x"]),
        ("lookup.Total>[a = b]", ["lookup.Total", "a = b"]),
        ("Größe\n> 1", ["Größe"]),
    ],
)
def test_the_columns_of_a_condition(text, columns):
    assert sorted(parse_column_formula(text, "here", condition=True).columns) == sorted(columns)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("line = Motor or Home", "must compare a column"),
        ("year = 2020 or 2021", "must compare a column"),
        ("[flag]", "must compare a column"),
        ("loss > 1,000", "without commas"),
        ("min([loss], 250,000) > 1", "without commas"),
        ("[a] * [b] = died", '"died" is text'),
        ("[a] + [b] in (1, 2)", "test one column"),
        ("[a] > 1 + b * [c]", r"write it as \[b\]"),
        ("[a] > [b] # or [c] > 1", "cannot be read"),
        ("age = <1", "quotes"),
        ("1 < 2", "no column"),
        ("__import__('os').mkdir('made') = 1", "here"),
        ("[a].real > 1", "may use"),
        ("x = 1 or " * 200 + "x = 1", "too long"),
    ],
    ids=lambda text: text[:24],
)
def test_what_could_be_misread_is_refused(text, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=said):
        parse_column_formula(text, "here", condition=True)
    assert not list(tmp_path.iterdir())


PIECES = (
    """[a] [b] a x _column0 _value0 and or not in like min log 1 0.5 1e400 5% ( ) , = != < >= + - * / ^ " ' [ ] \\ \0"""
)


@given(st.text(max_size=30) | st.lists(st.sampled_from([*PIECES.split(" "), " ", " "]), max_size=14).map("".join))
@settings(max_examples=1000, deadline=None, derandomize=True, database=None)
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(InputError):
        formula = parse_column_formula(text, "here")
        assert formula.expression.variables() == set(formula.terms)
