"""Estimates are set beside earlier ones only if both are in the same units."""

import pandas as pd
import pytest

import bayesbatch

DATA = pd.DataFrame(
    {"segment": ["A", "B"], "exposure": [100, 300], "claims": [4, 9], "amount": [800, 2700], "tariff": [0.04, 0.02]}
)
COUNTS = {"family": "poisson", "value": "claims", "exposure": "exposure", "prior": "gamma(shape=2, rate=2)"}
SIZES = {"family": "gamma(shape=2)", "value": "amount", "exposure": "claims", "prior": "conjugate(mean=250, weight=3)"}
TARIFF = {"base_rate": "tariff"}


@pytest.mark.parametrize(
    ("then", "now", "reason"),
    [
        ({}, {"per": 1000}, "per 1 of exposure"),
        ({"per": 1000}, {}, "per 1000 of exposure"),
        ({}, TARIFF, "plain values"),
        (TARIFF, {}, "against expected"),
        ({"per": 1000}, {"per": 1000}, ""),
        (TARIFF, {"base_rate": "[tariff] * 100", "per": 100}, ""),
    ],
)
def test_estimates_in_other_units_are_not_compared(tmp_path, then, now, reason):
    bayesbatch.run(DATA, tmp_path / "then.xlsx", convention="total", **COUNTS, **then)
    result = bayesbatch.run(DATA, compare_with=tmp_path / "then.xlsx", convention="total", **COUNTS, **now)
    if reason:
        assert "change" not in result.results
        assert result.issues["message"].str.contains(f"Its estimates are {reason}").any()
    else:
        assert result.results["change"].tolist() == pytest.approx([0, 0], abs=1e-12)
