"""The Guide table: what each sheet, column and flag of this particular result means."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from bayesbatch.core.columns import BACKTEST_COLUMNS, PRIOR_FIT_COLUMNS, Flag, declared
from bayesbatch.core.wording import listed
from bayesbatch.pipeline.result import Analysis, Findings
from bayesbatch.writers.summary import flag_counts
from bayesbatch.writers.text import percent

_SHEETS = {
    "Summary": "The page to read first: findings, then warnings, then method.",
    "Charts": "The charts, and the points that they draw. A large portfolio is sampled.",
    "Check": "Pick a segment, and live formulas work out its update, credibility, estimate and interval again.",
    "Levels": "The estimate for each group above the segments, from the coarsest level down.",
    "Relativities": "Each level of each rating factor, as a multiple of the average (for normal, a difference).",
    "Periods": "The level of each period, where the average is 1. Estimates are at the average level.",
    "History": "Each segment's sums in each period, before any decay or adjustment. A later run adds to these.",
    "Prior fit": "The prior that was estimated from the portfolio, and the figures behind it.",
    "Backtest": "How well each method predicted periods that it had not seen.",
    "Issues": "Every warning: its code, where it arose, what was found and what to do. Hidden if there is none.",
    "Reconciliation": "What was read equals what was used plus each reason for leaving out. Hidden if all was used.",
    "Priors": "The table of priors that was used. It is read again when this result is rolled forward.",
    "Run": "The versions, each input's fingerprint and every setting in force, so that the run can be checked.",
}
_RESULTS = (
    "A row for each segment. Answers come first, then the audit trail in grey. A row in bold italics has a flag, "
    "besides outside_funnel, that others lack. A blank cell is a figure that does not exist."
)

Entry = tuple[str, str, str]


def guide_table(findings: Findings, sheets: Sequence[str]) -> pd.DataFrame:
    """A row of topic, name and meaning for each of the sheets, and for each column and flag that they hold."""
    results = [each.sheet for each in findings.analyses]
    entries = [("Sheet", name, _RESULTS if name in results else _SHEETS[name]) for name in sheets if name != "Guide"]
    for analysis in findings.analyses:
        entries += _own_terms(analysis)
    present = {word for analysis in findings.analyses for word in flag_counts(analysis.table)}
    entries += [("Flag", flag.word, flag.value) for flag in Flag if flag.word in present]
    names = [name for each in findings.analyses for name in each.table.columns]
    columns = [(name, column) for name in names if (column := declared(name))]
    entries += [("Answer column", name, column.meaning) for name, column in columns if not column.audit]
    entries += [("Audit column", name, column.meaning) for name, column in columns if column.audit]
    if "Prior fit" in sheets:
        entries += _described("Prior fit column", findings.prior_fit, PRIOR_FIT_COLUMNS)
    if findings.backtest:
        entries += _described("Backtest column", findings.backtest.table, BACKTEST_COLUMNS)
    return pd.DataFrame(list(dict.fromkeys(entries)), columns=["topic", "name", "meaning"])


def _own_terms(analysis: Analysis) -> Iterator[Entry]:
    settings, topic = analysis.settings, f"On {analysis.sheet}"
    if settings.segment:
        yield topic, "keys", f"Each segment is named by {listed(settings.segment)}, as text."
    if "estimate" in analysis.table:
        yield topic, "estimate", f"Measures {analysis.quantity}."
    if "lower" in analysis.table:
        level = percent(settings.level)
        yield topic, "lower, upper", f"Under the model, the true value lies between them with probability {level}."
    if "prob_above" in analysis.table and settings.threshold is not None:
        yield topic, "prob_above", f"The threshold is {settings.threshold:.15g}."


def _described(topic: str, table: pd.DataFrame, meanings: Mapping[str, str]) -> list[Entry]:
    return [(topic, name, meanings[name]) for name in table.columns if name in meanings]
