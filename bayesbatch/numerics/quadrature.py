"""Bayes' rule by numerical integration: the mass, moments, quantiles and tails of many densities at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import legendre

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.numerics.panels import NODES, TO_SERIES, Moments, Panels, resolve
from bayesbatch.numerics.peaks import SIDES, Integrand, Peaks, find_peaks
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import finite_or_blank, floats, quietly
from bayesbatch.numerics.transforms import IDENTITY, Transform

GREATEST_ERROR = 3e-7
"""An estimated relative error above this cannot promise six digits."""

_NEGLIGIBLE = 23.0
"""How far the logarithm of a tail's mass must be below the whole for the tail to be left out."""
_TO_INTEGRAL = floats(legendre.legint(TO_SERIES, lbnd=-1))
_STOPS = np.concatenate([[-1], NODES, [1]])
_TO_RUNNING_SUM = floats(legendre.legvander(_STOPS, len(NODES)) @ _TO_INTEGRAL)
_OCTAVES = np.array([[4.0], [2.0], [1.0]])
_CUTS = np.array([-np.inf, -40, -10, -3.5, 0, 3.5, 10, 40, np.inf])[:, None]


@dataclass(frozen=True)
class Integral:
    """Each segment's density, normalised and held as polynomials on panels that are in order.

    `log_mass` is −∞ where the density is 0 everywhere and +∞ where its integral diverges. Those have no panels.
    """

    integrand: Integrand
    log_mass: Floats
    mean: Floats
    sd: Floats
    inexact: Bools
    panels: Panels
    masses: Floats
    density: Floats
    """By panel, the density at its nodes times half its width."""

    def _span(self, rows: Ints) -> tuple[Ints, Ints]:
        """The first panel of each of some segments, and the one after its last."""
        return np.searchsorted(self.panels.owner, rows), np.searchsorted(self.panels.owner, rows, side="right")

    def _panels_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """Every panel of some segments, and its segment's position in `rows`."""
        first, stop = self._span(rows)
        position = np.repeat(np.arange(len(rows)), stop - first)
        return np.arange(len(position)) + (stop - np.cumsum(stop - first))[position], position

    @quietly
    def quantile(self, probability: float) -> Point:
        result = np.full(len(self.log_mass), np.nan)
        rows = np.flatnonzero(np.isfinite(self.log_mass))
        first, stop = self._span(rows)
        running = np.append(0, np.cumsum(self.masses))
        # Counting from the nearer end keeps a far quantile's digits.
        target = running[first] + probability if probability < 0.5 else running[stop] - (1 - probability)
        panel = np.clip(np.searchsorted(running, target) - 1, first, stop - 1)
        share = _solve(self.density[panel], target - running[panel])
        left, right = self.panels.left[panel], self.panels.right[panel]
        result[rows] = left + (right - left) * (share + 1) / 2
        return self.integrand.scale(result)

    @quietly
    def tail(self, point: Point, rows: Ints, *, upper: bool = False) -> Floats:
        """For each of some segments, the chance of at most that point, or of more."""
        index, position = self._panels_of(rows)
        place = np.broadcast_to(self.integrand.scale.locate(point), rows.shape)
        left, right, masses = self.panels.left[index], self.panels.right[index], self.masses[index]
        share = 2 * (place[position] - left) / (right - left) - 1
        below, inside = np.where(share >= 1, masses, 0.0), np.abs(share) < 1
        below[inside] = legendre.legval(
            share[inside], _applied(_TO_INTEGRAL, self.density[index[inside]]), tensor=False
        )
        found = np.clip(np.bincount(position, masses - below if upper else below, len(rows)), 0, 1)
        return np.where(np.isfinite(self.log_mass[rows]) & ~np.isnan(place), found, np.nan)

    @quietly
    def average(self, chance: Callable[[Point, Ints], Floats], step: Landmark, rows: Ints) -> Floats:
        """For each of some segments, the mean of a probability that moves between 0 and 1 around `step`.

        `chance` is given positions in `rows`. A sharp step could hide between nodes, so long panels are cut at it.
        """
        index, position = self._panels_of(rows)
        index, position = (each[self.masses[index] > 1e-12] for each in (index, position))
        left, right = self.panels.left[index], self.panels.right[index]
        centre, width = (np.broadcast_to(each, rows.shape)[position] for each in self.integrand.place(step))
        cuts = np.where((right - left > 8 * width) | (_CUTS == 0), centre + _CUTS * width, np.nan)
        edges = np.where(np.isnan(cuts), np.where(_CUTS < 0, left, right), np.clip(cuts, left, right))
        real = edges[1:] > edges[:-1]
        panels = Panels(np.broadcast_to(position, real.shape)[real], edges[:-1][real], edges[1:][real])

        def weighted(point: Point, positions: Ints) -> Floats:
            return self.integrand.log_density(point, rows[positions]) + np.log(chance(point, positions))

        found = resolve(replace(self.integrand, log_density=weighted), panels, self.log_mass[rows], least_mass=50)
        total = np.bincount(found.panels.owner, found.integrals[0], len(rows))
        return np.where(np.isfinite(self.log_mass[rows]), total, np.nan)


def _applied(matrix: Floats, density: Floats) -> Floats:
    """A matrix times each panel's values. In pieces this small, BLAS does not wake threads that then spin idle."""
    return np.hstack([matrix @ part.T for part in np.array_split(density, len(density) // 512 + 1)])


def _in_order(owner: Ints, place: Floats) -> Ints:
    """The order by segment and then place. It is several times quicker than `lexsort`."""
    by_place = np.argsort(place)
    return by_place[np.argsort(owner[by_place].astype(np.min_scalar_type(owner.max(initial=0))), kind="stable")]


def _solve(density: Floats, mass: Floats) -> Floats:
    """Where on −1 to 1 each panel's polynomial has gathered a mass: between two nodes, then by Newton's method."""
    running, columns = _applied(_TO_RUNNING_SUM, density), np.arange(len(mass))
    stop = np.clip((running < mass).sum(axis=0), 1, len(_STOPS) - 1)
    low, high, below, above = _STOPS[stop - 1], _STOPS[stop], running[stop - 1, columns], running[stop, columns]
    x = low + (high - low) * np.clip(np.nan_to_num((mass - below) / (above - below)), 0, 1)
    series, integral = _applied(TO_SERIES, density), _applied(_TO_INTEGRAL, density)
    for _ in range(12):
        powers = legendre.legvander(x, len(NODES)).T
        move = (np.einsum("ij,ij->j", powers, integral) - mass) / np.einsum("ij,ij->j", powers[:-1], series)
        x, before = np.clip(x - np.nan_to_num(move), low, high), x
        if np.abs(x - before).max(initial=0) < 1e-6:
            break
    return floats(x)


@quietly
def integrate(
    integrand: Integrand,
    landmarks: Sequence[Landmark],
    quantity: Transform,
    *,
    with_sd: bool = True,
    finite: Bools | None = None,
) -> Integral:
    """Integrate each segment's density, with the mean and sd of a quantity.

    `finite` says which integrals are known to converge, where an exact test has settled that.
    """
    count = len(integrand.low)
    order, far_mass = _test_ends(integrand, quantity)
    diverges = (order < 0 if finite is None else ~finite) & (integrand.low < integrand.high)
    order = np.clip(order, 0, 2 if with_sd else 1)
    peaks = find_peaks(integrand, landmarks, ~diverges & (integrand.low < integrand.high))
    main = (peaks.height + np.log(peaks.width)).argmax(axis=0), np.arange(count)
    log_unit = peaks.height[main] + np.log(peaks.width[main])
    low, high = integrand.reachable()
    centre = quantity.forward(integrand.scale(peaks.place[main])).value
    beside = quantity.forward(integrand.scale(np.clip(peaks.place[main] + SIDES * peaks.width[main], low, high))).value
    moments = Moments(quantity, np.where(np.isfinite(centre), centre, 0.0), order)
    spread = np.abs(beside - centre).max(axis=0)
    panels, cut_short = _march(integrand, peaks, log_unit, moments, spread, far_mass)
    found = resolve(integrand, panels, log_unit, moments)

    mass, first, second = (np.bincount(found.panels.owner, each, count) for each in found.integrals)
    shift, square = first / mass, second / mass
    log_mass = np.where(diverges, np.inf, np.where(log_unit > -np.inf, log_unit + np.log(mass), -np.inf))
    # A variance far below the square about the peak has lost digits to the subtraction.
    error = found.error + np.where(order == 2, np.nan_to_num(1e-15 * square / np.abs(square - shift**2)), 0)
    failed = (log_unit > -np.inf) & ~np.isfinite(log_mass)
    inexact = (log_unit > -np.inf) & (~(error <= GREATEST_ERROR) | cut_short | ~peaks.settled.all(axis=0) | failed)
    log_mass[failed] = np.nan

    ordered = _in_order(found.panels.owner, found.panels.left)
    ordered = ordered[np.isfinite(log_mass)[found.panels.owner[ordered]]]
    panels = found.panels.take(ordered)
    scaled = found.density[ordered] * ((panels.right - panels.left) / 2 / mass[panels.owner])[:, None]
    mean = finite_or_blank(np.where(order >= 1, moments.centre + shift, np.nan))
    sd = finite_or_blank(np.where(order == 2, np.sqrt(np.maximum(square - shift**2, 0)), np.nan))
    # The mean of a symmetric density comes out as rounding, where it should be 0.
    either_sign = (quantity.forward(integrand.scale([low, high])).sign * np.ones((2, count))).prod(axis=0) < 0
    mean[either_sign & (np.abs(mean) < 1e-13 * np.fmax(sd, spread))] = 0.0
    masses = found.integrals[0, ordered] / mass[panels.owner]
    return Integral(integrand, log_mass, mean, sd, inexact, panels, masses, scaled)


@quietly
def converges(integrand: Integrand) -> Bools:
    """Whether each integral is finite, without working it out."""
    return _test_ends(integrand, IDENTITY)[0] >= 0


def _test_ends(integrand: Integrand, quantity: Transform) -> tuple[Ints, Floats]:
    """The highest moment that converges (−1 if not even the mass does), and each side's log mass at the scale's end.

    An integral diverges when each octave on the way to an end holds no less than the one before. An infinite end
    is tested as far out as the scale goes, since a tail can look negligible for a long way and still diverge.
    """
    order, far_mass = np.full(len(integrand.low), 2), np.full((2, len(integrand.low)), -np.inf)
    rows = np.flatnonzero(integrand.low < integrand.high)
    low, high = integrand.low[rows], integrand.high[rows]
    for side, (end, outward) in enumerate(((low, -1), (high, 1))):
        far = np.isinf(end)
        near = np.minimum(2.0**24 * integrand.scale.grain(end), (high - low) / 16)
        distance = np.where(far, integrand.scale.reach / _OCTAVES, near * _OCTAVES)
        point = integrand.scale(np.where(far, outward * distance, end - outward * distance))
        mass = integrand.height(point, rows) + np.log(distance)
        size = np.maximum(quantity.forward(point).log, 0)
        for power in (2, 1, 0):
            first, second, last = mass + power * size if power else mass
            # At a finite end, a power law is told from a steep pile by growing evenly from octave to octave.
            grows = (last > -np.inf) & (last >= second - 1e-5) & (far | (np.abs(first + last - 2 * second) < 1e-3))
            order[rows[grows]] = np.minimum(order[rows[grows]], power - 1)
        far_mass[side, rows] = np.where(far, mass[-1] + np.maximum(order[rows], 0) * np.nan_to_num(size[-1]), -np.inf)
    return order, far_mass


def _march(
    integrand: Integrand, peaks: Peaks, log_unit: Floats, moments: Moments, spread: Floats, far_mass: Floats
) -> tuple[Panels, Bools]:
    """Panels that double in length outward from each peak until the tail is negligible, and who never got there."""
    start, owner = np.nonzero(peaks.height > -np.inf)
    origin, distance = peaks.place[start, owner], 4.2 * peaks.width[start, owner]
    edges, owners = [origin], [owner]
    side = np.repeat([0, 1], len(owner))
    owner, origin, distance = np.tile(owner, 2), np.tile(origin, 2), np.tile(distance, 2)
    ends, reachable = np.array([integrand.low, integrand.high]), np.array(integrand.reachable())
    far_matters, cut_short = far_mass > log_unit - _NEGLIGIBLE, np.zeros(len(log_unit), bool)
    while len(owner):
        edge = np.clip(origin + (2 * side - 1) * distance, *reachable[:, owner])
        point = integrand.scale(edge)
        mass = integrand.height(point, owner) + np.log(distance) - log_unit[owner]
        quantity = moments.quantity.forward(point)
        size = np.log(np.abs(quantity.value - moments.centre[owner]))
        size = np.where(size < np.inf, size, quantity.log) - np.log(spread[owner])
        weighted = mass + moments.order[owner] * np.nan_to_num(np.maximum(size, 0), posinf=0)
        at_end = edge == reachable[side, owner]
        cut_short[owner[at_end & np.isinf(ends[side, owner]) & (weighted > np.log(GREATEST_ERROR / 1e3))]] = True
        edges.append(edge)
        owners.append(owner)
        going = ~at_end & ((weighted > -_NEGLIGIBLE) | far_matters[side, owner])
        owner, origin, side, distance = owner[going], origin[going], side[going], 2 * distance[going]
    edge, owner = np.concatenate(edges), np.concatenate(owners)
    ordered = _in_order(owner, edge)
    edge, owner = edge[ordered], owner[ordered]
    between = Panels(owner[1:], floats(edge[:-1]), floats(edge[1:]))
    return between.take((owner[1:] == owner[:-1]) & (edge[1:] > edge[:-1])), cut_short
