"""exposure_by, per, cap, suppressed, keep and skipped rows, each against the same table prepared in pandas."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from tests.tables import codes_of, csv_file, refusal_of, run, sums_of

SEEDS = range(6)
AMOUNTS = {
    "family": "gamma(shape=2)",
    "value": "amount",
    "exposure": "claims",
    "prior": "conjugate(mean=900, weight=3)",
}
ESTIMATES = ["observed", "credibility", "estimate", "lower", "upper"]
pytestmark = pytest.mark.usefixtures("tiny_chunks")


def simulated(seed, rows=30):
    random = np.random.default_rng(seed)
    segment, exposure = random.integers(0, 6, rows), random.integers(2_000, 90_000, rows)
    claims = 1 + random.poisson(exposure / 8_000)
    return pd.DataFrame(
        {
            "segment": [f"S{each}" for each in segment],
            "year": random.integers(2021, 2025, rows),
            "kind": np.array(["pump", "valve"])[segment % 2],
            "exposure": exposure,
            "claims": claims,
            "amount": np.round(claims * random.lognormal(6.5, 1, rows), 2),
        }
    )


def saved(folder, frame):
    return csv_file(folder, frame.to_csv(index=False))


def assert_same(result, expected, columns=ESTIMATES):
    sums_of(result)
    pd.testing.assert_frame_equal(result.results[["segment", *columns]], expected.results[["segment", *columns]])


def flagged(result, flag):
    return set(result.results["segment"][result.results["flags"].str.contains(flag)])


def notes_of(result):
    return " ".join(note for analysis in result.analyses for note in analysis.notes)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("prior", ["conjugate(mean=12, weight=0.5)", "buhlmann_straub"])
def test_per_is_exposure_in_other_units(tmp_path, seed, prior):
    table, job = simulated(seed), {"prior": prior, "threshold": 13, "half_life": 2}
    expected = run(table.assign(exposure=table["exposure"] / 1e5), **job, next_exposure=0.4)
    rates = table.assign(claims=table["claims"] / table["exposure"] * 1e5)
    for frame, convention in ((table, "total"), (rates, "per_unit")):
        result = run(saved(tmp_path, frame), **job, per=1e5, convention=convention, next_exposure=40_000)
        assert_same(result, expected, [*ESTIMATES, "prob_above", "predicted"])
        assert result.results["exposure"].sum() == table["exposure"].sum()
        assert (result.results["next_exposure"] == 40_000).all()


def test_rates_that_seem_to_be_per_some_thousands_are_queried():
    table = pd.DataFrame({"segment": ["A", "B"], "exposure": [250_000, 40_000], "value": [12.4, 87.5]})
    assert "[unit-of-rate]" in refusal_of(table, convention="per_unit")
    assert run(table, convention="per_unit", per=1).results["actual"].tolist() == [3_100_000, 3_500_000]
    deaths, job = table.assign(value=[31, 35], standard=[12.0, 80.0]), {"base_rate": "standard"}
    assert "unit-of-rate" in codes_of(run(deaths, **job))
    assert run(deaths, **job, per=1e5).results["sum_exposure"].tolist() == pytest.approx([30, 32])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("job", [{}, {"family": "gamma", "prior": "buhlmann_straub"}, {"half_life": 1}])
def test_cap_limits_each_row_and_spreads_the_excess(tmp_path, seed, job):
    table = simulated(seed)
    capped = table["amount"].clip(upper=1500 * table["claims"])
    load = table["amount"].sum() / capped.sum()
    result = run(saved(tmp_path, table), **AMOUNTS | job, cap=1500)
    assert_same(result, run(table.assign(amount=capped * load), **AMOUNTS | job))
    excess = (table["amount"] - capped).groupby(table["segment"], sort=False).sum()
    assert result.results["excess"].tolist() == pytest.approx(excess.tolist())
    assert result.results["actual"].sum() == pytest.approx(table["amount"].sum())
    assert f"a load of {load - 1:.1%}" in notes_of(result)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("convention", ["total", "per_unit"])
def test_suppressed_stands_in_for_withheld_counts(tmp_path, seed, convention):
    table = simulated(seed)
    small, marks = table["claims"] < 3, np.resize(["<5", "1-9", "*", "Suppressed", "[c]", "< 10"], len(table))
    shown = table["claims"] / (table["exposure"] if convention == "per_unit" else 1)
    path = saved(tmp_path, table.assign(claims=shown.mask(small, marks)))
    result = run(path, suppressed=2.5, convention=convention)
    assert_same(result, run(table.assign(claims=table["claims"].mask(small, 2.5)), fractional_counts=True))
    assert flagged(result, "imputed") == set(table["segment"][small])
    assert result.reconciliation.set_index("item").loc["read", "actual"] == pytest.approx(table["claims"][~small].sum())
    assert "set suppressed" in (message := refusal_of(path, convention=convention))
    assert "bad_rows" not in message


def test_a_lifetime_that_has_not_ended_points_to_poisson():
    table = pd.DataFrame({"segment": "A", "hours": [120, 900], "failures": [1, 0]})
    message = refusal_of(table, family="exponential", value="hours", exposure="failures")
    assert "poisson" in message
    assert "bad_rows" not in message


@pytest.mark.parametrize(
    ("setting", "family"), [("per", "binomial"), ("cap", "poisson"), ("suppressed", "exponential")]
)
def test_a_setting_that_has_no_meaning_for_the_family_is_refused(setting, family):
    assert f"{setting}: {setting} " in refusal_of(simulated(0), family=family, value="claims", **{setting: 5})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_row_that_one_factor_skips_leaves_the_other(tmp_path, seed):
    table = simulated(seed)
    table.loc[0, ["claims", "amount"]] = 0, np.nan
    bad = table.index.isin([3, 17]), table.index == 9
    spoiled = table.assign(amount=table["amount"].mask(bad[0], -1), exposure=table["exposure"].mask(bad[1], -1))
    (config := tmp_path / "job.toml").write_text(
        'convention = "total"\nbad_rows = "skip"\n[analysis.frequency]\nfamily = "poisson"\nprior = "jeffreys"\n'
        '[analysis.severity]\nfamily = "exponential"\nvalue = "amount"\nexposure = "claims"\nprior = "jeffreys"\n'
        '[analysis.premium]\nfamily = "product(frequency, severity)"\n'
    )
    results = bayesbatch.run(saved(tmp_path, spoiled), config=config).results.set_index(["analysis", "segment"])
    kept = table[~(bad[0] | bad[1])].groupby("segment").sum(numeric_only=True)
    assert results.loc["frequency", "exposure"].to_dict() == kept["exposure"].to_dict()
    assert results.loc["severity", "exposure"].to_dict() == kept["claims"].to_dict()
    lost = results.loc["frequency", "flags"].str.contains("rows_skipped")
    assert set(lost.index[lost]) == set(table["segment"][bad[0] | bad[1]]) & set(kept.index)


def test_claim_counts_give_amounts_their_classical_credibility():
    table = simulated(0)
    job = AMOUNTS | {"exposure": "exposure", "claim_counts": "claims", "full_credibility": 1082}
    expected = np.sqrt(table.groupby("segment", sort=False)["claims"].sum() / 1082)
    assert run(table, **job).results["classical_credibility"].tolist() == pytest.approx(expected.tolist())


def test_claim_counts_are_not_repeated_across_a_wide_layout():
    table = pd.DataFrame({"segment": ["A"], "paid 2020": 9, "paid 2021": 8, "premium": 20, "n": 3})
    job = AMOUNTS | {"value": "paid *", "exposure": "premium", "claim_counts": "n", "full_credibility": 1082}
    assert "wide layout" in refusal_of(table, **job)


class TestColumnsThatDescribeASegment:
    @pytest.mark.parametrize("seed", SEEDS)
    def test_keep_shows_the_last_value(self, tmp_path, seed):
        table = simulated(seed).assign(name=[f"Name {each}" if each % 4 else None for each in range(30)])
        last = table.groupby("segment", sort=False)[["name", "kind"]].last().fillna("")
        results = run(saved(tmp_path, table), keep="name, kind").results
        assert results.iloc[:, :3].to_numpy().tolist() == last.reset_index().to_numpy().tolist()

    def test_prior_by_takes_a_constant_column_as_it_takes_a_key(self):
        table, job = simulated(1, 200), {"prior": "buhlmann_straub", "prior_by": "kind"}
        expected = run(table, **job, segment="kind, segment").results
        pd.testing.assert_frame_equal(run(table, **job).results[ESTIMATES], expected[ESTIMATES])

    def test_a_table_of_priors_may_be_matched_on_one(self):
        priors = pd.DataFrame({"kind": ["Pump", "valve"], "shape": [2, 7], "rate": [20, 80]})
        results = run(simulated(0), prior=None, prior_table=priors).results
        assert results.groupby("kind")["prior_gamma_shape"].unique().map(list).to_dict() == {"pump": [2], "valve": [7]}

    @pytest.mark.parametrize(
        ("job", "remedy"),
        [
            ({"prior": "fit", "prior_by": "kind"}, "add the column to segment"),
            ({"prior": "fit", "factors": "kind"}, "set standardise_by to kind"),
            (
                {"prior": None, "prior_table": pd.DataFrame({"kind": ["pump"], "shape": 2, "rate": 9})},
                "table of priors",
            ),
        ],
    )
    def test_one_that_chooses_the_prior_must_be_constant(self, tmp_path, job, remedy):
        table = simulated(0)
        table.loc[29, "kind"] = "motor"
        message = refusal_of(saved(tmp_path, table), **job)
        assert message.startswith('data.csv:31, column kind: kind is "motor"')
        assert remedy in message


class TestARepeatedExposure:
    @staticmethod
    def deaths(seed):
        cells = simulated(seed, 60).drop_duplicates(["segment", "year"]).drop(columns=["kind", "amount"])
        rows = cells.merge(pd.DataFrame({"cause": ["Heart", "Cancer", "Injury"]}), how="cross")
        rows["claims"] = np.random.default_rng(seed).poisson(rows["exposure"] / 100)
        return rows.sample(frac=0.9, random_state=seed)

    @staticmethod
    def once(rows, *keys):
        return rows.groupby(list(keys), as_index=False, sort=False).agg({"exposure": "first", "claims": "sum"})

    @pytest.mark.parametrize("seed", SEEDS)
    def test_it_is_queried_and_then_counted_as_told(self, tmp_path, seed):
        rows, job = self.deaths(seed), {"prior": "buhlmann_straub"}
        path = saved(tmp_path, rows)
        assert "set exposure_by to segment,year" in refusal_of(path)
        assert_same(run(path, **job, exposure_by="segment, year"), run(self.once(rows, "segment", "year"), **job))
        assert run(path, exposure_by="row").results["exposure"].sum() == rows["exposure"].sum()

    def test_each_segment_that_shares_it_has_it_once(self):
        rows = self.deaths(0)
        results = run(rows, segment="segment, cause", exposure_by="segment, year").results
        assert results["exposure"].sum() == rows["exposure"].sum()

    def test_it_must_agree_even_when_bad_rows_are_skipped(self):
        message = refusal_of(self.deaths(0), exposure_by="segment", bad_rows="skip")
        assert "Add year to exposure_by" in message
        assert "which has the same segment" in refusal_of(self.deaths(0), exposure_by="segment", period="none")

    def test_totals_are_tested_against_exposure_as_it_is_counted(self):
        rows = self.deaths(0).sort_values(["segment", "year"])
        cells = self.once(rows, "segment", "year")
        table = pd.concat([rows, cells.assign(cause="Any")])
        nation = table.groupby(["year", "cause"], as_index=False)["claims"].sum().assign(segment="Nation")
        table = pd.concat([nation.merge(cells.groupby("year", as_index=False)["exposure"].sum()), table])
        assert sums_of(run(table, exposure_by="segment, year")) == sums_of(run(cells))

    def test_policies_that_share_a_term_are_not_queried(self):
        random = np.random.default_rng(0)
        table = pd.DataFrame(
            {"policy": [f"P{each}" for each in range(300)], "segment": random.choice(list("ABC"), 300)}
        )
        table = table.assign(exposure=random.integers(1, 13, 300) / 12, claims=0)
        assert run(table).results["exposure"].sum() == pytest.approx(table["exposure"].sum())


def test_periods_that_overlap_within_a_segment_stop_the_run():
    table = pd.DataFrame(
        {"segment": list("AAB"), "period": ["2015-2017", "2016-2018", "2015-2017"], "exposure": 9, "claims": 1}
    )
    assert '"2015-2017" and "2016-2018" overlap' in refusal_of(table)
