"""The sentences and short tables of a summary, which the workbook and the report each lay out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Issue
from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.pipeline.result import Analysis, Findings
from bayesbatch.writers.highlights import Highlight, clear_of_prior, highlights, labels, movers
from bayesbatch.writers.number_styles import NumberStyle, floats, number_styles
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.text import printable

SCORE_HEADINGS = {
    "squared_error": "Squared error",
    "deviance": "Deviance",
    "actual_to_predicted": "Actual to predicted",
    "coverage": "Coverage",
}

_MOST_WARNINGS = 6
_LONGEST_SENTENCE = 600

Fact = tuple[str, str]
"""A label, and a sentence or two."""


@dataclass(frozen=True)
class Section:
    """The part of a summary that covers one analysis, or a backtest."""

    name: str
    facts: Sequence[Fact]
    highlights: Sequence[Highlight] = ()
    analysis: Analysis | None = None

    @property
    def heading(self) -> str:
        """The analysis's name, or a general heading if it has none."""
        return self.name or ("What was done" if self.analysis else "What the backtest shows")


@dataclass(frozen=True)
class Summary:
    """The summary of a whole job. Its text holds no control codes."""

    title: str
    status: str
    warnings: Sequence[Fact]
    sections: Sequence[Section]


def summarise(findings: Findings) -> Summary:
    """The summary of a run or of a backtest."""
    distinct = [problem for problem in findings.problems if not problem.repeat]
    status = f"Finished with {counted(len(distinct), 'warning')}. Please read before using the figures."
    most = 5 if len(findings.analyses) == 1 else 3
    sections = [
        Section(
            printable(each.settings.analysis),
            _printable(_facts(each, findings.reconciliation)),
            highlights(each, most) + movers(each, most),
            each,
        )
        for each in map(on_one_scale, findings.analyses)
    ]
    if findings.backtest:
        verdict = [("" if index else "Verdict", line) for index, line in enumerate(findings.backtest.verdict)]
        rows = [fact for name, part in _by_analysis(findings.reconciliation) for fact in _rows(part, name)]
        sections.append(Section("", _printable([*verdict, *rows])))
    return Summary(
        printable(f"{'Backtest' if findings.backtest else 'Estimates'} for {findings.source}", 120),
        status if findings.problems else "Finished with no warnings.",
        _printable(_warnings(distinct)),
        sections,
    )


def flag_counts(table: pd.DataFrame) -> Counter[str]:
    """How many segments carry each flag."""
    counts: Counter[str] = Counter()
    if "flags" in table:
        for words, count in table["flags"].value_counts().items():
            counts.update(dict.fromkeys(str(words).split(), count))
    return +counts


def highlight_styles(section: Section) -> dict[str, NumberStyle]:
    """The digits for each column of a section's highlights. Those in the estimate's units share theirs."""
    if not section.analysis or not section.highlights:
        return {}
    rows = pd.concat(group.rows for group in section.highlights).drop(columns="segment")
    own = number_styles(rows.filter(["exposure", "credibility"]))
    quantity = number_styles(section.analysis.table.filter(["estimate", "sd"]))["estimate"]
    quantity = quantity.showing(rows.drop(columns=list(own)).to_numpy())
    return {name: own.get(name, quantity) for name in rows.columns}


def score_table(backtest: pd.DataFrame) -> pd.DataFrame:
    """A backtest's figures, indexed by labels such as 'posterior, half-life 4'."""
    several = "analysis" in backtest and backtest["analysis"].nunique() > 1
    names = []
    for row in backtest.to_dict("records"):
        decay = f", half-life {figure(row['half_life'])}" if pd.notna(row.get("half_life")) else ""
        names.append(printable(f"{row['analysis']}: " if several else "") + f"{row['method']}{decay}")
    return backtest.set_axis(names).filter(list(SCORE_HEADINGS)).dropna(axis="columns", how="all")


def percent(share: float) -> str:
    """'95%', '99.5%'."""
    return f"{100 * share:.10g}%"


def _printable(facts: Iterable[Fact]) -> list[Fact]:
    return [(printable(label), printable(text, _LONGEST_SENTENCE)) for label, text in facts if text]


def _warnings(problems: Sequence[Issue]) -> Iterator[Fact]:
    # One of each kind comes before a second of any, so that a common warning cannot crowd out a rare one.
    seen: Counter[str] = Counter()
    turns = []
    for problem in problems:
        seen[problem.code.name] += 1
        turns.append(seen[problem.code.name])
    for index in np.argsort(turns, kind="stable")[:_MOST_WARNINGS]:
        problem = problems[index]
        yield problem.code.slug, f"{problem.where}: {problem.message}" if problem.where else problem.message
    if rest := problems[_MOST_WARNINGS:]:
        yield "", f"The result's Issues table has {counted(len(rest), 'more warning')}."


def _facts(analysis: Analysis, reconciliation: pd.DataFrame) -> Iterator[Fact]:
    yield "Model", analysis.model
    yield "Prior", analysis.prior
    yield "Notes", " ".join(analysis.notes)
    for name, part in _by_analysis(reconciliation):
        if not analysis.settings.analysis or name == analysis.settings.analysis:
            yield from _rows(part)
    yield "Estimates", " ".join(_estimates(analysis))
    counts = flag_counts(analysis.table)
    for index, flag in enumerate(flag for flag in Flag if flag.word in counts):
        yield "" if index else "Flags", f"{flag.word}, on {counted(counts[flag.word], 'segment')}. {flag.value}"
    if comparison := analysis.comparison:
        new, missing = _named("New", comparison.new), _named("Missing", comparison.missing)
        yield "Compared with", f"{comparison.earlier}. {new} {missing}"


def _by_analysis(reconciliation: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    names = reconciliation["analysis"].astype("str").fillna("")
    distinct = names.unique()
    return ((name, reconciliation[names == name]) for name in distinct)


def _rows(reconciliation: pd.DataFrame, name: str = "") -> Iterator[Fact]:
    items = dict(zip(reconciliation["item"], reconciliation.to_dict("records"), strict=True))
    read, used = items.pop("read", None), items.pop("used", None)
    if not read or not used:
        return
    totals = [f"{column} {figure(used[column], 6)}" for column in ("exposure", "actual") if pd.notna(used[column])]
    reasons = [f"{int(row['rows']):,} ({item})" for item, row in items.items() if row["rows"]]
    text = f"Read {counted(int(read['rows']), 'row')} and used {int(used['rows']):,}"
    text += f", with {listed(totals)}." if totals else "."
    text += f" Left out: {listed(reasons)}." if reasons else " None was left out."
    yield "Data", f"{name}: {text}" if name else text


def _estimates(analysis: Analysis) -> Iterator[str]:
    table = analysis.table
    estimate = floats(table, "estimate")
    known = estimate[np.isfinite(estimate)]
    if not len(known):
        yield f"{counted(len(table), 'segment')}, with no estimate. The result table holds each updated posterior."
        return
    low, high = figure(known.min()), figure(known.max())
    span = f"from {low} to {high}" if low != high else f"{'each ' if len(known) > 1 else ''}at {low}"
    yield f"{counted(len(table), 'segment')}, {span} ({analysis.quantity})."
    if len(known) < len(table):
        yield f"No estimate for {len(table) - len(known):,} of them."
    credibility = floats(table, "credibility")
    if len(credibility := credibility[np.isfinite(credibility)]):
        yield f"Median credibility is {np.median(credibility):.0%}."
    if np.isfinite(floats(table, "prior_estimate") + floats(table, "lower")).any():
        above, below = (f"{side.sum():,}" if side.any() else "none" for side in clear_of_prior(table))
        level = percent(analysis.settings.level)
        yield f"The {level} interval lies wholly above the prior mean for {above}, and wholly below it for {below}."


def _named(kind: str, keys: pd.DataFrame) -> str:
    if not len(keys):
        return f"{kind} segments: none."
    return f"{kind} segments: {listed(labels(keys, np.arange(min(len(keys), 4)), 40), total=len(keys))}."
