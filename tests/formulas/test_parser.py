"""The parser reads what an analyst would type, refuses the rest by name, and never crashes."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesbatch.core.issues import InputError
from bayesbatch.families import parse_family
from bayesbatch.formulas.parser import DEEPEST_FORMULA, LONGEST_FORMULA, parse_call, parse_formula, parse_mixture
from bayesbatch.priors.parsing import parse_prior


def expression(text):
    return parse_formula(text, ["theta"], "here").expression


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("Negative Binomial( Size = 3 )", "negative_binomial", ["size"]),
        ("Bühlmann–Straub", "buhlmann_straub", []),
        ("lognormal(median=1e-3, Error Factor=10)", "lognormal", ["median", "error_factor"]),
        ("kernel(log-partition=theta-log(theta),\n lower=0)", "kernel", ["log_partition", "lower"]),
    ],
)
def test_names_ignore_case_spaces_and_hyphens(text, name, arguments):
    call = parse_call(text, "here")
    assert (call.name, list(call.arguments)) == (name, arguments)


@pytest.mark.parametrize("word", ["buhlmann_gisler", "Buhlmann-Gisler", "buhlmann gisler", "'buhlmann_gisler'"])
def test_a_word_as_an_argument(word):
    assert (
        parse_call(f"f(estimator={word})", "here").word("estimator", ["ohlsson", "buhlmann_gisler"])
        == "buhlmann_gisler"
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2^3^2", 512),
        ("-theta^2", -4),
        ("1+theta^2*3", 13),
        ("theta-pi", 2 - math.pi),
        ("2.5%", 0.025),
        ("1 - exp(-theta)", 1 - math.exp(-2)),
        ("lgamma(5)+log1p(theta)-sqrt(abs(-4))*cosh(0)", math.log(72) - 2),
        ("9^9^9^9", math.inf),
    ],
)
def test_arithmetic(text, value):
    assert expression(text).value(theta=2) == pytest.approx(value)


def test_logarithms_survive_overflow_and_underflow():
    assert expression("theta^3*exp(-theta^2)").log(theta=100) == pytest.approx(3 * math.log(100) - 1e4)
    assert expression("log(1+exp(theta))").value(theta=5000) == 5000
    assert expression("exp(-theta)+exp(-theta-1)").log(theta=2000) == pytest.approx(math.log1p(1 / math.e) - 2000)
    assert np.isnan(expression("1-theta").log(theta=2))


@pytest.mark.parametrize(
    "text", ["log(1+exp(theta))", "lgamma(theta)/sqrt(theta)", "cosh(theta)^theta", "abs(1-exp(theta))-log1p(theta^3)"]
)
def test_derivatives_match_differences(text):
    function, theta, step = expression(text), np.array([0.3, 1.7, 4.0]), 1e-5
    for _ in range(2):
        difference = (function.value(theta=theta + step) - function.value(theta=theta - step)) / (2 * step)
        function = function.derivative("theta")
        np.testing.assert_allclose(function.value(theta=theta), difference, rtol=1e-7)


def test_a_mixtures_weights_may_stand_on_either_side():
    terms = parse_mixture("1/4*jeffreys + gamma(shape=1)*50% + .25*beta(alpha=2)", "here")
    assert [(weight, call.name) for weight, call in terms] == [(0.25, "jeffreys"), (0.5, "gamma"), (0.25, "beta")]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("open('made','w')", "open"),
        ("__import__('os').mkdir('made')", "import"),
        ("theta.real", "theta.real"),
        ("[theta][0]", "theta"),
        ("lambda: 1", "lambda"),
        ("theta if theta else 1", "theta"),
        ("'text'", "text"),
        ("2j", "2j"),
        ("7 % theta", "theta"),
        ("thetta", "Did you mean theta"),
        ("log(theta, 2)", "one argument"),
        ("2theta", "write \\*"),
        ("1+" * LONGEST_FORMULA + "1", "too long"),
        ("exp(" * DEEPEST_FORMULA + "exp(1" + ")" * (DEEPEST_FORMULA + 1), "too deeply"),
        ("-" * (LONGEST_FORMULA - 1) + "1", "too deeply"),
        ("(" * 400 + "1" + ")" * 400, "too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_by_name(text, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=named):
        expression(text)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["gamma(2, 20)", "gamma(shape=1, shape=2)", "gamma(**x)", "3", "gamma(shape=0,5)", ""])
def test_a_call_must_name_each_argument_once(text):
    with pytest.raises(InputError):
        parse_call(text, "here")


PIECES = (
    "theta y exp log gamma shape rate lower on density formula inf pi 0 1 2.5 1e400 ( ) , = + - * / ^ % . ' [ { \\ \0"
)
SOUP = st.lists(st.sampled_from([*PIECES.split(" "), " "]), max_size=20).map("".join)
FORMULAS = st.recursive(
    st.sampled_from(["theta", "theta", "0", "1", "-2", "0.5", "1e308", "inf", "pi"]),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^"), inner)
        | st.builds(
            "{}({})".format, st.sampled_from(["exp", "log", "log1p", "sqrt", "abs", "lgamma", "cosh", "-"]), inner
        )
    ),
    max_leaves=6,
)


@given(st.text(max_size=40) | SOUP | FORMULAS)
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
def test_any_text_is_read_or_refused(text):
    """Any other exception, or a warning from NumPy, fails."""
    for family in (text, f"gamma(shape={text})", f"kernel(log_partition={text})", f"custom(density={text})"):
        with contextlib.suppress(InputError):
            found = parse_family(family, "here")
            assert parse_family(found.call, "here") == found
    for prior in (text, f"density(formula={text})", f"gamma(shape={text}, rate=1)", f"{text}*jeffreys"):
        try:
            parse_prior(prior, parse_family("poisson", "here"), "here")
        except InputError as error:
            assert {problem.where for problem in error.problems} == {"here"}
