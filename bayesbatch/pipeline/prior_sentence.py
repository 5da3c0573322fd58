"""Says in a sentence where a fitted prior came from, and how much exposure it is worth."""

import numpy as np
import pandas as pd

from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.pipeline.parts import FittedPart
from bayesbatch.priors.methods import peer_columns

_HOW = {"fit": "maximum marginal likelihood", "buhlmann_straub": "Bühlmann–Straub credibility"}


def prior_sentence(part: FittedPart) -> str:
    table, name = part.table, part.method.name
    # The sums were divided by the dispersion, so the prior is worth that much more of the user's own exposure.
    worth = table["prior_weight"] * (part.dispersion or 1.0)
    peers = listed(peer_columns(part.settings))
    if name == "hierarchical":
        source = f"by hierarchical credibility down {listed(list(table['group']))}"
        return f"Each segment's prior is its parent's estimate, found {source}, and {_worth(worth[-1:])}."
    if name == "trend":
        whose = f"its {peers}'s" if peers else "the whole portfolio's"
        level, slope = _worth(worth[::2]), table["prior_estimate"][1::2]
        return (
            f"Each segment's prior is {whose} straight line, found by regression credibility, "
            f"whose slope is {_range(slope)} per period and whose level {level}."
        )
    if peers and (fitted := len(table) - part.has_portfolio_row):
        groups = counted(fitted, "peer group")
        return f"A prior was fitted by {_HOW[name]} to each of {groups} by {peers}, and {_worth(worth)}."
    segments = counted(int(table["segments"].iloc[0]), "segment")
    return f"The prior was fitted to the portfolio's {segments} by {_HOW[name]}, and {_worth(worth)}."


def _worth(weights: "pd.Series[float]") -> str:
    if weights.isna().all():
        return "takes all the weight, as the segments under it differ no more than chance explains"
    if (weights <= 0).any():
        return "is too vague, for some segments or all, to be worth any exposure"
    unlimited = ", or takes all the weight where there is no spread" * bool(weights.isna().any())
    return f"is worth {_range(weights.dropna())} units of exposure{unlimited}"


def _range(values: "pd.Series[float]") -> str:
    least, most = figure(np.min(values)), figure(np.max(values))
    return least if least == most else f"from {least} to {most}"
