"""Matplotlib, set up for the report: no screen, no mathematical text, no messages."""

import base64
import io
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.wording import figure as in_figures
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import needs_log_scale, usual_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_WIDTH = 8.2
_STYLE = {
    # Users' keys may hold dollar signs, and scripts that only the browser has a font for.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesbatch",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlecolor": palette.INK,
    "figure.constrained_layout.hspace": 0.07,
    "figure.constrained_layout.wspace": 0.05,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": palette.GREY,
    "axes.labelcolor": palette.INK,
    "axes.axisbelow": True,
    "grid.color": palette.RULE,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Picture:
    """A finished figure. `data_url` holds the SVG image."""

    title: str
    caption: str
    data_url: str


@contextmanager
def drawing() -> Iterator[None]:
    """Our style, whatever the user's own Matplotlib settings, and silence about fonts and their cache."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        import matplotlib.style

        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def panels(count: int, height: float, across: int = 2) -> tuple["Figure", list["Axes"]]:
    """A figure as wide as the page, with `height` inches for each row of panels."""
    from matplotlib.figure import Figure

    across = min(across, count)
    down = math.ceil(count / across)
    figure = Figure(figsize=(_WIDTH, height * down + 0.7), layout="constrained")
    grid = list(figure.subplots(down, across, squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def scale(axis: "Axis", *values: Floats, ticks: int = 7, percent: bool = False) -> str:
    """Give an axis plain figures, on a scale that suits the first array and shows all. Returns a note for its title.

    Where extreme values would flatten the rest, the scale is logarithmic. If zeros or negative values rule that out,
    it is an inverse hyperbolic sine: linear among the usual values, and logarithmic beyond them.
    """
    from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    main, *others = [each[np.isfinite(each)] for each in values] or [np.empty(0)]
    known = np.concatenate([main, *others])
    set_scale = axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale
    low, high = usual_range(main) if len(main) else (-np.inf, np.inf)
    if needs_log_scale(known):
        set_scale("log")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if known.max() < 300 * known.min() else (1,)))
        note = " (log scale)"
    elif ((known < low) | (known > high)).any():
        centre, width = np.median(main), (high - low) / 14
        set_scale(
            "function", functions=(lambda x: np.arcsinh((x - centre) / width), lambda y: centre + width * np.sinh(y))
        )
        first, last = np.arcsinh((np.array([known.min(), known.max()]) - centre) / width)
        even = centre + width * np.sinh(np.linspace(first, last, ticks))
        # Each tick is rounded as far as the distance to its neighbours allows.
        unit = 10 ** np.floor(np.log10(np.gradient(even) * 0.8))
        axis.set_major_locator(FixedLocator(list(np.round(even / unit) * unit)))
        note = " (compressed)"
    else:
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
        note = ""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{_tick(100 * value)}%" if percent else _tick(value)))
    axis.set_minor_formatter(NullFormatter())
    return note


def _tick(value: float) -> str:
    return f"{value:.12f}".rstrip("0") if 0.99e-6 < abs(value) < 1e-4 else in_figures(value, 12)


def picture(figure: "Figure", title: str, *sentences: str) -> Picture:
    """The figure, with one legend for all its panels, as an image that needs no other file."""
    entries = {
        name: handle for axes in figure.axes for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=min(len(entries), 5))
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    data_url = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    return Picture(title, " ".join(filter(None, sentences)), data_url)
