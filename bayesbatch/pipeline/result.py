"""What a job found: everything that the writers are given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bayesbatch.core.issues import Issue, issue_table
from bayesbatch.core.settings import Settings
from bayesbatch.pipeline.inference.description import Subject
from bayesbatch.pipeline.inference.update import AnalysisResult


@dataclass(frozen=True)
class Comparison:
    """The keys of the segments that are in only one of this result and an earlier one."""

    earlier: str
    new: pd.DataFrame
    missing: pd.DataFrame


@dataclass(frozen=True)
class Analysis:
    """One analysis. Its table starts with the key columns, `settings.segment`; the rest are declared columns."""

    settings: Settings
    table: pd.DataFrame
    quantity: str
    """What the estimate is, short enough for an axis: 'claims per unit of exposure'."""
    model: str
    """A sentence that gives the family and the convention."""
    prior: str
    """A sentence that says where the prior came from and what it is worth."""
    notes: tuple[str, ...] = ()
    """Further sentences for a summary: the periods and their step, decay, dispersion."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Further sheets, by name."""
    comparison: Comparison | None = None
    result: AnalysisResult | None = None
    """What all of the above was made from. A product has none of its own."""
    subject: Subject | None = None

    @property
    def percent(self) -> bool:
        """Whether the estimate reads best as a percentage: a probability, or a ratio of actual to expected."""
        if not self.result:
            return False
        model = self.result.model
        return model.family.link != "identity" if model.against_expected else model.quantity == "probability"

    @property
    def sheet(self) -> str:
        """The name of its result sheet."""
        return self.settings.analysis or "Results"


@dataclass(frozen=True)
class Backtest:
    """Scores of predictions for held-out periods, and sentences that say what they show."""

    table: pd.DataFrame
    verdict: tuple[str, ...]


@dataclass(frozen=True)
class Findings:
    """A whole job's tables. A backtest has `backtest` and no `analyses`."""

    analyses: Sequence[Analysis]
    prior_fit: pd.DataFrame
    reconciliation: pd.DataFrame
    problems: Sequence[Issue]
    source: str
    """The input's name, for a title."""
    run_record: Callable[[Path], pd.DataFrame] = field(repr=False)
    """The Run table, with paths relative to the folder that the result is written in."""
    inputs: Sequence[Path] = ()
    """Every file that was read. None of them may be written over."""
    priors: pd.DataFrame | None = None
    backtest: Backtest | None = None

    @property
    def results(self) -> pd.DataFrame:
        """The Results table. With several analyses, their tables stacked under an `analysis` column."""
        if self.backtest:
            return self.backtest.table
        if len(self.analyses) == 1:
            return self.analyses[0].table
        stacked = pd.concat({each.sheet: each.table for each in self.analyses}, names=["analysis", None])
        return stacked.reset_index("analysis").reset_index(drop=True)

    @property
    def issues(self) -> pd.DataFrame:
        """The warnings, as a table of severity, code, where and message."""
        return issue_table(self.problems)

    @property
    def status(self) -> str:
        """`ok`, or `warnings`."""
        return "warnings" if self.problems else "ok"
