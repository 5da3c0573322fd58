"""The measured shape reflects the claims, and not inflation, case mix or how the file was read."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.core.experience import add_sums, empty_sums


def claims(rows=3000):
    random = np.random.default_rng(5)
    segment, kind = random.integers(0, 8, rows), random.integers(0, 3, rows)
    amount = random.gamma(2, 500 * (1 + segment / 8)) * 3.0**kind
    return pd.DataFrame({"segment": segment, "kind": 2021 + kind, "amount": amount})


@pytest.mark.parametrize(
    "settings", [{"period": "kind", "half_life": 0.5}, {"standardise_by": "kind", "period": "none"}]
)
def test_neither_inflation_nor_case_mix_is_taken_for_noise(settings):
    found = bayesbatch.run(claims(), family="gamma", convention="total", exposure="1", **settings).results
    assert found.measured_shape[0] == pytest.approx(2, rel=0.1)


def test_squares_within_segments_are_the_same_however_the_rows_come_in_batches():
    table = claims(60)
    rows = {"actual": table.amount.to_numpy(), "exposure": np.ones(60), "squares": np.zeros(60)}
    totals = empty_sums(rows, 8)
    for batch in np.split(np.arange(60), [7, 20, 21]):
        add_sums(totals, {name: column[batch] for name, column in rows.items()}, table.segment.to_numpy()[batch])
    by_segment = table.groupby("segment").amount
    np.testing.assert_allclose(totals["squares"], by_segment.var(ddof=0) * by_segment.size())
