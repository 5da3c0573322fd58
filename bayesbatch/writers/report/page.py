"""The HTML report: one page that needs no other file, and runs no script."""

from dataclasses import replace
from importlib import resources

import jinja2

from bayesbatch.core.version import VERSION
from bayesbatch.pipeline.result import Analysis, Findings
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import by_exposure, ranked, relativities
from bayesbatch.writers.highlights import most_named, named_segments
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.report import estimate_figures
from bayesbatch.writers.report.canvas import Picture, drawing
from bayesbatch.writers.report.density_figures import densities
from bayesbatch.writers.report.funnel_figure import funnel
from bayesbatch.writers.report.period_figure import by_period
from bayesbatch.writers.summary import summarise
from bayesbatch.writers.text import printable

_MOST_INTERVALS, _MOST_POINTS = 30, 300


def report_page(findings: Findings) -> str:
    """The report of a run or of a backtest."""
    most = most_named(findings.analyses)
    with drawing():
        pictures = [picture for each in findings.analyses for picture in _pictures(on_one_scale(each), most)]
        if findings.backtest:
            pictures.append(estimate_figures.scores(findings.backtest.table))
    source = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return str(page.render(summary=summarise(findings), pictures=pictures, palette=palette, version=VERSION))


def _pictures(analysis: Analysis, most: int) -> list[Picture]:
    named, result, found = named_segments(analysis, most), analysis.result, list[Picture | None]()
    if ranking := ranked(analysis, _MOST_INTERVALS, named):
        found.append(estimate_figures.intervals(ranking))
    found += map(estimate_figures.intervals, relativities(analysis, _MOST_INTERVALS))
    if spread := by_exposure(analysis, _MOST_POINTS, named):
        found.append(estimate_figures.shrinkage(spread))
    if result and spread:
        found.append(funnel(analysis, result.posterior, spread, named))
    if result and ranking:
        found.append(densities(analysis, result.posterior, ranking, named))
        found.append(by_period(result, floats(analysis.table, "estimate"), ranking))
    name = printable(analysis.settings.analysis)
    return [replace(each, title=f"{name}: {each.title}") if name else each for each in found if each]
