"""Hierarchical credibility. The reference figures are from `cm` in R's actuar, on the made-up table below."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesbatch.core.columns import Flag
from tests.portfolios import experience_of, infer_from, simulated

SECTOR = np.array([1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3])
UNIT = np.array([1, 1, 2, 2, 2, 1, 1, 1, 2, 1, 1, 2, 3, 3])


def three_tiers(leaf_effect=3):
    """Unit labels repeat under each sector, and two units have an only child."""
    leaf, period = np.indices((14, 4))
    weight = 1 + (3 * leaf + 5 * period) % 7
    value = 100 + 30 * SECTOR[leaf] + 14 * ((SECTOR + 2 * UNIT)[leaf] % 3) + leaf_effect * (leaf**2 % 5)
    return (value + 2 * ((leaf + 3 * period) % 4)) * weight, weight


def run(estimator="buhlmann_gisler", leaf_effect=3):
    experience = experience_of(*three_tiers(leaf_effect), {"sector": SECTOR, "unit": UNIT})
    return infer_from("normal", experience, f"hierarchical(estimator={estimator})")


@pytest.mark.parametrize(
    ("estimator", "leaf_effect", "variances", "first_sector", "leaves"),
    [
        ("buhlmann_gisler", 3, [871.716291, 223.507891, 9.67353473], 155.974356, [134.596506, 174.800925, 204.776953]),
        ("ohlsson", 3, [866.851090, 228.335449, 18.8008208], 156.161675, [134.501045, 174.800036, 204.733532]),
        ("iterative", 3, [820.569367, 178.467357, 18.4779875], 155.663015, [134.521118, 174.805420, 204.739986]),
        ("buhlmann_gisler", 0, [888.827052, 222.586059, 0], 150.413332, [134.120569, 162.823838, 193.411861]),
    ],
)
def test_matches_actuar(estimator, leaf_effect, variances, first_sector, leaves):
    inference = run(estimator, leaf_effect)
    assert list(inference.prior_fit["group"]) == ["sector", "unit", "segment"]
    assert_allclose(inference.prior_fit["between_variance"], variances, rtol=1e-8)
    assert inference.levels["estimate"][1] == pytest.approx(first_sector, rel=1e-8)
    assert_allclose(inference.columns()["estimate"][[0, 8, 13]], leaves, rtol=1e-8)


@pytest.mark.parametrize("estimator", ["buhlmann_gisler", "ohlsson", "iterative"])
def test_a_tier_with_no_spread_is_as_if_its_nodes_were_merged(estimator):
    inference = run(estimator, leaf_effect=0)
    totals, weight = (each.sum(axis=1) for each in three_tiers(0))
    _, first, unit = np.unique(10 * SECTOR + UNIT, return_index=True, return_inverse=True)
    merged = experience_of(np.bincount(unit, totals), np.bincount(unit, weight), {"sector": SECTOR[first]})
    family = f"normal(variance={inference.prior_fit['within_variance'][2]})"
    expected = infer_from(family, merged, f"hierarchical(estimator={estimator})").columns()["estimate"]
    assert inference.flags()[Flag.NO_SPREAD].all()
    assert_allclose(inference.columns()["estimate"], expected[unit], rtol=1e-10)
    assert (inference.columns()["sd"] > 0).all()


def test_levels_lead_down_to_each_segments_prior():
    inference = run()
    levels = inference.levels
    assert list(levels["level"]) == ["all"] + ["sector"] * 3 + ["unit"] * 7
    assert list(levels.groupby("level")["segments"].sum()) == [14, 14, 14]
    nodes = levels[1:]
    blend = nodes["credibility"] * nodes["weighted_mean"] + (1 - nodes["credibility"]) * nodes["prior_estimate"]
    assert_allclose(nodes["estimate"], blend)
    parents = levels.set_index(["sector", "unit"])["estimate"]
    expected = [parents[str(sector), str(unit)] for sector, unit in zip(SECTOR, UNIT, strict=True)]
    assert_allclose(inference.columns()["prior_estimate"], expected)


def test_a_key_column_may_share_a_name_with_a_column_of_levels():
    levels = infer_from("normal", experience_of(*three_tiers(), {"level": SECTOR}), "hierarchical").levels
    assert list(levels["level"]) == ["", "1", "2", "3"]
    assert list(levels["node_level"]) == ["all", "level", "level", "level"]


@pytest.mark.parametrize("name", ["poisson", "binomial", "gamma", "normal"])
def test_one_key_column_is_buhlmann_straub(name):
    flat, nested = (infer_from(*simulated(name, 20), prior).columns() for prior in ("buhlmann_straub", "hierarchical"))
    assert_allclose(nested["estimate"], flat["estimate"], rtol=1e-12)
    assert_allclose(nested["sd"], flat["sd"], rtol=1e-9 if name == "normal" else 0.15)


def test_nodes_with_no_exposure_change_nothing_and_take_their_parents_estimate():
    totals, weight = (np.vstack([each, np.zeros((2, 4))]) for each in three_tiers())
    keys = {"sector": [*SECTOR, 1, 4], "unit": [*UNIT, 9, 1]}
    columns, before = (
        infer_from("normal", experience_of(totals, weight, keys), "hierarchical").columns(),
        run("ohlsson"),
    )
    assert_allclose(columns["estimate"], [*before.columns()["estimate"], *before.levels["estimate"][[1, 0]]])
    assert_allclose(columns["sd"][:14], before.columns()["sd"])
    assert columns["sd"][:14].max() < columns["sd"][14] < columns["sd"][15]


def test_recovers_simulated_variances_of_counts():
    random, sector = np.random.default_rng(3), np.arange(20_000) % 2000
    rate = random.gamma(25, 1 / 25, 2000)[sector] * random.gamma(10, 1 / 10, 20_000)
    exposure = random.uniform(5, 60, 20_000)
    experience = experience_of(random.poisson(rate * exposure), exposure, {"sector": sector})
    inference = infer_from("poisson", experience, "hierarchical(estimator=ohlsson)")
    assert_allclose(inference.prior_fit["between_variance"], [0.04, 0.104], rtol=0.1)
    columns = inference.columns()
    assert np.mean((columns["lower"] < rate) & (rate < columns["upper"])) == pytest.approx(0.95, abs=0.01)


def test_an_error_too_wide_for_a_probability_still_gives_an_interval():
    successes = [[0, 9, 0], [10, 0, 10], [1, 0, 10], [0, 0, 1]]
    columns = infer_from("binomial", experience_of(successes, [10, 10, 10]), "hierarchical", dispersion=200.0).columns()
    assert (columns["lower"] < 0.01).all() and (columns["upper"] > 0.99).all()
