"""The same data in other units gives the same answers."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch

COUNTS = {"family": "poisson", "value": "claims", "exposure": "exposure"}
SIZES = {"family": "gamma", "value": "amount", "exposure": "claims"}
PRODUCT = {"family": "product(counts, sizes)"}


@pytest.fixture
def data():
    random = np.random.default_rng(5)
    table = pd.DataFrame({"segment": np.repeat(list("ABCDEF"), 4), "year": np.tile(range(2020, 2024), 6)})
    table = table.assign(exposure=random.integers(500, 900, 24), tariff=random.uniform(0.01, 0.04, 24))
    claims = 1 + random.poisson(table["exposure"] * table["tariff"] * np.repeat(random.gamma(4, 0.25, 6), 4))
    return table.assign(claims=claims, amount=random.gamma(2 * claims, np.repeat(random.gamma(9, 50, 6), 4)))


def results(data, *output, **settings):
    return bayesbatch.run(data, *output, convention="total", **settings).results


def test_a_measured_shape_gives_one_interval_in_any_unit_of_exposure(data):
    plain, scaled = (results(data, **SIZES, per=per)[["lower", "upper"]].to_numpy() for per in (1, 1000))
    assert scaled == pytest.approx(1000 * plain, rel=1e-5)


@pytest.mark.parametrize(
    "job", [SIZES | {"per": 10, "base_rate": "[tariff] * 4e5"}, COUNTS | {"family": "binomial", "base_rate": "tariff"}]
)
def test_next_exposure_is_shown_as_it_is_in_the_file(data, job):
    latest = data.loc[data["year"] == 2023, job["exposure"]]
    assert results(data, **job, next_exposure="last")["next_exposure"].tolist() == pytest.approx(latest.tolist())


def test_a_products_benchmark_is_as_typed(data):
    counts = COUNTS | {"family": "binomial", "base_rate": "tariff"}
    table = results(data, analysis={"counts": counts, "sizes": SIZES, "cost": PRODUCT | {"benchmark": 40}})
    assert set(table.loc[table["analysis"] == "cost", "benchmark"]) == {40}


def test_a_product_is_not_compared_with_one_in_other_units(data, tmp_path):
    then, now = ({"counts": COUNTS | {"per": per}, "sizes": SIZES, "cost": PRODUCT} for per in (1000, 1))
    results(data, tmp_path / "then.xlsx", analysis=then)
    for job, compared in ((then, {"counts", "sizes", "cost"}), (now, {"sizes"})):
        table = results(data, analysis=job, compare_with=tmp_path / "then.xlsx")
        assert set(table.dropna(subset="change")["analysis"]) == compared


def test_a_product_is_per_unit_of_the_frequencys_exposure_in_either_order(data):
    table = results(data, analysis={"sizes": SIZES, "counts": COUNTS, "cost": {"family": "product(sizes, counts)"}})
    cost = table[table["analysis"] == "cost"]
    assert cost["exposure"] @ cost["observed"] == pytest.approx(data["amount"].sum())


@pytest.mark.parametrize("job", [COUNTS, SIZES | {"exposure": "[exposure] / 12"}])
def test_a_looked_up_exposure_is_not_counted_again_for_each_claim(data, tmp_path, job):
    data[["segment", "year", "exposure"]].to_csv(tmp_path / "exposure.csv", index=False)
    claims = data.loc[data.index.repeat(data["claims"]), ["segment", "year"]].assign(claims=1)
    claims["amount"], job = np.arange(len(claims)) % 7 + 1.0, job | {"lookup": tmp_path / "exposure.csv"}
    with pytest.raises(bayesbatch.InputError, match="set exposure_by to segment,year"):
        results(claims, **job)
    once = results(claims, **job | COUNTS, exposure_by="segment, year")
    assert once["exposure"].sum() == data["exposure"].sum()


def test_an_exposure_that_two_tables_repeat_is_not_added(data):
    with pytest.raises(bayesbatch.InputError, match="only within a table"):
        results([data, data.assign(claims=1)], **COUNTS, exposure_by="segment, year")


def test_base_rates_that_are_not_per_so_many_get_a_warning(data):
    issues = bayesbatch.run(data, convention="total", **COUNTS, base_rate="tariff", per=1000).issues
    assert issues["message"].str.contains("multiply base_rate by 1,000").any()


@pytest.mark.parametrize("family", ["gamma", "normal"])
def test_the_last_exposure_is_predicted_at_the_last_base_rates(data, family):
    data = data.assign(tariff=900 * 1.2 ** (data["year"] - 2020)).iloc[:-1]
    job = SIZES | {"family": family, "prior": "conjugate(mean=1, weight=5)", "base_rate": "tariff"}
    table = results(data, **job, next_exposure="last")
    tariff, claims = 900 * 1.2**3, np.append(data.loc[data["year"] == 2023, "claims"], 0)
    mean = tariff * table["estimate"] if family == "gamma" else tariff + table["estimate"]
    assert table["predicted"].tolist() == pytest.approx((claims * mean).tolist())
