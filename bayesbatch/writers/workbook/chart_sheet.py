"""The Charts sheet: native charts, beside the table of the points that they draw."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter.utility import xl_range_formula

from bayesbatch.core.arrays import Floats
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Plot, by_exposure, needs_log_scale, ranked, relativities, usual_range
from bayesbatch.writers.highlights import most_named, named_segments
from bayesbatch.writers.number_styles import NumberStyle, common_value
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.text import printable
from bayesbatch.writers.workbook.book import Book

_NAME = "Charts"
_COLUMNS = ["chart", "segment", "exposure", "observed", "prior_estimate", "estimate", "to_lower", "to_upper"]
_MOST_BARS, _MOST_POINTS = 30, 200
# A chart covers whole cells of the default size, 64 by 20 pixels, so that pages can break between charts.
_CHART_COLUMNS, _SCATTER_ROWS, _PAGE_ROWS = 12, 20, 54

Options = dict[str, Any]


@dataclass(frozen=True)
class _Cells:
    """One chart's rows of the table. They start on `first_row` of the sheet, counted from 0."""

    points: pd.DataFrame
    first_row: int

    def reference(self, column: str) -> str:
        index = _COLUMNS.index(column)
        return f"={xl_range_formula(_NAME, self.first_row, index, self.first_row + len(self.points) - 1, index)}"

    def values(self, column: str) -> list[object]:
        """The values to store in the chart, for viewers that do not look the cells up."""
        return [value if isinstance(value, str) or math.isfinite(value) else None for value in self.points[column]]

    def series(self, across: str, column: str) -> Options:
        return {
            "name": column.capitalize(),
            "categories": self.reference(across),
            "categories_data": self.values(across),
            "values": self.reference(column),
            "values_data": self.values(column),
        }


def add_charts(book: Book, analyses: Sequence[Analysis]) -> None:
    """The charts of each analysis, one under another. There is no sheet if there is nothing to draw."""
    if not (plots := list(_plots(analyses))):
        return
    parts = [_table_rows(plot) for plot, _ in plots]
    sheet = book.add_table(_NAME, pd.concat(parts, ignore_index=True), filtered=False)
    left, row, first_row, page_starts = len(_COLUMNS) + 1, 1, 1, [1]
    for (plot, as_bars), points in zip(plots, parts, strict=True):
        chart = (_bars if as_bars else _scatter)(book, plot, _Cells(points, first_row))
        rows = 7 + math.ceil(0.85 * len(points)) if as_bars else _SCATTER_ROWS
        chart.set_size({"width": 64 * _CHART_COLUMNS - 4, "height": 20 * rows - 10})
        chart.set_title({"name": _literal(plot.title), "name_font": {"size": 12, "color": palette.INK}})
        chart.set_chartarea({"border": {"color": palette.RULE}})
        if row + rows - page_starts[-1] > _PAGE_ROWS:
            page_starts.append(row)
        sheet.insert_chart(row, left, chart, {"y_offset": 5, "description": plot.title})
        row, first_row = row + rows, first_row + len(points)
    sheet.set_portrait()
    sheet.print_area(1, left, row - 1, left + _CHART_COLUMNS - 1)
    sheet.set_h_pagebreaks(page_starts[1:])
    sheet.fit_to_pages(1, 0)
    sheet.set_top_left_cell(0, left)
    sheet.hide_gridlines(2)
    sheet.set_tab_color(palette.BLUE)


def _plots(analyses: Sequence[Analysis]) -> Iterator[tuple[Plot, bool]]:
    """Each plot, and whether it is drawn as bars."""
    for analysis in map(on_one_scale, analyses):
        named, name = named_segments(analysis, most_named(analyses)), printable(analysis.settings.analysis)
        bars = [ranked(analysis, _MOST_BARS, named), *relativities(analysis, _MOST_BARS)]
        for plot, as_bars in [*((each, True) for each in bars), (by_exposure(analysis, _MOST_POINTS, named), False)]:
            if plot:
                yield replace(plot, title=f"{name}: {plot.title}") if name else plot, as_bars


def _table_rows(plot: Plot) -> pd.DataFrame:
    lengths = {
        "to_lower": plot.values("estimate") - plot.values("lower"),
        "to_upper": plot.values("upper") - plot.values("estimate"),
    }
    return plot.points.assign(chart=plot.title, **lengths).reindex(columns=_COLUMNS)


def _bars(book: Book, plot: Plot, cells: _Cells) -> Any:
    """A bar from the benchmark to each estimate, with its interval. Without one benchmark, bars start from 0."""
    chart, benchmark = book.layout.add_chart({"type": "bar"}), common_value(plot.points, "benchmark")
    intervals: Options = {"type": "custom", "line": {"color": palette.INK, "width": 1}}
    for side, column in (("minus", "to_lower"), ("plus", "to_upper")):
        intervals |= {f"{side}_values": cells.reference(column), f"{side}_data": cells.values(column)}
    fills = [
        {"fill": {"color": palette.VERDICTS.get(verdict, palette.LIGHT_GREY)}} for verdict in plot.points["verdict"]
    ]
    look = {"x_error_bars": intervals, "points": fills, "fill": {"color": palette.LIGHT_GREY}, "gap": 45}
    chart.add_series(cells.series("segment", "estimate") | look)
    names = _axis("") | {"reverse": True, "interval_unit": 1, "major_tick_mark": "none", "crossing": "max"}
    chart.set_y_axis(names | {"line": {"color": palette.INK}, "num_font": {"size": 9, "color": palette.INK}})
    note = "Orange is clearly above, and blue clearly below." * bool(
        set(palette.VERDICTS) & set(plot.points["verdict"])
    )
    values = np.append(plot.values("estimate", "lower", "upper"), benchmark or 0)
    axis = _number_axis(plot.axis, values, f"{note}\n{plot.caption}", percent=plot.percent)
    chart.set_x_axis(axis | {"crossing": benchmark or 0, "label_position": "next_to"})
    chart.set_legend({"none": True})
    return chart


def _scatter(book: Book, plot: Plot, cells: _Cells) -> Any:
    chart, size = book.layout.add_chart({"type": "scatter"}), 7 if len(plot.points) <= 40 else 4
    for column, shape, colour in ("observed", "diamond", palette.ORANGE), ("estimate", "circle", palette.BLUE):
        marker = {"type": shape, "size": size, "border": {"color": colour}, "fill": {"color": colour}}
        chart.add_series(cells.series("exposure", column) | {"marker": marker})
    heights = plot.values("observed", "estimate")
    low, high = (-np.inf, np.inf) if needs_log_scale(heights) else usual_range(heights)
    wild = (heights < low) | (heights > high)
    note = f"{plot.caption} Extreme points off the scale: {wild.sum()}." if wild.any() else plot.caption
    chart.set_x_axis(
        _number_axis(plot.exposure_axis, plot.values("exposure"), note) | {"major_gridlines": {"visible": False}}
    )
    chart.set_y_axis(_number_axis(plot.axis, heights[~wild], percent=plot.percent))
    chart.set_legend({"position": "top", "font": {"size": 9, "color": palette.INK}})
    return chart


def _literal(title: str) -> str:
    """XlsxWriter takes a title such as `cost!A1` for a reference, unless something unseen breaks it up."""
    return title.replace("!", "!\u200b")


def _axis(title: str, note: str = "") -> Options:
    return {
        "name": _literal(f"{title}\n{note.strip()}".strip()),
        "name_font": {"size": 9, "bold": False, "color": palette.INK},
        "num_font": {"size": 9, "color": palette.GREY},
        "line": {"color": palette.RULE},
        "label_position": "low",
    }


def _number_axis(title: str, values: Floats, note: str = "", *, percent: bool = False) -> Options:
    """The limits are given, because LibreOffice leaves no room for error bars when it chooses its own."""
    known = values[np.isfinite(values)]
    low, high = float(known.min()), float(known.max())
    grid = {"major_gridlines": {"visible": True, "line": {"color": palette.RULE, "width": 0.5}}}
    if needs_log_scale(known):
        limits = {"min": 10.0 ** math.floor(math.log10(low)), "max": 10.0 ** math.ceil(math.log10(high))}
        digits = "[>=0.01]#,##0%;0.0#######%" if percent else "[>=1]#,##0;General"
        return _axis(f"{title} (log scale)", note) | grid | limits | {"log_base": 10, "num_format": digits}
    if 0 < low < high / 5:
        low = 0.0
    if not 1e-290 < high - low < math.inf:
        return _axis(title, note)
    decade = 10.0 ** math.floor(math.log10((high - low) / 8))
    step = next(decade * each for each in (1, 2, 5, 10) if decade * each >= (high - low) / 8)
    limits = {"min": step * math.floor(low / step), "max": step * math.ceil(high / step), "major_unit": step}
    limits = {name: float(f"{value:.15g}") for name, value in limits.items()}
    decimals = max(-math.floor(math.log10(limits["major_unit"])) - 2 * percent, 0)
    digits = NumberStyle(decimals, percent=percent).code if 1e-10 < step < 1e12 else "General"
    return _axis(title, note) | grid | limits | {"num_format": digits}
