"""Gauss–Legendre panels for many segments, in one flat list, halved until each is well resolved."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.numerics.peaks import Integrand
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.special import Rows, floats
from bayesbatch.numerics.transforms import Transform

ORDER = 20
NODES, WEIGHTS = legendre.leggauss(ORDER)
TO_SERIES = (legendre.legvander(NODES, ORDER - 1) * WEIGHTS[:, None] * (np.arange(ORDER) + 0.5)).T
"""From a panel's values at its nodes to its Legendre coefficients."""

_SUM_AND_LAST_TERMS = np.vstack([WEIGHTS, TO_SERIES[-2:]])
_PANELS_AT_ONCE = 768
_MOST_HALVINGS = 70
_MOST_PANELS = 2000
"""For one segment. One that needs more is left unresolved, and its error estimate says so."""


@dataclass(frozen=True)
class Panels:
    """Intervals of the coordinate, and the segment that owns each."""

    owner: Ints
    left: Floats
    right: Floats

    def take(self, rows: Rows) -> "Panels":
        return Panels(self.owner[rows], self.left[rows], self.right[rows])

    def halves(self) -> "Panels":
        middle = self.left / 2 + self.right / 2
        return Panels(np.tile(self.owner, 2), np.append(self.left, middle), np.append(middle, self.right))


@dataclass(frozen=True)
class Moments:
    """A quantity whose moments about `centre` are wanted, up to each segment's `order`: 0, 1 or 2."""

    quantity: Transform
    centre: Floats
    order: Ints


@dataclass(frozen=True)
class Resolved:
    """Panels that need no more halving. For each, the integrals of 1, q − centre and its square; and the density."""

    panels: Panels
    integrals: Floats
    density: Floats
    error: Floats
    """By segment, the estimated relative error of the mass or of the highest moment, whichever is worse."""


def resolve(
    integrand: Integrand, panels: Panels, log_unit: Floats, moments: Moments | None = None, least_mass: float = 0.0
) -> Resolved:
    """Integrate exp(height − log_unit), halving each panel whose last Legendre coefficients are large.

    Errors are measured against the segment's own total, or against `least_mass` if that is more.
    """
    count = len(log_unit)
    kept: list[tuple[Panels, Floats, Floats]] = []
    settled_size, settled_error, used = np.zeros((2, count)), np.zeros((2, count)), np.zeros(count)
    before, stalls = np.full(len(panels.owner), np.inf), np.zeros(len(panels.owner))

    def by_segment(values: Floats, owner: Ints) -> Floats:
        return np.array([np.bincount(owner, each, count) for each in values])

    for halvings in range(_MOST_HALVINGS + 1):
        integrals, error, density = _evaluate(integrand, panels, log_unit, moments)
        size = np.abs(integrals[[0, 3]])
        total = np.maximum(settled_size + by_segment(size, panels.owner), least_mass)[:, panels.owner]
        rough = (error > 1e-8 * size + 2e-10 * total).any(axis=0)
        roughness = np.fmax(*(error / size))
        if halvings:
            # Halving leaves rounding noise as it was in both halves. A kink or a cliff stays in only one.
            both = (rough & (roughness > before / 3)).reshape(2, -1).all(axis=0)
            stalls = np.where(np.tile(both, 2), stalls + 1, 0)
        used += np.bincount(panels.owner, minlength=count)
        rough &= (stalls < np.where(roughness < 1e-6, 2, 4)) & (used[panels.owner] < _MOST_PANELS)
        rough &= (panels.right - panels.left > 4096 * integrand.scale.grain(panels.left)) & (halvings < _MOST_HALVINGS)
        smooth = panels.take(~rough)
        kept.append((smooth, integrals[:3, ~rough], density[~rough]))
        settled_size += by_segment(size[:, ~rough], smooth.owner)
        settled_error += by_segment(error[:, ~rough], smooth.owner)
        if not rough.any():
            break
        panels, before, stalls = panels.take(rough).halves(), np.tile(roughness[rough], 2), np.tile(stalls[rough], 2)
    parts, sums, densities = zip(*kept, strict=True)
    panels = Panels(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("owner", "left", "right")))
    relative = np.where(settled_error == 0, 0.0, settled_error / np.maximum(settled_size, least_mass))
    return Resolved(panels, np.hstack(sums), np.vstack(densities), relative.max(axis=0))


def _evaluate(
    integrand: Integrand, panels: Panels, log_unit: Floats, moments: Moments | None
) -> tuple[Floats, Floats, Floats]:
    """For each panel: the three integrals and the highest that is wanted; the errors of the first and last; density."""
    count = len(panels.owner)
    integrals, error, density = np.zeros((4, count)), np.zeros((2, count)), np.empty((count, ORDER))
    for start in range(0, count, _PANELS_AT_ONCE):
        part = slice(start, start + _PANELS_AT_ONCE)
        owner, half = panels.owner[part], (panels.right[part] - panels.left[part]) / 2
        point = integrand.scale(panels.left[part] + half + NODES[:, None] * half)
        height = integrand.height(point, owner) - log_unit[owner]
        # The square root of the density, so that a far tail's weight and its huge quantity meet before either is lost.
        log_root = 0.5 * height
        if undefined := not height.max() < np.inf:
            log_root = np.where(height < np.inf, log_root, -np.inf)
        root = np.exp(log_root)
        values = root * root
        density[part] = values.T
        integrals[0, part], error[0, part] = _integral(values, half)
        if undefined:
            error[0, part] += np.where((height < np.inf).all(axis=0), 0.0, integrals[0, part])
        if moments:
            weighted = _weighted(moments.quantity.forward(point), moments.centre[owner], root, log_root)
            first, second = (_integral(each, half) for each in weighted)
            integrals[1, part], integrals[2, part] = first[0], second[0]
            integrals[3, part], error[1, part] = np.choose(moments.order[owner], [0.0, first, second])
    return integrals, error, density


def _integral(values: Floats, half: Floats) -> Floats:
    """Each panel's integral, and its error."""
    total, *last = _SUM_AND_LAST_TERMS @ values
    return floats([total, np.abs(last).sum(axis=0)]) * half


def _weighted(quantity: Point, centre: Floats, root: Floats, log_root: Floats) -> tuple[Floats, Floats]:
    """The density times the quantity's distance from the centre, and times its square."""

    def by_logarithms(log_weight: Floats) -> Floats:
        found = quantity.sign * np.exp(log_weight + quantity.log) - np.exp(log_weight) * centre
        return np.where(log_weight > -np.inf, found, 0.0)

    deviation = root * (quantity.value - centre)
    if np.isfinite(deviation.sum()):
        return root * deviation, deviation * deviation
    sound = np.isfinite(deviation)
    first = np.where(sound, root * deviation, by_logarithms(2 * log_root))
    return first, np.where(sound, deviation, by_logarithms(log_root)) ** 2
