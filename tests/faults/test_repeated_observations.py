"""For single observations, an exposure of n is the same value seen n times."""

import pandas as pd
import pytest

import bayesbatch


@pytest.mark.parametrize("family", ["lognormal(sigma=1)", "pareto(minimum=100)"])
def test_a_frequency_table_gives_what_its_rows_give(family):
    table = pd.DataFrame({"segment": "A", "amount": [150.0, 900.0], "observations": [5, 2]})
    rows = table.loc[table.index.repeat(table.observations), ["segment", "amount"]].reset_index(drop=True)
    counted, listed = (bayesbatch.run(each, family=family, prior="jeffreys").results for each in (table, rows))
    assert counted.estimate[0] == pytest.approx(listed.estimate[0])
