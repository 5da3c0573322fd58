"""Chooses the few segments that a summary names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.columns import Flag
from bayesbatch.core.flags import flagged
from bayesbatch.core.wording import canonical
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.text import printable

_ROUNDING = 1e-9
_LONGEST_LABEL, _LONGEST_COLUMNS = 60, 30
_IN_A_SENTENCE = 3


def most_named(analyses: Sequence[Analysis]) -> int:
    """How many segments of each kind a summary lists, so that it fits a page."""
    return 5 if len(analyses) == 1 else 3


def standing_out(table: pd.DataFrame, most: int) -> list[tuple[str, Ints]]:
    """A title and positions for each group: up to `most` segments clearly above their benchmark, and as many below.

    The clearest come first. A small portfolio's other segments follow. If few stand clear, the highest and lowest
    estimates are given.
    """
    estimate, score = floats(table, "estimate"), _distance(table, "benchmark")
    above, below = verdicts(table)
    groups = [("Clearly above", _top(above, score, most)), ("Clearly below", _top(below, -score, most))]
    rest = np.isfinite(estimate) & ~above & ~below
    if len(estimate) <= 2 * most:
        groups.append(("Others" if (above | below).any() else "Estimates", _top(rest, estimate, 2 * most)))
    elif (above | below).sum() < most and rest.any():
        middle = np.median(estimate[np.isfinite(estimate)])
        other = "other " * bool((above | below).any())
        groups.append((f"Highest {other}estimates", _top(rest & (estimate > middle), estimate, most)))
        groups.append((f"Lowest {other}estimates", _top(rest & (estimate < middle), -estimate, most)))
    return [(title, chosen) for title, chosen in groups if len(chosen)]


def moved_most(table: pd.DataFrame, most: int) -> Ints:
    """The positions of the segments whose estimate has changed most since the earlier result."""
    size = np.abs(floats(table, "change"))
    return _top(size > _ROUNDING * np.abs(floats(table, "estimate")), size, most)


def furthest_outside(table: pd.DataFrame) -> Ints:
    """The positions of the first few segments outside the funnel, by distance from their prior mean."""
    return _top(flagged(table, Flag.OUTSIDE_FUNNEL), np.abs(_distance(table, "prior_estimate")), _IN_A_SENTENCE)


def likeliest_above(table: pd.DataFrame) -> Ints:
    """The positions of the first few segments that probably exceed the threshold, the surest first."""
    chance = floats(table, "prob_above")
    return _top(chance > 0.5, chance, _IN_A_SENTENCE)


def named_segments(analysis: Analysis, most: int) -> Ints:
    """The positions of all the segments that a summary names, with the leading one of each kind first."""
    table = analysis.table
    kinds = [chosen for _, chosen in standing_out(table, most)]
    kinds += [furthest_outside(table), moved_most(table, most), likeliest_above(table)]
    in_turn = sorted((rank, kind, at) for kind, chosen in enumerate(kinds) for rank, at in enumerate(chosen))
    return np.array(list(dict.fromkeys(position for _, _, position in in_turn)), dtype=np.int64)


def verdicts(table: pd.DataFrame) -> tuple[Bools, Bools]:
    """Masks of the segments whose interval lies wholly above their benchmark, and of those wholly below it."""
    verdict = table.get("verdict", pd.Series("", table.index))
    return (verdict == "above").to_numpy(bool), (verdict == "below").to_numpy(bool)


def labels(analysis: Analysis, segments: Ints, most: int = _LONGEST_LABEL) -> list[str]:
    """Printable names for a few segments: their keys, and in brackets any columns that `keep` shows beside them."""
    table, wanted = analysis.table, set(map(canonical, analysis.settings.keep))
    columns = list(table.columns[: len(analysis.settings.segment)])
    kept = [name for name in table.columns[len(columns) :] if canonical(name) in wanted]
    rows = table[[*columns, *kept]].take(segments).to_numpy(object, na_value="").tolist()
    has_room = len(" 000 / ".join(columns)) < _LONGEST_COLUMNS

    def label(row: list[str]) -> str:
        keys, more = row[: len(columns)], ", ".join(filter(None, row[len(columns) :]))
        if has_room:
            # A short number says little without the name of its column.
            pairs = zip(columns, keys, strict=True)
            keys = [f"{column} {key}" if key.isdigit() and len(key) < 4 else key for column, key in pairs]
        name = " / ".join(keys) or "the whole table"
        return printable(f"{name} ({more})" if more else name, most)

    return list(map(label, rows))


def _distance(table: pd.DataFrame, centre: str) -> Floats:
    """The estimate less another column, in standard deviations. With no sd, a quarter of the interval is used."""
    sd = floats(table, "sd")
    with np.errstate(all="ignore"):
        spread = np.where(np.isfinite(sd), sd, (floats(table, "upper") - floats(table, "lower")) / 4)
        return (floats(table, "estimate") - floats(table, centre)) / spread


def _top(among: Bools, score: Floats, most: int) -> Ints:
    """The positions of the `most` highest scores within a mask, the highest first."""
    candidates = np.flatnonzero(among)
    return candidates[np.argsort(-score[candidates], kind="stable")[:most]]
