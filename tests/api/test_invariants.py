"""What must not change the answer, for every family, through the whole job."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.families import FAMILIES, parse_family

PER_ROW = ["rows", "first_row", "convention"]


@pytest.fixture(params=FAMILIES)
def case(request):
    """A family's own example: 6 segments over 5 periods, with unequal exposures."""
    example = FAMILIES[request.param].example
    family, random = parse_family(example.family, "family"), np.random.default_rng(11)
    exposure = random.integers(example.exposure[0], example.exposure[1] + 1, (6, 5)).astype(float)
    segment, period = np.indices(exposure.shape).reshape(2, -1)
    value = example.simulate(random, exposure).ravel()
    frame = pd.DataFrame(
        {"segment": [f"S{each}" for each in segment], "period": 2020 + period, "w": exposure.ravel(), "y": value}
    )
    job = {"family": example.family, "prior": example.prior, "value": "y", "exposure": "w"}
    return family, frame, job | ({} if family.single_observation else {"convention": "total"})


def assert_same(first, second, ignoring=()):
    first, second = (
        each.results.drop(columns=list(ignoring), errors="ignore").set_index("segment").sort_index()
        for each in (first, second)
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-7, atol=1e-11)


def test_shuffling_rows_or_splitting_the_table_changes_nothing(case):
    _, frame, job = case
    whole = bayesbatch.run(frame, **job)
    assert_same(whole, bayesbatch.run(frame.sample(frac=1, random_state=1), **job), ["first_row"])
    assert_same(
        whole, bayesbatch.run([frame[frame["period"] < 2022], frame[frame["period"] >= 2022]], **job), ["first_row"]
    )


@pytest.mark.usefixtures("tiny_chunks")
def test_streaming_a_file_equals_the_frame(case, tmp_path):
    _, frame, job = case
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert_same(bayesbatch.run(frame, **job), bayesbatch.run(tmp_path / "data.csv", **job), ["first_row"])


def test_summing_rows_first_or_splitting_them_changes_nothing(case):
    family, frame, job = case
    if family.single_observation:
        other = pd.concat([frame.assign(w=frame["w"] * share) for share in (0.25, 0.75)])
    else:
        other = frame.groupby("segment", as_index=False)[["w", "y"]].sum()
    assert_same(bayesbatch.run(frame, **job, period="none"), bayesbatch.run(other, **job, period="none"), PER_ROW)


def test_totals_equal_the_same_values_per_unit(case):
    family, frame, job = case
    rates = frame if family.single_observation else frame.assign(y=frame["y"] / frame["w"])
    assert_same(bayesbatch.run(frame, **job), bayesbatch.run(rates, **job | {"convention": "per_unit"}), PER_ROW)


@pytest.mark.parametrize("seed", range(3))
def test_any_split_of_the_periods_rolls_forward_to_one_run(case, tmp_path, seed):
    family, frame, job = case
    random = np.random.default_rng(seed)
    job |= {"half_life": [None, 1.5, 3][seed]} | ({"dispersion": [1, 2.5, 1][seed]} if family.counts else {})
    if seed == 2 and family.counts:
        job["prior"] = "fit"
    frame = frame.drop(random.choice(len(frame), 4, replace=False))
    parts = np.split(
        random.permutation(frame["period"].unique()), np.sort(random.choice([1, 2, 3, 4], 2, replace=False))
    )
    first, *later = (frame[frame["period"].isin(part)] for part in parts)
    bayesbatch.run(first, tmp_path / "0.xlsx", **job)
    if family.reducer == "keep":
        with pytest.raises(bayesbatch.InputError, match="--combine"):
            bayesbatch.run(later[0], previous=tmp_path / "0.xlsx")
        return
    for step, part in enumerate(later):
        rolled = bayesbatch.run(part, tmp_path / f"{step + 1}.xlsx", previous=tmp_path / f"{step}.xlsx")
    assert_same(
        bayesbatch.run(frame, **job), rolled, ["first_row", "previous_estimate", "change", "new_actual", "new_expected"]
    )


@pytest.mark.usefixtures("tiny_chunks")
def test_the_variance_within_segments_merges_across_batches_at_a_large_mean(tmp_path):
    values = 1e9 + np.random.default_rng(3).normal(size=60) + np.arange(60) % 4
    frame = pd.DataFrame({"segment": np.arange(60) % 4, "exposure": 1, "value": values})
    frame.to_csv(tmp_path / "data.csv", index=False)
    fit = bayesbatch.run(
        tmp_path / "data.csv", family="normal", convention="per_unit", prior="buhlmann_straub"
    ).prior_fit
    assert fit["within_variance"].item() == pytest.approx(frame.groupby("segment")["value"].var().mean(), rel=1e-6)


@pytest.mark.parametrize("convention", ["total", "per_unit"])
def test_the_documented_query_gives_the_same_result(convention, request):
    page = (request.config.rootpath / "docs" / "large-data.md").read_text("utf-8")
    queries = [block.partition("```")[0] for block in page.split("```sql\n")[1:]]
    random = np.random.default_rng(5)
    rows = pd.DataFrame({"region": random.choice(list("ABCDE"), 400), "year": random.integers(2021, 2025, 400)})
    rows["exposure"] = random.integers(1, 50, 400).astype(float)
    rows["claims"] = random.poisson(
        rows["exposure"] * rows["region"].map(dict(zip("ABCDE", [0.1, 0.2, 0.3, 0.5, 0.8], strict=True)))
    )
    rows["frequency"] = rows["claims"] / rows["exposure"]
    with sqlite3.connect(":memory:") as warehouse:
        rows.to_sql("policies", warehouse)
        summed = pd.read_sql(queries[convention == "per_unit"], warehouse)
    job = {"family": "poisson", "segment": "region", "half_life": 2}
    value = "claims" if convention == "total" else "frequency"
    direct, via_query = (
        bayesbatch.run(rows, **job, convention=convention, value=value),
        bayesbatch.run(summed, **job, convention="total"),
    )
    first, second = (
        each.results.drop(columns=PER_ROW).set_index("region").sort_index() for each in (direct, via_query)
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-7)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_result_pickles_and_is_still_written(name, tmp_path):
    result = bayesbatch.run(bayesbatch.template(name, tmp_path / "job.xlsx", example=True))
    copy = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(copy.results, result.results)
    copy.write(tmp_path / "result.xlsx")
    assert "verified" in bayesbatch.verify(tmp_path / "result.xlsx")


def test_a_typed_kernel_has_the_credibility_of_its_named_family():
    data, model = (
        pd.DataFrame({"segment": ["A"], "value": [7], "exposure": [30]}),
        {"prior": "conjugate(eta=2, tau=10)"},
    )
    for limits, credibility in (("", 0.75), (", upper=-1", np.nan)):
        family = f"kernel(log_partition=exp(theta){limits})"
        found = bayesbatch.run(data, family=family, convention="total", quantity="mean", **model).results
        assert found["credibility"][0] == pytest.approx(credibility, nan_ok=True)
