"""Sums that were made under one setting are never added to sums made under another."""

import pandas as pd
import pytest

from tests.tables import refusal_of, run

JOB = {"family": "gamma(shape=2)", "prior": "conjugate(mean=900, weight=3)", "cap": 1000, "per": 1}


def year(number):
    return pd.DataFrame({"segment": ["A", "B"], "year": number, "claims": [2, 3], "amount": [5000, number]})


@pytest.mark.parametrize("name", ["cap", "per"])
def test_a_result_cannot_roll_forward_under_another_cap_or_unit(tmp_path, name):
    run(year(2023), earlier := tmp_path / "2023.xlsx", **JOB)
    assert f"{name} is 2000, but was" in refusal_of(year(2024), previous=earlier, **JOB | {name: 2000})
