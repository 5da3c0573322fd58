"""What a summary says. Expected figures come from the input, by pandas and SciPy."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

import bayesbatch
from bayesbatch.core.issues import Code, Issue, warning
from tests.writers.results import POISSON, RATE, SHAPE, TYPED, claims, result_of, tariff, yearly


def facts(result, section=0):
    return dict(result.summary().sections[section].facts)


def named(most=2, **segments):
    """The summary's groups, for segments given as (claims, exposure) under a prior with mean 0.08."""
    data = pd.DataFrame([(key, *sums) for key, sums in segments.items()], columns=["segment", "claims", "exposure"])
    (table,) = bayesbatch.run(data, **TYPED).summary(most).sections[0].tables
    return {title: list(rows.index) for title, rows in table.groups}


def test_it_opens_with_the_overall_rate_and_counts_who_stands_clear():
    data = claims(60)
    found = facts(bayesbatch.run(data, **TYPED))
    actual, exposure = data["claims"].sum(), data["exposure"].sum()
    assert next(iter(found)) == "Overall"
    assert f"Actual {actual:,} on exposure of {exposure:,.0f}: {actual / exposure:.4g} " in found["Overall"]
    lower, upper = stats.gamma.interval(0.95, SHAPE + data["claims"], scale=1 / (RATE + data["exposure"]))
    counts = f"{(lower > 0.08).sum()} are clearly above and {(upper < 0.08).sum()} are clearly below"
    assert f"Against a benchmark of 0.08, by 95% intervals, {counts}" in found["Segments"]


def test_a_rate_per_thousand_is_given_so():
    data = claims(12)
    overall = facts(bayesbatch.run(data, per=1_000, **POISSON))["Overall"]
    assert f": {1_000 * data['claims'].sum() / data['exposure'].sum():.4g} (claims per 1,000" in overall


def test_a_probability_and_a_ratio_are_percentages():
    data = pd.DataFrame({"segment": list("abc"), "exposure": 1_000, "claims": [160, 104, 36], "q": 0.08})
    share = bayesbatch.run(data, family="binomial", convention="total", prior="beta(alpha=1, beta=1)")
    assert ": 10% " in facts(share)["Overall"]
    (table,) = share.summary().sections[0].tables
    assert table.styles["estimate"].text(161 / 1_002) == "16.07%"
    ratio = bayesbatch.run(data, base_rate="q", **POISSON)
    assert "where 240 was expected: actual-to-expected claims is 125%." in facts(ratio)["Overall"]
    assert {"Actual", "Expected"} <= set(ratio.summary().sections[0].tables[0].header)


def test_a_threshold_and_a_prediction_are_answered():
    data = claims(40)
    found = facts(bayesbatch.run(data, threshold=0.1, next_exposure=500, **TYPED))
    posterior = stats.gamma(SHAPE + data["claims"], scale=1 / (RATE + data["exposure"]))
    chance = posterior.sf(0.1)
    assert f"{(chance > 0.5).sum()} are more likely than not to exceed 0.1: S{chance.argmax()}," in found["Threshold"]
    assert f"at least 95% for {(chance >= 0.95).sum()}." in found["Threshold"]
    assert found["Prediction"] == f"A next total of {500 * posterior.mean().sum():,.0f}, for next_exposure of 20,000."


def test_a_roll_forward_says_what_moved_and_why(tmp_path):
    data = yearly(8)
    old, new = data[data["year"] < 2025], data[data["year"] == 2025].copy()
    new.loc[new["segment"] == "S3", "claims"] += 400
    before = bayesbatch.run(old, earlier := tmp_path / "june.xlsx", **TYPED).results["estimate"].to_numpy()
    result = bayesbatch.run(pd.concat([new, new.tail(1).assign(segment="Fresh")]), previous=earlier)
    expected = before @ new["exposure"]
    assert (
        f"june.xlsx, the new data brought {new['claims'].sum():,}, where {expected:,.0f} was" in facts(result)["Change"]
    )
    assert "New segments: Fresh." in facts(result)["Change"]
    changes = result.summary().sections[0].tables[1]
    assert changes.header == ["segment", "New actual", "New expected", "Previous", "Estimate", "Change"]
    assert changes.groups[0][1].index[0] == "S3"


def test_the_strongest_factor_is_named_first_with_its_extremes():
    found = facts(bayesbatch.run(tariff(), segment=["zone", "age"], **POISSON))["Factors"]
    pattern = (
        r"age matters most: its relativity runs from (.+) \(40-64\) to (.+) \(17-24\)\. Then zone, .* \(level 4\)\."
    )
    low, high = map(float, re.fullmatch(pattern, found).groups())
    assert high / low == pytest.approx(2 / 0.5, rel=0.03)


def test_segments_are_named_with_their_kept_columns_and_bare_numbers_with_their_column():
    data = claims(["7", "E0601"]).assign(town=["Leeds", "York"])
    (table,) = bayesbatch.run(data, keep="town", **TYPED).summary().sections[0].tables
    assert {label for _, rows in table.groups for label in rows.index} == {"segment 7 (Leeds)", "E0601 (York)"}


def test_clearness_counts_not_size():
    groups = named(vague=(3, 5), far=(40, 150), sure=(9_000, 1e5), third=(105, 1e3), low=(40, 1e3), level=(80, 1e3))
    assert groups == {"Clearly above": ["sure", "far"], "Clearly below": ["low"]}


def test_a_small_portfolio_is_shown_whole():
    assert named(a=(7, 100), b=(40, 100), c=(9, 100)) == {"Clearly above": ["b"], "Others": ["c", "a"]}


def test_the_extremes_are_shown_when_nothing_is_clear():
    groups = named(1, a=(7, 100), b=(10, 100), c=(9, 100), d=(8, 100), e=(6, 100))
    assert groups == {"Highest estimates": ["b"], "Lowest estimates": ["e"]}


def test_labels_carry_no_control_codes_and_keep_both_ends():
    first, second = named(**{"red\x1b[31m": (9, 100), f"start{'x' * 99}end": (7, 100)})["Estimates"]
    assert first == "red\ufffd[31m"
    assert (second[:5], second[-3:], len(second)) == ("start", "end", 60)


def test_a_common_warning_does_not_crowd_out_a_rare_one():
    problems = [warning(Code.FOOTNOTE, "", f"Note {number}.") for number in range(20)]
    problems += [Issue(Code.FOOTNOTE, "", "A repeat.", "warning", True), warning(Code.PRIOR_CONFLICT, "", "Rare.")]
    summary = replace(result_of(3), problems=problems).summary()
    assert "21 warnings" in summary.status
    assert summary.warnings[1] == ("prior-conflict", "Rare.")
    assert "15 more warnings" in summary.warnings[-1][1]


def test_what_analyses_share_is_said_once():
    summary = bayesbatch.run(claims(12), analysis={"a": TYPED, "b": POISSON}).summary()
    method = " ".join(text for _, text in summary.method)
    assert method.count("Read 12 rows") == method.count("Family poisson") == 1
    assert "a: The prior was typed" in method
    assert "b: The prior was fitted" in method


def test_a_flag_that_has_a_warning_is_not_repeated():
    result = result_of(3, prior="gamma(shape=900, rate=100)")
    assert result.results["flags"].str.contains("prior_conflict").all()
    assert "prior-conflict" in dict(result.summary().warnings)
    assert "prior_conflict" not in str(facts(result))
    assert "improper_prior, on 3 segments" in facts(result_of(3, prior="jeffreys"))["Flags"]
