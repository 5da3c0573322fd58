"""`per` changes the unit of a rate, and nothing else, whichever other settings it meets."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from tests.tables import csv_file, run


def test_a_rate_with_no_exposure_column_is_one_units_worth():
    rates = pd.DataFrame({"segment": ["A", "A"], "value": [40.0, 20.0]})
    job = {"family": "normal(variance=1)", "prior": "jeffreys", "convention": "per_unit", "dispersion": 1}
    found = run(rates, **job, exposure="1", per=1000).results
    assert (found.actual[0], found.estimate[0]) == pytest.approx((0.06, 30))


def test_a_cap_is_in_the_unit_of_the_rate():
    losses = pd.DataFrame({"segment": ["A", "B"], "exposure": [5000, 2000], "amount": [90.0, 10.0]})
    found = run(losses, family="gamma(shape=2)", exposure="exposure", prior="jeffreys", per=1000, cap=12).results
    assert found.excess.tolist() == pytest.approx([90 - 12 * 5, 0])


def test_a_withheld_rate_stands_for_the_same_count_in_any_unit(tmp_path):
    path = csv_file(tmp_path, "segment,exposure,value\nA,50000,24\nB,8000,Suppressed\n")
    assert run(path, convention="per_unit", per=1e5, suppressed=2.5).results.actual.tolist() == pytest.approx([12, 2.5])


def test_a_premium_from_actual_to_expected_is_per_the_same_exposure(tmp_path):
    (job := tmp_path / "job.toml").write_text("""
        convention = "total"
        [analysis.frequency]
        family = "poisson"
        value = "claims"
        base_rate = "manual"
        per = 1000
        prior = "gamma(shape=10, rate=10)"
        [analysis.severity]
        family = "gamma(shape=2)"
        value = "amount"
        exposure = "claims"
        prior = "conjugate(mean=500, weight=10)"
        [analysis.premium]
        family = "product(frequency, severity)"
    """)
    data = csv_file(tmp_path, "segment,exposure,claims,amount,manual\nA,2000,30,15000,10\n")
    premium = bayesbatch.run(data, config=job).results.set_index("analysis").loc["premium"]
    np.testing.assert_allclose([premium.observed, premium.estimate], [15_000 / 2, 10 * (10 + 30) / (10 + 20) * 500])
