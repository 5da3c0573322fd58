"""`standardise_by` and `base_rate`, for the four families."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbatch
from tests.factors.simulation import FAMILIES, cells, observed, run

YEARS = (2021, 2022, 2023, 2024)
BY_TARIFF = {"segment": "a", "base_rate": "tariff"}


def confounded(family, seed=0, years=(), exposure=3000):
    """Segments `a`, of which the worse see nine times as much of the worse levels of `b`."""
    table = cells(seed, family, (10, 4), own_spread=0, spread=0.5, years=years)
    crowding = 3.0 ** (np.sign(table["effect_a"]) * np.sign(table["effect_b"] - table["effect_b"].median()))
    return observed(np.random.default_rng(seed), family, table, exposure * crowding.to_numpy())


def with_tariff(family, **how):
    """The tariff is the truth for each row's level of `b`, in a segment that has no effect of its own."""
    table = confounded(family, **how)
    return table.assign(tariff=observed(np.random.default_rng(0), family, table[["effect_b"]], 1)["truth"])


def by_segment(table, values):
    return values.groupby(table["a"], sort=False).sum().to_numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_case_mix_is_not_blamed_for_its_segments(family):
    table = confounded(family)
    result = run(table, family, segment="a", standardise_by="b")
    effects = result.relativities["relativity"].to_numpy()
    truth = table["effect_b"][:4] - np.average(table["effect_b"], weights=table["exposure"])
    assert (effects if family == "normal" else np.log(effects)) == pytest.approx(truth.to_numpy(), abs=0.04)
    found = result.results
    assert found["expected"].sum() == pytest.approx(found["actual"].sum())
    difference = (found["actual"] - found["expected"]) / found["exposure"]
    against = difference if family == "normal" else found["actual"] / found["expected"]
    assert found["estimate"].tolist() == pytest.approx(against.tolist(), abs=0.03)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tariff_gives_expected_and_predictions_in_the_file_s_units(family):
    table = with_tariff(family)
    found = run(table, family, **BY_TARIFF, next_exposure=1000).results
    assert found["expected"].to_numpy() == pytest.approx(by_segment(table, table["exposure"] * table["tariff"]))
    rate = found["expected"] / found["exposure"]
    predicted = 1000 * (rate + found["estimate"] if family == "normal" else rate * found["estimate"])
    assert found["predicted"].tolist() == pytest.approx(predicted.tolist())
    truth = 1000 * by_segment(table, table["exposure"] * table["truth"]) / found["exposure"]
    assert truth.between(found["predicted_lower"], found["predicted_upper"]).all()
    assert (found["benchmark"] == (family != "normal")).all()


def test_amounts_and_measurements_against_a_tariff_by_hand():
    table = pd.DataFrame({"a": "only", "exposure": [4, 2], "total": [600, 3000], "tariff": [100, 1000]})
    amounts = run(table, "gamma", **BY_TARIFF, prior="conjugate(mean=1, weight=3)", dispersion=1).results
    assert amounts["estimate"][0] == pytest.approx((3 + 600 / 100 + 3000 / 1000) / (3 + 6))
    measurements = run(table, "normal", **BY_TARIFF, prior="conjugate(mean=0, weight=4)", dispersion=1).results
    assert measurements["estimate"][0] == pytest.approx((3600 - 2400) / (4 + 6))


def test_binomial_against_expected_by_hand():
    table = with_tariff("binomial", exposure=60)
    found = run(table, "binomial", **BY_TARIFF, threshold=1.2, benchmark=1.1).results
    chance = found["expected"] / found["exposure"]
    variance = by_segment(table, table["exposure"] * table["tariff"] * (1 - table["tariff"]))
    dispersion = variance / (found["exposure"] * chance * (1 - chance))
    alpha, size = (
        found["prior_beta_alpha"] + found["actual"] / dispersion,
        found["prior_tau"] + found["exposure"] / dispersion,
    )
    assert found["estimate"].tolist() == pytest.approx((alpha / size / chance).tolist())
    interval = stats.beta(found["interval_beta_alpha"], found["interval_beta_beta"])
    assert found["upper"].tolist() == pytest.approx((interval.ppf(0.975) / chance).tolist())
    assert found["prob_above"].to_numpy() == pytest.approx(interval.sf(1.2 * chance))
    assert (found["verdict"] == "above").tolist() == (found["lower"] > 1.1).tolist()
    assert np.ptp(special.logit(found["prior_estimate"] * chance) - special.logit(chance)) < 1e-9


@pytest.mark.parametrize("family", FAMILIES)
def test_a_drifting_mix_is_no_period_effect_and_no_dispersion(family):
    table = cells(1, family, (12, 2), own_spread=0, years=YEARS).assign(effect_b=lambda rows: 1.0 * (rows["b"] == "b1"))
    drift = 2.0 ** ((table["year"] - 2022.5) * (2 * table["effect_b"] - 1))
    table = observed(np.random.default_rng(1), family, table, 500 * drift.to_numpy())
    assert "period-effect" in run(table, family, segment="a").issues["code"].tolist()
    assert not {"period-effect", "overdispersed"} & set(
        run(table, family, segment="a", standardise_by="b").issues["code"]
    )


def test_a_rising_level_is_not_blamed_on_a_growing_kind_of_case():
    table = cells(2, "poisson", (12, 2), own_spread=0, years=YEARS).assign(effect_b=0.0)
    table["effect_year"] = 0.2 * (table["year"] - 2021)
    growth = np.where(table["b"] == "b1", 3.0 ** (table["year"] - 2022), 1)
    table = observed(np.random.default_rng(2), "poisson", table, 5000 * growth)
    found = run(table, "poisson", segment="a", standardise_by="b").relativities
    assert found["relativity"].tolist() == pytest.approx([1, 1], abs=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tariff_and_a_case_mix_together_correct_a_wrong_tariff(family):
    table = with_tariff(family)
    wrong = table.assign(tariff=table["tariff"] * np.where(table["b"] == "b0", 1.02 if family == "normal" else 1.5, 1))
    found = run(wrong, family, **BY_TARIFF, standardise_by="b").results
    alone = run(table, family, segment="a", standardise_by="b").results
    assert found["estimate"].tolist() == pytest.approx(alone["estimate"].tolist(), abs=0.02)
    assert found["expected"].sum() == pytest.approx(found["actual"].sum())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_backtest_learns_the_case_mix_from_earlier_periods_only(family):
    table = confounded(family, years=YEARS)[["a", "b", "year", "exposure", "total"]]
    settings = {"family": FAMILIES[family], "convention": "total", "segment": "a", "value": "total"}

    def predicted(rows):
        scores = bayesbatch.backtest(rows, **settings, exposure="exposure", standardise_by="b").results
        ratio = scores.loc[scores["method"] == "posterior", "actual_to_predicted"].iloc[0]
        return rows["total"][rows["year"] == 2024].sum() / ratio

    assert predicted(table) == pytest.approx(table["total"][table["year"] == 2024].sum(), rel=0.05)
    changed = table.assign(total=table["total"].mask((table["year"] == 2024) & (table["b"] == "b0"), 0))
    assert predicted(changed) == pytest.approx(predicted(table))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tariff_rolls_forward(family, tmp_path):
    table = with_tariff(family, years=YEARS, exposure=100)
    run(table[table["year"] < 2024], family, **BY_TARIFF).write(earlier := tmp_path / "earlier.xlsx")
    rolled = run(table[table["year"] == 2024], family, **BY_TARIFF, previous=earlier).results
    whole, names = run(table, family, **BY_TARIFF).results, ["expected", "estimate", "lower", "upper"]
    assert rolled[names].to_numpy() == pytest.approx(whole[names].to_numpy(), rel=1e-6)
    assert rolled["new_expected"].sum() == pytest.approx(rolled["new_actual"].sum(), rel=0.1)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_segment_with_no_exposure_takes_the_prior(family):
    table = confounded(family)
    table.loc[table["a"] == "a3", ["exposure", "total"]] = 0
    found = run(table, family, segment="a", standardise_by="b").results.iloc[3]
    assert found["lower"] < found["estimate"] == found["prior_estimate"] < found["upper"]
    assert found["estimate"] == pytest.approx(float(family != "normal"), abs=0.5)


@pytest.mark.parametrize(
    ("family", "change", "settings", "words"),
    [
        ("binomial", {}, {"base_rate": "tariff", "prior": "beta(alpha=1, beta=9)"}, "set prior to fit"),
        ("binomial", {"tariff": 12.5}, {"base_rate": "tariff"}, "must be below 1"),
        ("gamma", {"tariff": 0}, {"base_rate": "tariff"}, "must be above 0"),
        ("poisson", {"total": 0}, {"standardise_by": "b"}, "the same outcome throughout"),
        ("poisson", {}, {"standardise_by": "linear(b)"}, "linear(b) needs numbers"),
    ],
)
def test_refusals(family, change, settings, words):
    with pytest.raises(bayesbatch.InputError, match=words.replace("(", r"\(").replace(")", r"\)")):
        run(with_tariff(family).assign(**change), family, segment="a", **settings)
