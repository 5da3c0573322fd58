import pytest

from bayesbatch.core.terms import columns_of, parse_terms


@pytest.mark.parametrize(
    ("text", "columns", "function"),
    [
        ("region", ("region",), ""),
        ("region : vehicle class", ("region", "vehicle class"), ""),
        ("Linear( age )", ("age",), "linear"),
        ("log([value (EUR)])", ("value (EUR)",), "log"),
        ("[ratio 1:2]:region", ("ratio 1:2", "region"), ""),
        ("Age:", ("Age:",), ""),
        ("catalog(x)", ("catalog(x)",), ""),
    ],
)
def test_a_term_names_its_columns(text, columns, function):
    (term,) = parse_terms([text])
    assert (term.columns, term.function) == (columns, function)


def test_a_real_header_wins():
    terms = parse_terms(["log(size)", "Age: band"], headers=["LOG(size)", "age: band"])
    assert [(term.columns, term.function) for term in terms] == [(("log(size)",), ""), (("Age: band",), "")]


def test_each_column_is_listed_once():
    assert columns_of(parse_terms(["a", "a:b", "log(b)", "linear(c)"])) == ("a", "b", "c")


def test_only_a_function_of_exposure_is_size():
    terms = parse_terms(["log(Exposure)", "linear(exposure)", "exposure", "log(age)"])
    assert [term.is_size for term in terms] == [True, True, False, False]
