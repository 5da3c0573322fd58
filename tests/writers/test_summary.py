import numpy as np
import pandas as pd
import pytest

from bayesbatch.core.issues import Code, warning
from bayesbatch.writers.highlights import highlights
from bayesbatch.writers.number_styles import number_styles
from bayesbatch.writers.summary import summarise
from tests.writers.findings import analysis_of, findings_of, numbered


def table_of(**segments):
    """Each segment is an estimate and its sd, against a prior mean of 10."""
    estimate, sd = np.array(list(segments.values()), dtype=float).T
    figures = {"estimate": estimate, "sd": sd, "lower": estimate - 2 * sd, "upper": estimate + 2 * sd}
    return pd.DataFrame({"segment": list(segments), "prior_estimate": 10.0, **figures})


def named(table, most):
    return {group.title: list(group.rows["segment"]) for group in highlights(analysis_of(table), most)}


def test_clearness_counts_not_size():
    table = table_of(vague=(30, 15), far=(20, 4), sure=(11, 0.1), third=(12, 0.95), low=(8, 0.5), level=(10, 1))
    assert named(table, 2) == {
        "Clearly above their prior: the clearest 2 of 3": ["sure", "far"],
        "Clearly below their prior": ["low"],
    }


def test_a_small_portfolio_is_shown_whole():
    table = table_of(a=(9, 1), b=(15, 1), c=(11, 1))
    assert named(table, 2) == {"Clearly above their prior": ["b"], "Other segments": ["c", "a"]}


def test_the_extremes_are_shown_when_nothing_is_clear():
    table = table_of(a=(9, 5), b=(12, 5), c=(11, 5), d=(10, 5), e=(8, 5))
    assert named(table, 1) == {"Highest estimates": ["b"], "Lowest estimates": ["e"]}


def test_a_segment_left_at_a_skewed_prior_is_not_below_it():
    table = table_of(empty=(10, 300)).assign(lower=0.0, upper=0.001)
    assert named(table, 3) == {"Estimates": ["empty"]}


def test_labels_carry_no_control_codes_and_keep_both_ends():
    (first, second) = named(table_of(**{"red\x1b[31m\n": (2, 9), f"start{'x' * 99}end": (1, 9)}), 3)["Estimates"]
    assert first == "red\ufffd[31m "
    assert (second[:5], second[-3:], len(second)) == ("start", "end", 60)


def test_a_common_warning_does_not_crowd_out_a_rare_one():
    problems = [warning(Code.FOOTNOTE, "", f"Note {number}.") for number in range(20)]
    problems.append(warning(Code.PRIOR_CONFLICT, "", "Rare."))
    summary = summarise(findings_of(analysis_of(numbered(3)), problems=problems))
    assert "21 warnings" in summary.status
    assert summary.warnings[1] == ("prior-conflict", "Rare.")
    assert "15 more warnings" in summary.warnings[-1][1]


@pytest.mark.parametrize(
    ("columns", "code", "shown"),
    [
        ({"estimate": [0.0512, 0.3]}, "#,##0.00000", "0.05120"),
        ({"estimate": [1.3e-5, 2e-5]}, "0.000E+00", "1.300e-05"),
        ({"estimate": [1.3e-5, 0.2, 0.3]}, "[=0]#,##0.0000;[<0.00010]0.00E+00;#,##0.0000", "1.30e-05"),
        ({"estimate": [2055.17, 1523.7]}, "#,##0", "2,055"),
        ({"estimate": [1e9 + 0.25, 1e9], "sd": [0.1, 0.1]}, "#,##0.00", "1,000,000,000.25"),
        ({"estimate": [0.999972, 0.99999], "sd": [1e-5, 1e-5]}, "#,##0.000000", "0.999972"),
        ({"change": [-1e-9, -0.5, 0.5]}, "#,##0.0000", "0.0000"),
        ({"squared_error": [9.2e-4, 9.5e-4, 342244.8]}, "0.000E+00", "9.200e-04"),
        ({"credibility": [0.8765]}, "0.0%", "87.6%"),
        ({"actual": [12.0, np.nan, 3.0]}, "#,##0", "12"),
    ],
)
def test_digits_suit_the_size_of_a_column(columns, code, shown):
    name, values = next(iter(columns.items()))
    style = number_styles(pd.DataFrame(columns))[name]
    assert (style.code, style.text(values[0])) == (code, shown)
