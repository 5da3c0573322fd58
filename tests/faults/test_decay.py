"""A half-life weights every sum by its age in time."""

import pandas as pd
import pytest

from tests.tables import run

YEARS = pd.DataFrame({"segment": "A", "year": [2020, 2023, 2024], "exposure": 1000, "claims": [160, 160, 160]})


def test_a_missing_year_still_ages_those_before_it():
    assert run(YEARS, half_life=1).results.sum_statistic[0] == pytest.approx(10 + 80 + 160)


def test_classical_credibility_counts_decayed_claims():
    assert run(YEARS, half_life=1, full_credibility=1000).results.classical_credibility[0] == pytest.approx(0.5)
