"""A row with a standard error has the weight 1 / se², as in a meta-analysis."""

import numpy as np
import pandas as pd
import pytest

import bayesbatch

STUDIES = pd.DataFrame({"segment": ["A", "A", "B"], "value": [28.0, 8.0, -3.0], "se": [15.0, 10.0, 16.0]})


def test_studies_are_pooled_with_their_prior_by_precision():
    found = bayesbatch.run(STUDIES, family="normal", standard_error="se", prior="normal(mean=5, sd=8)").results
    precision = np.array([1 / 64 + 1 / 225 + 1 / 100, 1 / 64 + 1 / 256])
    means = np.array([5 / 64 + 28 / 225 + 8 / 100, 5 / 64 - 3 / 256]) / precision
    assert found.estimate.tolist() == pytest.approx(means)
    assert found.sd.tolist() == pytest.approx(precision**-0.5)
