"""`observed` is the statistic per unit of exposure, and is never mixed with an estimate on another scale."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesbatch

DATA = pd.DataFrame({"segment": list("ABCD"), "n": [20.0, 50, 30, 8], "value": [5.0, 40, 12, 3]})
PER_UNIT = DATA["value"] / DATA["n"]
OTHER_SCALES = pytest.mark.parametrize(
    ("family", "quantity", "most_likely"),
    [
        ("gamma(shape=2)", "rate", 2 / PER_UNIT),
        ("negative_binomial(size=3)", "probability", 3 / (3 + PER_UNIT)),
        ("kernel(log_partition=exp(theta))", "theta", np.log(PER_UNIT)),
    ],
)


def run(family, quantity, **settings):
    model = {"family": family, "quantity": quantity, "prior": "conjugate(eta=4, tau=9)"}
    return bayesbatch.run(DATA, convention="total", exposure="n", **model, **settings)


@OTHER_SCALES
def test_it_ignores_the_quantity_and_is_converted_before_any_blend(family, quantity, most_likely):
    table = run(family, quantity, full_credibility=100).results
    assert_allclose(table["observed"], PER_UNIT)
    assert table["credibility"].isna().all()
    weight = table["classical_credibility"]
    assert_allclose(table["classical_estimate"], weight * most_likely + (1 - weight) * table["prior_estimate"])


@OTHER_SCALES
def test_only_the_estimates_own_scale_is_drawn_or_summarised(family, quantity, most_likely, tmp_path):
    for chosen, shown in (("mean", True), (quantity, False)):
        result = run(family, chosen)
        result.write(page := tmp_path / "report.html")
        result.write(book := tmp_path / "result.xlsx")
        assert ("Observed" in page.read_text("utf-8")) == shown
        assert ("observed" in result.summary().sections[0].tables[0].styles) == shown
        assert pd.read_excel(book, "Charts", engine="openpyxl")["observed"].notna().any() == shown
        assert ("Observed" in {cell for row in openpyxl.load_workbook(book)["Summary"].values for cell in row}) == shown
        assert ("which is not the" in bayesbatch.explain(book, "A")) != shown
