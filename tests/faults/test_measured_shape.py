"""A change of prices that the model takes out must leave the measured shape as it was."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch


def claims(rows=3000):
    random = np.random.default_rng(5)
    segment, kind = random.integers(0, 8, rows), random.integers(0, 3, rows)
    amount = random.gamma(2, 500 * (1 + segment / 8)) * 3.0**kind
    return pd.DataFrame({"segment": segment, "kind": 2021 + kind, "amount": amount})


@pytest.mark.parametrize("settings", [{"period": "kind"}, {"standardise_by": "kind", "period": "none"}])
def test_neither_inflation_nor_case_mix_is_taken_for_noise(settings):
    found = bayesbatch.run(claims(), family="gamma", convention="total", exposure="1", **settings).results
    assert found.measured_shape[0] == pytest.approx(2, rel=0.1)
