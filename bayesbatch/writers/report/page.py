"""The HTML report: one page that needs no other file, and runs no script."""

from dataclasses import replace
from importlib import resources

import jinja2

from bayesbatch.core.version import VERSION
from bayesbatch.pipeline.result import Analysis, Findings
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import by_exposure, ranked
from bayesbatch.writers.highlights import most_named, named_segments
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.report import density_figures, estimate_figures, funnel_figure
from bayesbatch.writers.report.canvas import Picture, drawing
from bayesbatch.writers.summary import summarise
from bayesbatch.writers.text import printable

_MOST_INTERVALS, _MOST_POINTS = 40, 400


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
    named, curves = named_segments(analysis, most), analysis.result and analysis.result.posterior
    ranking, spread = ranked(analysis, _MOST_INTERVALS, named), by_exposure(analysis, _MOST_POINTS, named)
    found = [
        ranking and estimate_figures.intervals(ranking),
        spread and estimate_figures.shrinkage(spread),
        spread and curves and funnel_figure.funnel(analysis, curves, spread),
        ranking and curves and density_figures.densities(analysis, curves, ranking, named),
    ]
    name = printable(analysis.settings.analysis)
    return [replace(each, title=f"{name}: {each.title}") if name else each for each in found if each]
