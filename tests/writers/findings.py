"""Findings built by hand, from a gamma-Poisson model worked with SciPy, so that writers are tested on their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesbatch.core.columns import in_order
from bayesbatch.core.issues import Issue
from bayesbatch.core.settings import Settings
from bayesbatch.pipeline.result import Analysis, Backtest, Findings

SHAPE, RATE = 8.0, 100.0
AWKWARD_KEYS = [
    "=1+1",
    "<script>document.title='run'</script>",
    "+44",
    "-5",
    "@SUM(A1)",
    "007",
    "https://example.com/",
    "Zürich 東京 😀",
    "$\\frac{1$ and $x^2$",
    '<r>a "b" & c</r>',
    "_x0041_",
    "bell\x07\x1b[31m\x00",
    "two\r\nlines\t\\",
    "NA",
    "\ufffe",
]


@dataclass
class GammaCurves:
    table: pd.DataFrame

    def prior_density(self, segment, points):
        return stats.gamma.pdf(points, SHAPE, scale=1 / RATE)

    def posterior_density(self, segment, points):
        row = self.table.iloc[segment]
        return stats.gamma.pdf(points, row["posterior_eta"], scale=1 / row["posterior_tau"])

    def expected_range(self, segment, exposure, level):
        low, high = stats.nbinom.interval(level, SHAPE, RATE / (RATE + exposure))
        return low / exposure, high / exposure


def poisson_table(keys: Sequence[str], seed: int = 1) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    exposure = random.lognormal(6, 1.3, len(keys)).round(1)
    claims = random.poisson(exposure * random.gamma(SHAPE, 1 / RATE, len(keys))).astype(float)
    eta, tau = SHAPE + claims, RATE + exposure
    posterior = stats.gamma(eta, scale=1 / tau)
    columns = {
        "exposure": exposure,
        "actual": claims,
        "observed": claims / exposure,
        "prior_estimate": SHAPE / RATE,
        "credibility": exposure / tau,
        "estimate": eta / tau,
        "sd": posterior.std(),
        "lower": posterior.ppf(0.025),
        "upper": posterior.ppf(0.975),
        "posterior_gamma_shape": eta,
        "posterior_gamma_rate": tau,
        "prior_proper": pd.Categorical(["yes"] * len(keys)),
        "posterior_proper": "yes",
        "flags": "",
        "convention": "total",
        "rows": 3,
        "first_row": pd.array(2 + 3 * np.arange(len(keys)), dtype="Int64"),
        "sum_statistic": claims,
        "sum_exposure": exposure,
        "prior_source": "setting",
        "prior_eta": SHAPE,
        "prior_tau": RATE,
        "posterior_eta": eta,
        "posterior_tau": tau,
        "log_marginal": stats.nbinom.logpmf(claims, SHAPE, RATE / tau),
    }
    return pd.DataFrame({"segment": list(keys), **{name: columns[name] for name in in_order(columns)}})


def numbered(count: int) -> pd.DataFrame:
    return poisson_table([f"S{index}" for index in range(count)])


def analysis_of(table: pd.DataFrame, name: str = "", keys: tuple[str, ...] = ("segment",), **more: Any) -> Analysis:
    settings = Settings(family="poisson", convention="total", segment=keys, analysis=name)
    model, prior = "Poisson counts, read as totals.", "The prior is gamma(shape=8, rate=100), from the settings."
    return Analysis(settings, table, "claims per unit of exposure", model, prior, **more)


def findings_of(*analyses: Analysis, problems: Sequence[Issue] = (), **more: Any) -> Findings:
    items = [("read", 17, 1250.5, 96.0), ("used", 15, 1200.5, 90.0), ("total rows", 2, 50.0, 6.0)]
    names = [each.settings.analysis for each in analyses] or [""]
    reconciliation = pd.DataFrame(
        [(name, *item) for name in names for item in items], columns=["analysis", "item", "rows", "exposure", "actual"]
    )

    def run_record(folder):
        return pd.DataFrame({"name": ["format", "folder"], "value": ["1", folder.name]})

    fields = {"prior_fit": pd.DataFrame(), "source": "claims.csv", "run_record": run_record} | more
    return Findings(analyses=analyses, reconciliation=reconciliation, problems=problems, **fields)


def backtest_findings() -> Findings:
    scores = pd.DataFrame(
        {
            "method": ["observed", "pooled", "posterior", "posterior"],
            "half_life": [np.nan, np.nan, np.nan, 4.0],
            "squared_error": [4.1e-4, 9.3e-4, 3.2e-4, 3.3e-4],
            "deviance": [np.nan, 310.2, 121.9, 124.0],
            "actual_to_predicted": [1.02, 1.01, 1.015, 1.012],
            "coverage": [np.nan, np.nan, 0.94, 0.96],
        }
    )
    return findings_of(backtest=Backtest(scores, ("The posterior predicted best.", "Its intervals held.")))
