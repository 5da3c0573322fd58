"""The Charts sheet: native charts, beside the table of the points that they draw.

The fast workbook library has no error bars, markers or logarithmic axes. So it only reserves each chart's place,
and the chart itself is drawn by XlsxWriter and put into that place.
"""

import io
import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Sample, axis_title, by_estimate, by_exposure, needs_log_scale
from bayesbatch.writers.highlights import keys_of, labels
from bayesbatch.writers.number_styles import floats, number_styles
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.summary import percent
from bayesbatch.writers.text import printable
from bayesbatch.writers.workbook.sheets import OutputSheet
from bayesbatch.writers.workbook.table_sheet import table_sheet

_NAME = "Charts"
_RANKED, _BY_EXPOSURE = "ranked", "by exposure"
_MOST_RANKED, _MOST_BY_EXPOSURE = 30, 200
_LONGEST_LABEL = 36
# A chart covers whole cells of the default size, 64 by 20 pixels, so that the print area can be set around it.
_COLUMNS, _ROWS = 12, 27
_CHART_PARTS = "xl/charts/chart"


@dataclass(frozen=True)
class _Plot:
    """A chart's points, which start on `first_row` of the sheet, counted from 0."""

    analysis: Analysis
    kind: str
    sample: Sample
    points: pd.DataFrame
    first_row: int

    def cells(self, column: str) -> list[object]:
        index = list(self.points.columns).index(column)
        return [_NAME, self.first_row, index, self.first_row + len(self.points) - 1, index]

    def series(self, across: str, column: str, name: str, marker: dict[str, Any]) -> dict[str, Any]:
        """The values are given as well as their cells, for viewers that do not look the cells up."""
        return {
            "name": name,
            "categories": self.cells(across),
            "categories_data": self.points[across].tolist(),
            "values": self.cells(column),
            "values_data": self.cached(column),
            "marker": marker,
            "line": {"none": True},
        }

    def cached(self, column: str) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in self.points[column].tolist()]


class Charts:
    """Two charts for each analysis that has estimates. False if there is nothing to draw."""

    def __init__(self, analyses: Sequence[Analysis]) -> None:
        self._plots: list[_Plot] = []
        row = 1
        for analysis in map(on_one_scale, analyses):
            samples = by_estimate(analysis, _MOST_RANKED), by_exposure(analysis, _MOST_BY_EXPOSURE)
            for kind, sample in zip((_RANKED, _BY_EXPOSURE), samples, strict=True):
                if len(sample):
                    self._plots.append(_Plot(analysis, kind, sample, _points(analysis, kind, sample), row))
                    row += len(sample)

    def __bool__(self) -> bool:
        return bool(self._plots)

    def sheet(self) -> OutputSheet:
        """The points, and a stand-in for each chart."""
        points = pd.concat((plot.points for plot in self._plots), ignore_index=True)
        # Analyses in different units have no number format in common.
        one_unit = len({plot.analysis.sheet for plot in self._plots}) == 1
        sheet = table_sheet(_NAME, points, number_styles(points) if one_unit else None)
        left, size = len(points.columns) + 1, {"width": 64 * _COLUMNS, "height": 20 * _ROWS}
        # With several analyses, each has its two charts side by side, so that they still print on one page.
        across = 1 if one_unit else 2
        places = [divmod(index, across) for index in range(len(self._plots))]
        sheet.options["charts"] = [
            {
                "type": "line",
                "series": ["estimate"],
                "row": 1 + down * (_ROWS + 1),
                "col": left + over * _COLUMNS,
                **size,
            }
            for down, over in places
        ]
        sheet.options["page_setup"] |= {
            "landscape": False,
            "print_area": (1, left, (places[-1][0] + 1) * (_ROWS + 1), left + across * _COLUMNS),
            "fit_to_pages": (1, 1 if len(places) <= 8 else 0),
        }
        # Sorting or filtering the points would scramble the charts.
        sheet.options |= {"autofilter": False, "sheet_view": {"gridlines": False, "tab_color": palette.BLUE}}
        return sheet

    def drawn(self) -> dict[str, bytes]:
        """Each chart, under its name in a workbook's archive."""
        import xlsxwriter  # type: ignore[import-untyped, unused-ignore]

        donor = io.BytesIO()
        with xlsxwriter.Workbook(donor, {"in_memory": True}) as book:
            sheet = book.add_worksheet(_NAME)
            for plot in self._plots:
                sheet.insert_chart(0, 0, (_ranked if plot.kind == _RANKED else _shrinkage)(book, plot))
        with zipfile.ZipFile(donor) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name.startswith(_CHART_PARTS)}


def put_charts(book: io.BytesIO, charts: dict[str, bytes]) -> None:
    """Replace the stand-ins. They follow the sheets in the archive, so only its short tail is written again."""
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        first = min(archive.namelist().index(name) for name in charts)
        tail = {name: archive.read(name) for name in archive.namelist()[first:]} | charts
        archive.start_dir = archive.filelist[first].header_offset
        del archive.filelist[first:]
        for name, content in tail.items():
            del archive.NameToInfo[name]
            archive.writestr(name, content)


def _points(analysis: Analysis, kind: str, sample: Sample) -> pd.DataFrame:
    names = ("exposure", "observed", "prior_estimate", "estimate", "lower", "upper")
    figures = {name: floats(analysis.table, name)[sample.segments] for name in names}
    lower, upper = figures.pop("lower"), figures.pop("upper")
    return pd.DataFrame(
        {
            "chart": printable(f"{analysis.settings.analysis} {kind}".strip()),
            "segment": labels(keys_of(analysis), sample.segments, _LONGEST_LABEL),
            **figures,
            "to_lower": figures["estimate"] - lower,
            "to_upper": upper - figures["estimate"],
        }
    )


def _marker(shape: str, size: int, colour: str) -> dict[str, Any]:
    return {"type": shape, "size": size, "border": {"color": colour}, "fill": {"color": colour}}


def _ranked(book: Any, plot: _Plot) -> Any:
    chart, points = book.add_chart({"type": "line"}), plot.points
    if points["prior_estimate"].notna().any():
        chart.add_series(plot.series("segment", "prior_estimate", "Prior mean", _marker("diamond", 5, palette.GREY)))
    bars: dict[str, Any] = {"type": "custom", "line": {"color": palette.BLUE, "width": 1.25}}
    for side, column in (("minus", "to_lower"), ("plus", "to_upper")):
        bars |= {f"{side}_values": _reference(plot.cells(column)), f"{side}_data": plot.cached(column)}
    name = f"Estimate, with its {percent(plot.analysis.settings.level)} interval"
    chart.add_series(
        plot.series("segment", "estimate", name, _marker("circle", 7, palette.BLUE)) | {"y_error_bars": bars}
    )
    crowded = len(points) * max(map(len, points["segment"])) > 90
    across: dict[str, Any] = _axis("Segment, from the lowest estimate to the highest") | {
        "interval_unit": 1,
        "text_axis": True,
    }
    across["num_font"] |= {"size": 8, "rotation": -60} if crowded else {}
    ends = [points["estimate"] - points["to_lower"], points["estimate"] + points["to_upper"], points["prior_estimate"]]
    return _finished(chart, plot, "Ranked estimates", across, np.concatenate([*ends, points["estimate"]]))


def _shrinkage(book: Any, plot: _Plot) -> Any:
    chart, points = book.add_chart({"type": "scatter"}), plot.points
    size = 7 if len(points) <= 40 else 4
    chart.add_series(plot.series("exposure", "observed", "Observed", _marker("diamond", size + 1, palette.ORANGE)))
    chart.add_series(plot.series("exposure", "estimate", "Estimate", _marker("circle", size, palette.BLUE)))
    across = _number_axis("Exposure", floats(points, "exposure"))
    heights = np.concatenate([points["observed"], points["estimate"]])
    return _finished(chart, plot, "Observed and estimate, by exposure", across, heights)


def _reference(cells: list[Any]) -> str:
    from xlsxwriter.utility import xl_range_formula  # type: ignore[import-untyped, unused-ignore]

    return f"={xl_range_formula(*cells)}"


def _literal(title: str) -> str:
    """XlsxWriter takes a title such as `cost!A1` for a reference, unless something unseen breaks it up."""
    return title.replace("!", "!\u200b")


def _axis(title: str) -> dict[str, Any]:
    return {
        "name": _literal(title),
        "name_font": {"size": 10, "bold": False, "color": palette.INK},
        "num_font": {"size": 9, "color": palette.GREY},
        "line": {"color": palette.RULE},
        "label_position": "low",
    }


def _number_axis(title: str, values: Floats) -> dict[str, Any]:
    """The limits are given, because LibreOffice leaves no room for error bars when it chooses its own."""
    known = values[np.isfinite(values)]
    low, high = float(known.min()), float(known.max())
    if needs_log_scale(known):
        limits = {"min": 10.0 ** math.floor(math.log10(low)), "max": 10.0 ** math.ceil(math.log10(high))}
        return _axis(f"{title} (log scale)") | limits | {"log_base": 10, "num_format": "[>=1]#,##0;General"}
    if 0 < low < high / 3:
        low = 0.0
    if not 1e-290 < high - low < math.inf:
        return _axis(title)
    decade = 10.0 ** math.floor(math.log10((high - low) / 8))
    step = next(decade * each for each in (1, 2, 5, 10) if decade * each >= (high - low) / 8)
    limits = {"min": step * math.floor(low / step), "max": step * math.ceil(high / step), "major_unit": step}
    limits = {name: float(f"{value:.15g}") for name, value in limits.items()}
    return _axis(title) | limits | {"num_format": "#,##0" if 1 <= step < 1e12 else "General"}


def _finished(chart: Any, plot: _Plot, title: str, across: dict[str, Any], heights: Floats) -> Any:
    name = plot.analysis.settings.analysis
    title += f": {printable(name)}" if name else ""
    title += f"\n({plot.sample.caption})" if plot.sample.caption else ""
    chart.set_title({"name": _literal(title), "name_font": {"size": 12, "color": palette.INK}})
    chart.set_x_axis(across)
    gridlines = {"major_gridlines": {"visible": True, "line": {"color": palette.RULE, "width": 0.5}}}
    chart.set_y_axis(_number_axis(axis_title(plot.analysis), heights) | gridlines)
    chart.set_legend({"position": "top", "font": {"size": 9, "color": palette.INK}})
    chart.set_chartarea({"border": {"color": palette.RULE}})
    return chart
