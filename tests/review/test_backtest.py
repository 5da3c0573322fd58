import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbatch
from tests.api.test_history import AMOUNTS, COUNTS, MEANS, portfolio
from tests.tables import JOB, errors_of


def test_backtest_scores_worked_by_hand(tmp_path):
    data = pd.DataFrame(
        {"segment": list("AABBC"), "year": [1, 2, 1, 2, 2], "exposure": [20, 10, 60, 30, 5], "claims": [0, 2, 6, 3, 1]}
    )
    data.to_csv(tmp_path / "data.csv", index=False)
    result = bayesbatch.backtest(tmp_path / "data.csv", tmp_path / "out.xlsx", **JOB, half_life=3)
    table = result.results
    assert table["half_life"].fillna(0).tolist() == [0, 0, 0, 8, 4, 2, 1, 3]
    predictions = [(0, 0.1), (0.075, 0.075), (2 / 40, 8 / 80)]
    errors = [(10 * (0.2 - first) ** 2 + 30 * (0.1 - second) ** 2) / 40 for first, second in predictions]
    assert table["squared_error"][:3].tolist() == pytest.approx(errors)
    assert table["actual_to_predicted"][:3].tolist() == pytest.approx([5 / 3, 5 / 3, 5 / 3.5])
    verdict = " ".join(result.backtest.verdict)
    assert all(each in verdict for each in ("beat observed", "did not beat pooled", "deviance of observed is infinite"))
    assert "verified" in bayesbatch.verify(tmp_path / "out.xlsx")
    assert "too few to hold out 2" in errors_of(bayesbatch.backtest, data, **JOB, holdout=2)
    assert "no period column" in errors_of(bayesbatch.backtest, data.drop(columns="year"), **JOB)


def two_years(exposure, first, second):
    count = len(first)
    columns = {"segment": np.tile(np.arange(count), 2), "year": np.repeat([2023, 2024], count)}
    return pd.DataFrame(columns | {"exposure": np.resize(exposure, 2 * count), "claims": [*first, *second]})


def posterior_score(result, name):
    return result.results.query("method == 'posterior'")[name].iloc[0]


def test_coverage_counts_misses_on_either_side():
    lower, upper = stats.nbinom(2 + 100, 1020 / 2020).ppf([0.025, 0.975])
    data = two_years(1000, [100] * 5, [lower - 1, lower, upper, upper + 1, upper + 50])
    assert posterior_score(bayesbatch.backtest(data, **JOB), "coverage") == 2 / 5


def test_the_case_mix_is_learnt_from_earlier_periods_alone():
    random = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([range(12), ["young", "old"], [2022, 2023, 2024]])
    data = cells.to_frame(index=False, name=["segment", "age", "year"])
    data["exposure"] = random.uniform(100, 2000, len(data))
    data["claims"] = random.poisson(data["exposure"] * np.where(data["age"] == "young", 0.2, 0.05))
    held, predicted = data["year"] == 2024, []
    for claims in (data["claims"], data["claims"] * np.where(held & (data["age"] == "old"), 9, 1)):
        result = bayesbatch.backtest(data.assign(claims=claims), **JOB | {"prior": "fit"}, standardise_by="age")
        predicted.append(claims[held].sum() / result.results["actual_to_predicted"])
    assert predicted[1].tolist() == pytest.approx(predicted[0].tolist(), rel=1e-9)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ([85, 89] * 10, "biased high: the actual total was 1,740 against 2,000 predicted, a ratio of 0.87"),
        ([111, 115] * 10, "biased low"),
        ([80, 104] * 10, "biased high"),
        ([96, 100] * 10, "little bias"),
        ([100] * 19 + [300], "ran low, by a bias that chance could explain"),
    ],
)
def test_the_verdict_reports_bias(second, expected):
    assert expected in " ".join(bayesbatch.backtest(two_years(1000, [100] * 20, second), **JOB).backtest.verdict)


def test_the_verdict_reports_coverage_among_the_largest_segments():
    exposure = 1000 + 10 * np.arange(100)
    claims = exposure // 10
    data = two_years(exposure, claims, claims * np.where(np.arange(100) >= 95, 2, 1))
    verdict = " ".join(bayesbatch.backtest(data, **JOB).backtest.verdict)
    assert "did not hold for the largest segments: they covered 95% of the cells, and 75% of the 20 in" in verdict
    assert "intervals held" in " ".join(
        bayesbatch.backtest(two_years(exposure, claims, claims), **JOB).backtest.verdict
    )


@pytest.mark.parametrize(
    "job",
    [
        COUNTS,
        AMOUNTS,
        MEANS | {"exposure": "exposure"},
        {"family": "binomial", "value": "claims", "exposure": "trials"},
    ],
)
def test_one_base_rate_for_all_leaves_the_predicted_totals_as_they_were(job):
    data, job = (
        portfolio(np.random.default_rng(5)).assign(tariff=0.1),
        {"segment": "class", "convention": "total"} | job,
    )
    plain, based = (bayesbatch.backtest(data, **job, base_rate=rate).results for rate in (None, "tariff"))
    assert based["actual_to_predicted"][:2].tolist() == pytest.approx(plain["actual_to_predicted"][:2].tolist())
    assert based["actual_to_predicted"].tolist() == pytest.approx(plain["actual_to_predicted"].tolist(), rel=0.02)


def test_predictions_under_a_cap_carry_the_load():
    data = two_years(1, [100, 100, 100, 900], [300] * 4).rename(columns={"claims": "amount"})
    result = bayesbatch.backtest(data, family="normal(variance=1)", convention="total", prior="jeffreys", cap=100)
    assert posterior_score(result, "actual_to_predicted") == pytest.approx(1)


def test_a_measured_shape_is_scored_by_the_unscaled_deviance():
    data = portfolio(np.random.default_rng(3))
    job = AMOUNTS | {"family": "gamma", "segment": "region", "convention": "total"}
    held = data["year"] == data["year"].max()
    pooled = data.loc[~held, "amount"].sum() / data.loc[~held, "claims"].sum()
    cells = data[held].groupby("region")[["amount", "claims"]].sum()
    ratio = cells["amount"] / cells["claims"] / pooled
    scores = bayesbatch.backtest(data, **job).results.set_index("method")["deviance"]
    assert scores["pooled"] == pytest.approx(2 * cells["claims"] @ (ratio - 1 - np.log(ratio)))
