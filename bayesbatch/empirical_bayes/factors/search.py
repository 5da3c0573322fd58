"""Fits a mixed model by restricted maximum likelihood (REML), with Laplace's approximation over all the effects.

Newton's method finds the effects, inside Newton's method on the log variances. The outer curvature is the average
information of Gilmour, Thompson and Cullis (1995, Biometrics 51, 1440–1450), corrected by BFGS near the peak. The
criterion is that of glmmTMB with REML=TRUE, to which tests/factors holds it, plus an optional penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.linalg import LinAlgError
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.empirical_bayes.factors.design import Block, Design
from bayesbatch.empirical_bayes.factors.likelihoods import Expansion, LogDensity
from bayesbatch.empirical_bayes.factors.linear_algebra import Covariance, Hessian, WideHessian
from bayesbatch.numerics.special import quietly

_START, _LEAST, _GREATEST = -3.0, -25.0, 12.0
"""Log variances, which have no units."""
_LONGEST_STEP = 2.0
_MOST_STEPS = 100
_MOST_HALVINGS = 12
_DIFFERENCE = 1e-4
_ROUNDING = 1e-13
_LEAST_INFORMATION = 0.25
"""No log variance is given a standard error above 2."""
_QUICK_WORK, _MOST_WORK, _MOST_ENTRIES = 5e8, 5e10, 2e7
"""Multiplications in one exact elimination, and entries in its largest matrix."""
_WIDE = 200
_ALLOWED_ERROR = 0.02


class NotConverged(ArithmeticError):
    """The search found no peak."""


@dataclass(frozen=True)
class MixedModel:
    """The likelihood is a function of offset + Z·effects, and each block of Z has a prior on its effects.

    Arrays of log variances have an entry for each block, then one for the likelihood. The `penalised` ones have a
    half-Cauchy prior on their square root.
    """

    blocks: Sequence[Block]
    priors: Sequence[LogDensity]
    likelihood: LogDensity
    offset: Floats
    penalised: Floats


@dataclass(frozen=True)
class Solution:
    """The best effects for some log variances, and the criterion there with its derivatives in them."""

    design: Design
    log_variances: Floats
    effects: Floats
    hessian: Hessian
    covariance: Covariance
    sensitivity: Floats
    """The derivative of each effect in each log variance."""
    criterion: float
    rounding: float
    """How far rounding may have moved the criterion."""
    gradient: Floats
    information: Floats
    exact: bool = True

    def spread_variance(self, sensitivity: Floats) -> Floats:
        """The variance that error in the log variances gives to quantities, from a row of derivatives for each."""
        information = self.information + _LEAST_INFORMATION * np.eye(len(self.information))
        variance: Floats = (sensitivity @ np.linalg.inv(information) * sensitivity).sum(axis=1)
        return variance

    def contrasts(self, block: int, shares: Floats) -> tuple[Floats, Floats]:
        """A block's effects less shares·effects, and their standard errors."""
        where = self.design.slices[block]
        effects, sensitivity = self.effects[where], self.sensitivity[where]
        variance = self.covariance.of_contrasts(where, shares) + self.spread_variance(
            sensitivity - shares @ sensitivity
        )
        return effects - shares @ effects, np.sqrt(np.maximum(variance, 0))


@quietly
def solve(model: MixedModel) -> Solution:
    """The model's peak. Where an approximation fails its own check, it is refitted exactly or marked as not exact."""
    sizes = sorted((block.size for block in model.blocks), reverse=True)
    wide_count = next(count for count in range(1, len(sizes) + 1) if _is_quick(sizes, count))
    try:
        best = _Search(model, wide_count).climb(np.full(len(sizes) + 1, _START))
        if best.hessian.error() <= _ALLOWED_ERROR:
            return best
        if _fits(sizes, 1, _MOST_WORK):
            return _Search(model, 1).climb(best.log_variances)
    except LinAlgError:
        raise NotConverged from None
    return replace(best, exact=False)


def _fits(sizes: list[int], wide_count: int, work: float) -> bool:
    """Whether the elimination of so many wide blocks needs no more than this work, and fits in memory."""
    wide, narrow = sum(sizes[:wide_count]), sum(sizes[wide_count:])
    return (wide + narrow) * narrow <= min(_MOST_ENTRIES, work / max(narrow, 1))


def _is_quick(sizes: list[int], wide_count: int) -> bool:
    """Whether so many wide blocks are enough. A block of few levels is made wide only for want of memory."""
    widest_left = max(sizes[wide_count:], default=1)
    return widest_left == 1 or _fits(sizes, wide_count, _QUICK_WORK if widest_left > _WIDE else np.inf)


class _Search:
    def __init__(self, model: MixedModel, wide_count: int) -> None:
        self.model, self.design = model, Design(model.blocks, wide_count)
        self.densities = [*model.priors, model.likelihood]
        self.hessian = Hessian if wide_count == 1 else WideHessian
        self.tolerance = 1e-6 if wide_count == 1 else 1e-2

    def climb(self, log_variances: Floats) -> Solution:
        """Newton's method on the log variances. It stops when a step promises less gain than the tolerance."""
        here = self._evaluate(log_variances, np.zeros(self.design.size))
        curvature = here.information
        for _ in range(_MOST_STEPS):
            step, free = np.zeros(len(curvature)), (here.log_variances > _LEAST) | (here.gradient > 0)
            # The added curvature shortens long steps, and vanishes at the peak.
            damped = curvature + np.diag(np.abs(here.gradient) / _LONGEST_STEP)
            step[free] = np.linalg.solve(damped[np.ix_(free, free)], here.gradient[free])
            if step @ here.gradient < self.tolerance + here.rounding:
                return here
            there = self._line_search(here, step / max(1, np.abs(step).max() / _LONGEST_STEP))
            if there.log_variances.max() > _GREATEST:
                break
            moved, fall = there.log_variances - here.log_variances, here.gradient - there.gradient
            here, curvature = there, _bfgs(curvature, moved, fall) if np.abs(moved).max() < 0.5 else there.information
        raise NotConverged

    def _line_search(self, here: Solution, step: Floats) -> Solution:
        for _ in range(_MOST_HALVINGS):
            step = np.maximum(step, _LEAST - here.log_variances)
            guess = here.effects + here.sensitivity @ step if np.abs(step).max() < 1 else here.effects
            there = self._evaluate(here.log_variances + step, guess)
            if there.criterion >= here.criterion - 10 * self.tolerance - here.rounding:
                return there
            step = step / 2
        raise NotConverged

    def _arguments(self, effects: Floats) -> list[Floats]:
        """What each density is a function of."""
        return [*(effects[block] for block in self.design.slices), self.model.offset + self.design.times(effects)]

    def _expand(self, log_variances: Floats, effects: Floats) -> list[Expansion]:
        arguments = zip(self.densities, self._arguments(effects), log_variances, strict=True)
        return [density.at(x, t) for density, x, t in arguments]

    def _by_effect(self, by_block: Sequence[Floats]) -> Floats:
        joined = np.empty(self.design.size)
        for block, values in zip(self.design.slices, by_block, strict=True):
            joined[block] = values
        return joined

    def _mode(self, log_variances: Floats, effects: Floats) -> tuple[Floats, list[Expansion]]:
        """The most probable effects, by Newton's method, and every density there."""
        parts = self._expand(log_variances, effects)
        for _ in range(_MOST_STEPS):
            *priors, data = parts
            precision, value = self._by_effect([each.weight for each in priors]), sum(each.value for each in parts)
            score = (self.design.transpose_times(data.score) + self._by_effect([each.score for each in priors]))[
                :, None
            ]
            try:
                step = self.hessian(self.design, data.weight, precision).solve(score)[:, 0]
            except LinAlgError:  # away from its peak, the beta-binomial need not be concave
                step = self.hessian(self.design, np.abs(data.weight), precision).solve(score)[:, 0]
            length, gain = np.abs(step).max(), step @ score[:, 0]
            step /= max(1, length / _LONGEST_STEP)
            for _ in range(_MOST_HALVINGS):
                parts = self._expand(log_variances, effects + step)
                if length**2 * max(gain, 1) < self.tolerance:
                    return effects + step, parts
                if sum(each.value for each in parts) >= value - _ROUNDING * abs(value):
                    break
                step /= 2
            else:
                break
            effects = effects + step
        raise NotConverged

    def _evaluate(self, log_variances: Floats, start: Floats) -> Solution:
        design, count = self.design, len(log_variances)
        effects, parts = self._mode(log_variances, start)
        *priors, data = parts
        hessian = self.hessian(design, data.weight, self._by_effect([each.weight for each in priors]))
        covariance = hessian.covariance()
        of_effects = covariance.of_effects
        variances = [*(of_effects[block] for block in design.slices), covariance.of_rows]
        criterion = sum(each.value for each in parts) - covariance.log_determinant / 2
        rounding = _ROUNDING * abs(data.value)

        # Derivatives in each log variance, with the effects held still.
        gradient, own_information, score_changes = np.zeros(count), np.zeros(count), np.zeros((design.size, count))
        for k, (density, x, t) in enumerate(zip(self.densities, self._arguments(effects), log_variances, strict=True)):
            if not density.has_spread:
                continue
            change, score_change, weight_change = _derivatives_in_spread(density, x, t)
            criterion += density.normaliser(t)
            gradient[k] = change - weight_change @ variances[k] / 2
            own_information[k] = density.information(x, t, parts[k].weight, score_change)
            if k < len(priors):
                score_changes[design.slices[k], k] = score_change
            else:
                score_changes[:, k] = design.transpose_times(score_change)

        # The effects move too, and change the weights in log det H.
        sensitivity = hessian.solve(score_changes)
        *of_priors, of_data = (each.weight_slope * variance for each, variance in zip(parts, variances, strict=True))
        gradient -= (self._by_effect(of_priors) + design.transpose_times(of_data)) @ sensitivity / 2
        values, vectors = np.linalg.eigh((np.diag(own_information) - score_changes.T @ sensitivity) / 2)
        # Where a variance is heading for 0, the curvature in its logarithm equals the slope.
        information = vectors * np.maximum(values, 1e-10) @ vectors.T + np.diag(np.maximum(-gradient, 0))

        penalised, share = self.model.penalised, special.expit(log_variances)
        criterion += float(penalised @ (log_variances / 2 - np.logaddexp(0, log_variances)))
        gradient += penalised * (0.5 - share)
        information += np.diag(penalised * share * (1 - share))
        return Solution(
            design, log_variances, effects, hessian, covariance, sensitivity, criterion, rounding, gradient, information
        )


def _derivatives_in_spread(density: LogDensity, x: Floats, t: float) -> tuple[float, Floats, Floats]:
    """The derivatives in t of a log density, its score and its weight, by central differences."""
    high, low, width = density.at(x, t + _DIFFERENCE), density.at(x, t - _DIFFERENCE), 2 * _DIFFERENCE
    rise = high.value - low.value + density.normaliser(t + _DIFFERENCE) - density.normaliser(t - _DIFFERENCE)
    return rise / width, (high.score - low.score) / width, (high.weight - low.weight) / width


def _bfgs(curvature: Floats, moved: Floats, fall: Floats) -> Floats:
    """The curvature, corrected by the gradient's fall over a step. Powell's damping keeps it positive definite."""
    foreseen = curvature @ moved
    if (ratio := fall @ moved / (foreseen @ moved)) < 0.2:
        fall = foreseen + 0.8 / (1 - ratio) * (fall - foreseen)
    corrected: Floats = curvature + np.outer(fall, fall) / (fall @ moved)
    return corrected - np.outer(foreseen, foreseen) / float(foreseen @ moved)
