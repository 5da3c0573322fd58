"""The script that an analyst would write with pandas: the same Results columns, and no checks."""

import sys

import numpy as np
import pandas as pd
from scipy import stats

source, target = sys.argv[1:]
shape, rate = 5.0, 100.0
data = pd.read_csv(source) if source.endswith(".csv") else pd.read_excel(source, engine="openpyxl")
data["row"] = np.arange(len(data)) + 2
sums = data.groupby("segment", sort=False).agg(
    exposure=("exposure", "sum"), actual=("count", "sum"), rows=("row", "size"), first_row=("row", "first")
)
exposure, actual = sums["exposure"], sums["actual"]
eta, tau = shape + actual, rate + exposure
lower, median, upper = (stats.gamma.ppf(share, eta, scale=1 / tau) for share in (0.025, 0.5, 0.975))
result = pd.DataFrame(
    {
        "exposure": exposure,
        "actual": actual,
        "observed": actual / exposure,
        "prior_estimate": shape / rate,
        "credibility": exposure / tau,
        "estimate": eta / tau,
        "sd": np.sqrt(eta) / tau,
        "lower": lower,
        "upper": upper,
        "benchmark": shape / rate,
        "relativity": eta / tau / (shape / rate),
        "verdict": np.select([lower > shape / rate, upper < shape / rate], ["above", "below"], ""),
        "median": median,
        "posterior_gamma_shape": eta,
        "posterior_gamma_rate": tau,
        "prior_proper": "yes",
        "posterior_proper": "yes",
        "flags": "",
        "convention": "total",
        "rows": sums["rows"],
        "first_row": sums["first_row"],
        "sum_statistic": actual,
        "sum_exposure": exposure,
        "prior_source": "setting",
        "prior_gamma_shape": shape,
        "prior_gamma_rate": rate,
        "prior_eta": shape,
        "prior_tau": rate,
        "posterior_eta": eta,
        "posterior_tau": tau,
        "log_marginal": stats.nbinom.logpmf(actual, shape, rate / tau),
    }
).reset_index()
if target.endswith(".csv"):
    result.to_csv(target, index=False)
else:
    result.to_excel(target, sheet_name="Results", index=False, engine="openpyxl")
