"""The sentences and short tables of a summary, which the workbook and the report each lay out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from bayesbatch.core.columns import Flag
from bayesbatch.core.issues import Issue
from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.pipeline.result import Analysis, Findings
from bayesbatch.writers.highlights import labels, most_named, moved_most, standing_out
from bayesbatch.writers.key_findings import Fact, key_findings
from bayesbatch.writers.number_styles import NumberStyle, common_value, estimate_style, number_styles
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.text import printable

_HEADINGS = {
    "exposure": "Exposure",
    "actual": "Actual",
    "expected": "Expected",
    "observed": "Observed",
    "prior_estimate": "Prior",
    "credibility": "Credibility",
    "estimate": "Estimate",
    "lower": "Lower",
    "upper": "Upper",
    "benchmark": "Benchmark",
    "relativity": "Relativity",
    "prob_above": "Chance above",
    "predicted": "Predicted",
}
_CHANGE_HEADINGS = {
    "new_actual": "New actual",
    "new_expected": "New expected",
    "previous_estimate": "Previous",
    "estimate": "Estimate",
    "change": "Change",
}
_SCORE_HEADINGS = {
    "squared_error": "Squared error",
    "deviance": "Deviance",
    "actual_to_predicted": "Actual to predicted",
    "coverage": "Coverage",
}

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_MOST_WARNINGS = 6
_LONGEST_SENTENCE = 1_500


@dataclass(frozen=True)
class SummaryTable:
    """A short table whose rows come in titled groups. Each group's index holds its rows' labels."""

    label: str
    """The heading above the labels."""
    headings: Mapping[str, str]
    styles: Mapping[str, NumberStyle]
    """The columns to show, in order."""
    groups: Sequence[tuple[str, pd.DataFrame]]

    @property
    def header(self) -> list[str]:
        """The heading of each column."""
        return [self.label, *(self.headings[name] for name in self.styles)]

    def texts(self, rows: pd.DataFrame) -> list[list[str]]:
        """A group's rows as they are shown, each led by its label."""
        return [
            [str(label), *(style.text(row[name]) for name, style in self.styles.items())]
            for label, row in rows.iterrows()
        ]


@dataclass(frozen=True)
class Section:
    """What one analysis found, or a backtest."""

    heading: str
    facts: Sequence[Fact]
    tables: Sequence[SummaryTable]


@dataclass(frozen=True)
class Summary:
    """The summary of a whole job, in the order in which it is read. Its text holds no control codes."""

    title: str
    status: str
    sections: Sequence[Section]
    warnings: Sequence[Fact]
    method: Sequence[Fact]


def summarise(findings: Findings, most: int | None = None) -> Summary:
    """The summary of a run or of a backtest, naming up to `most` segments of each kind."""
    distinct = [problem for problem in findings.problems if not problem.repeat]
    status = f"Finished with {counted(len(distinct), 'warning')}. Please read below before using the figures."
    most = most or most_named(findings.analyses)
    sections = [
        Section(
            printable(each.settings.analysis) or "Findings",
            _printable([*key_findings(each), *_flags(each.table, distinct)]),
            list(_segment_tables(each, most)),
        )
        for each in map(on_one_scale, findings.analyses)
    ]
    if findings.backtest:
        verdict = [("" if index else "Verdict", line) for index, line in enumerate(findings.backtest.verdict)]
        scores = score_table(findings.backtest.table)
        table = SummaryTable("Method", _SCORE_HEADINGS, number_styles(scores), [("", scores)])
        sections.append(Section("Findings", _printable(verdict), [table]))
    return Summary(
        printable(f"{'Backtest' if findings.backtest else 'Estimates'} for {findings.source}", 120),
        status if findings.problems else "Finished with no warnings.",
        sections,
        _printable(_warnings(distinct)),
        _printable(_method(findings)),
    )


def flag_counts(table: pd.DataFrame) -> Counter[str]:
    """How many segments carry each flag."""
    counts: Counter[str] = Counter()
    if "flags" in table:
        for words, count in table["flags"].value_counts().items():
            counts.update(dict.fromkeys(str(words).split(), count))
    return +counts


def _segment_tables(analysis: Analysis, most: int) -> Iterator[SummaryTable]:
    """The segments that stand out, then those that have moved. A column that would say nothing is left out."""
    table, quantity = analysis.table, estimate_style(analysis.table, percent=analysis.percent)
    is_ratio = "expected" in table and analysis.percent
    needless = {"exposure", "observed", "relativity"} if is_ratio else {"actual", "expected"}
    needless |= {name for name in ("prior_estimate", "benchmark") if common_value(table, name) is not None}
    needless |= {"exposure"} if analysis.settings.standard_error else set()
    needless |= {"prior_estimate"} if "benchmark" not in needless else set()
    changes = [("Largest changes", moved)] if len(moved := moved_most(table, most)) else []
    for groups, headings in (standing_out(table, most), _HEADINGS), (changes, _CHANGE_HEADINGS):
        if groups:
            figures = table.filter([name for name in headings if name not in needless])
            titled = [(title, figures.take(at).set_axis(labels(analysis, at))) for title, at in groups]
            shown = pd.concat(rows for _, rows in titled).dropna(axis="columns", how="all")
            yield SummaryTable(
                printable(" / ".join(analysis.settings.segment), 36), headings, number_styles(shown, quantity), titled
            )


def score_table(backtest: pd.DataFrame) -> pd.DataFrame:
    """A backtest's figures, indexed by labels such as 'posterior, half-life 4'."""
    several = "analysis" in backtest and backtest["analysis"].nunique() > 1
    names = []
    for row in backtest.to_dict("records"):
        decay = f", half-life {figure(row['half_life'])}" if pd.notna(row.get("half_life")) else ""
        names.append(printable(f"{row['analysis']}: " if several else "") + f"{row['method']}{decay}")
    return backtest.set_axis(names).filter(list(_SCORE_HEADINGS)).dropna(axis="columns", how="all")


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


def _flags(table: pd.DataFrame, problems: Sequence[Issue]) -> Iterator[Fact]:
    """The flags that neither a warning nor a finding has already reported."""
    said = " ".join([Flag.OUTSIDE_FUNNEL.word, *(f"{each.code.name.lower()} {each.message}" for each in problems)])
    counts = flag_counts(table)
    for index, flag in enumerate(flag for flag in Flag if flag.word in counts and flag.word not in said):
        yield "" if index else "Flags", f"{flag.word}, on {counted(counts[flag.word], 'segment')}. {flag.value}"


def _method(findings: Findings) -> Iterator[Fact]:
    """How the figures were reached."""
    names = findings.reconciliation["analysis"].astype("str").fillna("")
    named = {each.settings.analysis: each for each in findings.analyses}
    topics = {
        "Data": {name: _rows(findings.reconciliation[names == name]) for name in names.unique()},
        "Model": {name: each.model for name, each in named.items()},
        "Prior": {name: each.prior for name, each in named.items() if each.result},
        "Notes": {name: " ".join(each.notes) for name, each in named.items() if each.result},
    }
    for label, texts in topics.items():
        for index, line in enumerate(_each_once(texts)):
            yield "" if index else label, line


def _each_once(texts: Mapping[str, str]) -> Iterator[str]:
    """The sentences of several analyses. One that is not true of them all is led by the names that it is true of."""
    owners: dict[str, list[str]] = {}
    for sentences in zip_longest(*map(_SENTENCE_END.split, texts.values())):
        for name, sentence in zip(texts, sentences, strict=True):
            if sentence and name not in owners.setdefault(sentence, []):
                owners[sentence].append(name)
    lines: dict[str, list[str]] = {}
    for sentence, names in owners.items():
        lines.setdefault(f"{listed(names)}: " * (len(names) < len(texts)), []).append(sentence)
    return (lead + " ".join(sentences) for lead, sentences in lines.items())


def _rows(reconciliation: pd.DataFrame) -> str:
    items = dict(zip(reconciliation["item"], reconciliation.to_dict("records"), strict=True))
    read, used = items.pop("read", None), items.pop("used", None)
    if not read or not used:
        return ""
    reasons = [f"{int(row['rows']):,} ({item})" for item, row in items.items() if row["rows"]]
    text = f"Read {counted(int(read['rows']), 'row')} and used {int(used['rows']):,}."
    return f"{text} Left out: {listed(reasons)}." if reasons else text
