"""The HTML report: one page that needs no other file, and runs no script."""

from dataclasses import dataclass
from importlib import resources

import jinja2
import pandas as pd

from bayesbatch.core.version import VERSION
from bayesbatch.pipeline.result import Findings
from bayesbatch.writers import palette
from bayesbatch.writers.highlights import HEADINGS
from bayesbatch.writers.number_styles import number_styles
from bayesbatch.writers.report import density_figures, estimate_figures, funnel_figure
from bayesbatch.writers.report.canvas import Picture, drawing
from bayesbatch.writers.summary import SCORE_HEADINGS, Section, highlight_styles, score_table, summarise


@dataclass(frozen=True)
class _Table:
    """Rows of text under their group's title. Each row starts with its label."""

    headings: list[str]
    groups: list[tuple[str, list[list[str]]]]


def report_page(findings: Findings) -> str:
    """The report of a run or of a backtest."""
    summary = summarise(findings)
    with drawing():
        if findings.backtest:
            scores = findings.backtest.table
            parts = [(summary.sections[0], _scores(scores), [estimate_figures.scores(scores)])]
        else:
            parts = [(section, _segments(section), _pictures(section)) for section in summary.sections]
    source = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return str(page.render(summary=summary, parts=parts, palette=palette, version=VERSION))


def _pictures(section: Section) -> list[Picture]:
    if not (analysis := section.analysis):
        return []
    found = [estimate_figures.intervals(analysis), estimate_figures.shrinkage(analysis)]
    if curves := analysis.curves:
        found.append(funnel_figure.funnel(analysis, curves))
        found.append(density_figures.densities(analysis, curves, section.highlights))
        found.append(density_figures.prior_against_data(analysis, curves))
    return [each for each in found if each]


def _segments(section: Section) -> _Table:
    styles = highlight_styles(section)
    groups = [
        (
            group.title,
            [
                [row["segment"], *(style.text(row[name]) for name, style in styles.items())]
                for row in group.rows.to_dict("records")
            ],
        )
        for group in section.highlights
    ]
    return _Table(["Segment", *(HEADINGS[name] for name in styles)], groups)


def _scores(table: pd.DataFrame) -> _Table:
    scores = score_table(table)
    styles = number_styles(scores)
    rows = [
        [str(label), *(styles[str(name)].text(value) for name, value in row.items())]
        for label, row in scores.iterrows()
    ]
    return _Table(["Method", *(SCORE_HEADINGS[name] for name in styles)], [("", rows)])
