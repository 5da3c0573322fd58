"""Rating factors through the API: what they give, what they work with, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesbatch
from bayesbatch.empirical_bayes.factors import regression, search
from tests.factors.simulation import FAMILIES, cells, run

YEARS = (2021, 2022, 2023, 2024)


def refusal(table, family="poisson", **settings):
    with pytest.raises(bayesbatch.InputError) as caught:
        run(table, family, **settings)
    return str(caught.value)


def of_each_row(result, table, factor):
    own = result.relativities[result.relativities["factor"] == factor]
    return table[factor].map(own.set_index("level")["relativity"]).to_numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_prior_is_the_base_with_its_relativities_and_the_update_is_a_blend(family):
    result = run(table := cells(1, family), family)
    found, base = result.results, result.prior_fit["prior_estimate"][0]
    parts = np.array([of_each_row(result, table, factor) for factor in "abc"])
    prior = base + parts.sum(axis=0) if family == "normal" else base * parts.prod(axis=0)
    if family == "binomial":
        prior = special.expit(special.logit(base) + np.log(parts).sum(axis=0))
    assert found["prior_estimate"].to_numpy() == pytest.approx(prior)
    blend = found["credibility"] * found["observed"] + (1 - found["credibility"]) * prior
    assert found["estimate"].to_numpy() == pytest.approx(blend.to_numpy())
    assert (found["sd"] > found["sd_given_prior"]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_factors_come_nearer_the_truth_than_one_prior(family):
    table = cells(2, family, (10, 8, 6), exposure=20, own_spread=0.05)
    errors = [
        np.abs(run(table, family, factors=each).results["estimate"] - table["truth"]).mean()
        for each in ("a,b,c", "none")
    ]
    assert errors[0] < 0.6 * errors[1]


def test_intervals_hold_the_truth_with_one_event_to_a_cell():
    tables = [cells(seed, "poisson", (4, 3, 3), exposure=10, own_spread=0.4) for seed in range(16)]
    found = pd.concat([run(table, "poisson").results.assign(truth=table["truth"]) for table in tables])
    assert 0.91 < found["truth"].between(found["lower"], found["upper"]).mean() < 0.99


def test_a_relativity_s_interval_closes_in_as_data_grows_and_follows_the_level():
    table = cells(3, "poisson", (3, 3, 3), exposure=1e7, own_spread=0)
    wide, narrow = (run(table, "poisson", level=level).relativities for level in (0.95, 0.5))
    assert (wide["upper"] / wide["lower"]).max() < 1.005
    reach = special.ndtri(0.75) / special.ndtri(0.975)
    assert np.log(narrow["upper"] / narrow["relativity"]).tolist() == pytest.approx(
        reach * np.log(wide["upper"] / wide["relativity"])
    )
    totals = wide.groupby("factor")[["exposure", "actual"]].sum()
    assert (totals == table[["exposure", "total"]].sum().to_numpy()).all(axis=None)


def test_an_unseen_level_is_priced_from_the_others_and_changes_none_of_them():
    table = cells(4, "poisson")
    unseen = table[table["a"] == "a0"].assign(a="new", exposure=0, total=0)
    alone, result = run(table, "poisson"), run(pd.concat([table, unseen], ignore_index=True), "poisson")
    old, new = result.results[: len(table)], result.results[len(table) :]
    assert old["estimate"].tolist() == pytest.approx(alone.results["estimate"].tolist(), rel=1e-3)
    assert (new["credibility"] == 0).all()
    others = of_each_row(result, unseen, "b") * of_each_row(result, unseen, "c")
    assert (new["estimate"] / others).std() < 1e-9
    assert (new["upper"] / new["lower"]).min() > (old["upper"] / old["lower"]).max()


def test_no_result_depends_on_units_or_on_the_order_of_rows():
    table = cells(5, "normal")
    other = table.assign(total=1e4 * table["total"] + 1e9 * table["exposure"])[::-1]
    first, second = run(table, "normal").results, run(other, "normal(variance=9e8)").results[::-1]
    for name in ("estimate", "lower", "upper"):
        assert ((second[name] - 1e9) / 1e4).tolist() == pytest.approx(first[name].tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "factors"),
    [
        (lambda table: table.assign(total=table["total"] * (table["a"] != "a0")), "a,b,c"),
        (lambda table: table.assign(d=table["a"]), "a,b,c,d"),
        (lambda table: table.assign(d=table["a"] < "a2"), "a,b,c,d"),
        (lambda table: table.assign(size=table.index, twice=2 * table.index), "a,linear(size),linear(twice)"),
        (lambda table: table[(table["a"] < "a2") & (table["b"] < "b2") & (table["c"] == "c0")], "a,b,c"),
    ],
    ids=["a level with no events", "a duplicate", "nested", "collinear", "two by two"],
)
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_awkward_designs_just_work(change, factors, family):
    table = change(cells(6, family, exposure=300))
    found = run(table, family, factors=factors).results
    assert (
        (found["lower"] <= found["estimate"]) & (found["estimate"] < found["upper"]) & (found["estimate"] > 0)
    ).all()
    assert found["estimate"] @ found["exposure"] == pytest.approx(table["total"].sum(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_segments_that_differ_by_orders_of_magnitude_converge(family, seed):
    table = cells(seed, family, (12, 5), exposure=1e5, own_spread=4)
    large = table["total"] > 1000
    assert run(table, family).results["estimate"][large].tolist() == pytest.approx(
        table["truth"][large].tolist(), rel=0.1
    )


def test_a_term_that_is_the_segment_or_has_one_level_is_dropped():
    table = cells(7, "poisson", (30,)).assign(b="everywhere")
    result = run(table, "poisson")
    assert result.relativities.empty
    pd.testing.assert_frame_equal(result.results, run(table, "poisson", factors="none").results)


def test_a_slope_is_for_one_unit_or_one_doubling():
    size = np.arange(1, 41)
    table = pd.DataFrame({"a": size, "size": size, "exposure": 1e6, "total": np.round(1e4 * size**0.5 * 0.98**size)})
    found = run(table, "poisson", factors="log(size), linear(size)").relativities
    assert found["relativity"].tolist() == pytest.approx([2**0.5, 0.98], rel=1e-3)
    assert found["level"].tolist() == ["each doubling from 15.77", "each unit above 20.5"]


def test_bands_are_listed_in_their_order():
    table = cells(8, "poisson", (4, 3))
    bands = {"a0": "100+", "a1": "25 to 39", "a2": "<5", "a3": "40 to 99"}
    found = run(table.assign(a=table["a"].map(bands)), "poisson").relativities
    assert found["level"][:4].tolist() == ["<5", "25 to 39", "40 to 99", "100+"]


def test_each_peer_group_has_its_own_relativities_and_a_thin_one_borrows():
    table = cells(9, "poisson", (3, 4, 5))[:-18].sample(frac=1, random_state=0)
    result, own = run(table, "poisson", prior_by="a", factors="b,c"), table[table["a"] == "a1"]
    found, alone = result.results, run(own, "poisson")
    assert found["upper"][found["a"] == "a1"].tolist() == pytest.approx(alone.results["upper"].tolist())
    assert set(result.relativities["factor"]) == {"a0: b", "a0: c", "a1: b", "a1: c", "b", "c"}
    whole = run(table, "poisson", factors="b,c").results
    assert found["estimate"][found["a"] == "a2"].tolist() == pytest.approx(
        whole["estimate"][whole["a"] == "a2"].tolist()
    )
    assert run(table, "poisson", prior_by="a").relativities.empty


def test_dispersion_and_half_life_weight_the_sums():
    table = cells(10, "poisson", years=YEARS)
    weight = 0.5 ** (2024 - table["year"]) / 2
    weighted = table.assign(total=table["total"] * weight, exposure=table["exposure"] * weight)
    found = run(table, "poisson", half_life=1, dispersion=2).results
    by_hand = run(weighted, "poisson", period="none", fractional_counts=True).results
    assert found["upper"].tolist() == pytest.approx(by_hand["upper"].tolist(), rel=1e-6)


def test_inflation_is_not_taken_for_the_relativity_of_a_newcomer():
    table = cells(11, "poisson", exposure=1e4, own_spread=0, spread=0, years=YEARS)
    table["total"] = np.random.default_rng(0).poisson(table["exposure"] * 0.1 * 1.2 ** (table["year"] - 2021))
    found = run(table[(table["a"] != "a0") | (table["year"] == 2024)], "poisson").relativities
    assert found["relativity"].tolist() == pytest.approx([1] * 12, abs=0.02)


@pytest.mark.parametrize(("family", "column", "truth"), [("gamma()", "shape", 2), ("normal()", "variance", 9)])
def test_with_one_row_to_a_segment_noise_is_measured_after_the_factors(family, column, truth):
    table = cells(12, family[:-2], (15, 12, 10), exposure=8, spread=0.5)
    assert run(table, family).results[f"measured_{column}"][0] == pytest.approx(truth, rel=0.2)
    same_weights = cells(12, family[:-2], (15, 12, 10), exposure=0.01)
    assert f"Give the {column}" in refusal(same_weights, family)


def test_a_shape_that_the_cells_contradict_is_overruled():
    table = cells(13, "gamma", (15, 12, 10), exposure=8)
    assert run(table, "gamma(shape=10)").results["dispersion"][0] == pytest.approx(5, rel=0.2)
    assert "overdispersed" not in run(table, "gamma").issues["code"].tolist()


def test_lognormal_relativities_multiply():
    table = cells(14, "poisson", (3, 4), own_spread=0, years=range(40))
    table["total"] = table["truth"] * np.random.default_rng(0).lognormal(0, 0.05, len(table))
    result = bayesbatch.run(table[["a", "b", "total"]], family="lognormal(sigma=0.05)", segment="a,b", value="total")
    truth = np.exp(table["effect_a"] - table["effect_a"].mean())
    assert of_each_row(result, table, "a") == pytest.approx(truth.to_numpy(), rel=0.02)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"factors": "linear(a)"}, 'linear(a) needs numbers, but a holds "a0"'),
        ({"factors": "log(nil)"}, 'log(nil) needs numbers above 0, but nil holds "0"'),
        ({"factors": "a", "prior": "gamma(shape=1, rate=9)"}, "factors informs a prior that is fitted by fit"),
        ({"factors": "a", "family": "geometric"}, "factors is for poisson"),
        ({"factors": "b", "segment": "a"}, "standardise_by"),
    ],
)
def test_terms_that_cannot_be_used_are_refused(settings, words):
    assert words in refusal(cells(15, "poisson").assign(nil=0), **settings)


def test_limits_are_stated(monkeypatch):
    table = cells(16, "poisson")
    many = {f"copy{number}": table["a"] for number in range(21)}
    assert "There are 21 terms, and the limit is 20" in refusal(table.assign(**many), factors=list(many))
    monkeypatch.setattr(regression, "MOST_LEVELS", 11)
    assert "There are 12 levels, and the limit is 11" in refusal(table)


def test_a_fit_that_does_not_converge_offers_one_prior(monkeypatch):
    monkeypatch.setattr(search, "_MOST_STEPS", 1)
    assert "set factors to none. [not-converged]" in refusal(cells(17, "poisson"))


@pytest.mark.parametrize(
    "setting", [{"segment": "a,b", "factors": "log(x)"}, {"segment": "a", "standardise_by": "log(x)"}]
)
def test_a_covariate_is_read_as_the_file_s_other_numbers_are(setting, tmp_path):
    table = cells(18, "poisson", (4, 5))[["a", "b", "exposure", "total"]]
    table = table.assign(x=800 + 150 * table.index, exposure=table["exposure"] + 0.25)
    german = table.assign(x=table["x"].map("{:,}".format).str.replace(",", "."))
    german.to_csv(path := tmp_path / "data.csv", sep=";", decimal=",", index=False)
    found = bayesbatch.run(path, family="poisson", convention="total", value="total", **setting).relativities
    pd.testing.assert_frame_equal(found, run(table, "poisson", **setting).relativities)
