"""Turns flags into the `flags` column, and into warnings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools
from bayesbatch.core.columns import Flag
from bayesbatch.core.experience import segment_names
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.labels import Labels
from bayesbatch.core.wording import counted

_CONFLICT_BY_CHANCE = 0.002
_WARNINGS = {
    Flag.IMPROPER_POSTERIOR: (Code.IMPROPER_POSTERIOR, "Give a proper prior, or more data."),
    Flag.IMPOSSIBLE_DATA: (Code.IMPOSSIBLE_DATA, "Check the data, or widen the prior."),
    Flag.NO_MEAN: (Code.NO_MOMENT, "Use the interval, or a firmer prior."),
    Flag.NO_SD: (Code.NO_MOMENT, "Use the interval, or a firmer prior."),
    Flag.INEXACT: (Code.INEXACT, "Treat the figures as approximate."),
    Flag.PRIOR_CONFLICT: (Code.PRIOR_CONFLICT, "Check the data's units and convention, and the prior."),
    Flag.NO_SPREAD: (Code.NO_SPREAD, "If you know that they differ, give a prior."),
    Flag.PORTFOLIO_PRIOR: (Code.PORTFOLIO_PRIOR, "Use coarser peer groups if that does not suit."),
}


def flag_column(flags: Mapping[Flag, Bools], length: int) -> pd.Series:
    raised = [flag for flag in Flag if flag in flags and flags[flag].any()]
    codes = sum((flags[flag] << bit for bit, flag in enumerate(raised)), np.zeros(length, int))
    texts = [
        " ".join(flag.word for bit, flag in enumerate(raised) if code >> bit & 1) for code in range(2 ** len(raised))
    ]
    return Labels.of(texts).take(codes).series()


def flag_warnings(flags: Mapping[Flag, Bools], keys: pd.DataFrame, where: str) -> list[Issue]:
    issues = []
    for flag, (code, advice) in _WARNINGS.items():
        mask = flags.get(flag, np.zeros(len(keys), bool))
        if flag is Flag.NO_SD and Flag.NO_MEAN in flags:
            mask = mask & ~flags[Flag.NO_MEAN]
        segments = np.flatnonzero(mask)
        # In a large portfolio a few segments land in a far tail under the right prior. They keep their flag.
        by_chance = _CONFLICT_BY_CHANCE * len(keys) if flag is Flag.PRIOR_CONFLICT else 0
        if len(segments) > by_chance + 3 * by_chance**0.5:
            which = (
                "every segment"
                if 1 < len(segments) == len(keys)
                else f"{counted(len(segments), 'segment')} ({segment_names(keys, segments)})"
            )
            issues.append(warning(code, where, f"Flagged {flag.word}: {which}. {flag.value} {advice}"))
    return issues
