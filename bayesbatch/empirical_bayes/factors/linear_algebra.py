"""Solves and inverts the penalised information H = Z′WZ + diag(precision) = [[B, C], [C′, D]].

B belongs to the wide blocks, and D, which is dense, to the narrow ones. With one wide block B is diagonal, and the
Schur complement D − C′B⁻¹C makes everything exact. With several, conjugate gradients solve for the effects, and
Gaussian belief propagation approximates the diagonal of B⁻¹, which it gets exactly where the blocks are nested.

A matrix that is not positive definite raises LinAlgError.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.linalg import LinAlgError

from bayesbatch.core.arrays import Floats
from bayesbatch.empirical_bayes.factors.design import Design, totals

_MOST_ITERATIONS = 2000
_PATTERNS_AT_ONCE = 2048
_CHECKED_PAIRS = 16


@dataclass(frozen=True)
class Covariance:
    """H⁻¹, as diag(own) + loadings·loadings′ within any one block. `of_rows` is each row's z′H⁻¹z."""

    log_determinant: float
    own: Floats
    loadings: Floats
    of_rows: Floats

    @property
    def of_effects(self) -> Floats:
        return self.own + _row_products(self.loadings, self.loadings)

    def of_contrasts(self, block: slice, shares: Floats) -> Floats:
        """The variance of each of a block's effects less shares·effects."""
        own, loadings = self.own[block], self.loadings[block] - shares @ self.loadings[block]
        return own * (1 - 2 * shares) + float(own @ shares**2) + _row_products(loadings, loadings)


class Hessian:
    """H for a design with one wide block."""

    def __init__(self, design: Design, weight: Floats, precision: Floats) -> None:
        self.design, self.precision = design, precision[: design.wide.size]
        self.pattern_weight = design.wide.by_pattern(weight)
        self.diagonal = design.wide.transpose_times(weight) + self.precision
        self.cross = design.cross(weight)
        self.dense = design.narrow.gram(weight) + np.diag(precision[design.wide.size :])
        if not (self.diagonal > 0).all():
            raise LinAlgError

    def solve(self, right: Floats) -> Floats:
        """H⁻¹·right, for a matrix with a row for each effect."""
        wide, narrow = np.split(right, [self.design.wide.size])
        regression, complement = self._elimination
        np.linalg.cholesky(complement)  # raises unless it is positive definite
        solved = np.linalg.solve(complement, narrow - regression.T @ wide)
        return np.concatenate([wide / self.diagonal[:, None] - regression @ solved, solved])

    def covariance(self) -> Covariance:
        design, (regression, complement) = self.design, self._elimination
        log_determinant, own, by_pattern = self._wide_inverse()
        root = np.linalg.cholesky(complement)
        narrow = np.linalg.inv(root).T
        wide = -regression @ narrow
        by_pattern = by_pattern + _row_products(wide, wide)[design.wide.columns].sum(axis=0)
        for first, second in combinations(design.wide.columns, 2):
            for start in range(0, len(first), _PATTERNS_AT_ONCE):
                some = slice(start, start + _PATTERNS_AT_ONCE)
                by_pattern[some] += 2 * _row_products(wide.take(first[some], axis=0), wide.take(second[some], axis=0))
        of_rows = design.narrow.quadratic(narrow @ narrow.T) + 2 * design.bilinear(wide @ narrow.T)
        return Covariance(
            log_determinant + 2 * np.log(root.diagonal()).sum(),
            np.concatenate([own, np.zeros(len(narrow))]),
            np.concatenate([wide, narrow]),
            of_rows + by_pattern[design.wide.pattern],
        )

    def error(self) -> float:
        """The greatest relative error found in the variances."""
        return 0.0

    @cached_property
    def _elimination(self) -> tuple[Floats, Floats]:
        """B⁻¹C, and the Schur complement."""
        scaled = self.cross / np.sqrt(self.diagonal)[:, None]
        return self.cross / self.diagonal[:, None], self.dense - scaled.T @ scaled

    def _wide_inverse(self) -> tuple[float, Floats, Floats]:
        """log det B, the diagonal of B⁻¹, and each wide pattern's z′B⁻¹z."""
        return np.log(self.diagonal).sum(), 1 / self.diagonal, 1 / self.diagonal[self.design.wide.columns[0]]


class WideHessian(Hessian):
    """H for a design with several wide blocks."""

    def __init__(self, design: Design, weight: Floats, precision: Floats) -> None:
        from scipy import sparse

        super().__init__(design, weight, precision)
        size, pairs = design.wide.size, combinations(design.wide.columns, 2)
        self._links = [sparse.coo_array((self.pattern_weight, pair), (size, size)).tocsr() for pair in pairs]

    def solve(self, right: Floats) -> Floats:
        wide, narrow = np.split(right, [self.design.wide.size])
        root = np.linalg.inv(np.linalg.cholesky(self.dense))
        cross, narrow = self.cross @ root.T, root @ narrow
        wide = self._iterate(lambda x: self._wide_times(x) - cross @ (cross.T @ x), wide - cross @ narrow, 1e-5)
        return np.concatenate([wide, root.T @ (narrow - cross.T @ wide)])

    def error(self) -> float:
        """Compares with exact solutions, on differences between levels, since no result depends on their mean."""
        own, worst = self._wide_inverse()[1], 0.0
        for block in self.design.wide.slices:
            first, second = np.linspace(block.start, block.stop - 1, 2 * _CHECKED_PAIRS).astype(int).reshape(2, -1)
            levels = np.arange(len(own))[:, None]
            differences = (levels == first) * 1.0 - (levels == second)
            exact = (differences * self._iterate(self._wide_times, differences, 1e-4)).sum(axis=0)
            worst = max(worst, np.abs((own[first] + own[second]) / exact - 1).max())
        return worst

    def _wide_times(self, x: Floats) -> Floats:
        product = self.diagonal[:, None] * x
        for links in self._links:
            product += links @ x + links.T @ x
        return product

    def _iterate(self, times: Callable[[Floats], Floats], right: Floats, tolerance: float) -> Floats:
        """Solves times(x) = right by conjugate gradients, for all columns at once, preconditioned by B's diagonal."""
        solution, residual = np.zeros_like(right), right.copy()
        direction = residual / self.diagonal[:, None]
        length = _row_products(residual.T, direction.T)
        goal, tiny = tolerance**2 * length, np.finfo(float).tiny
        for _ in range(_MOST_ITERATIONS):
            if (length <= goal).all():
                return solution
            image = times(direction)
            if ((curvature := _row_products(direction.T, image.T)) < 0).any():
                break
            solution += length / (curvature + tiny) * direction
            residual -= length / (curvature + tiny) * image
            scaled = residual / self.diagonal[:, None]
            length, before = _row_products(residual.T, scaled.T), length
            direction = scaled + length / (before + tiny) * direction
        raise LinAlgError

    @cached_property
    def _elimination(self) -> tuple[Floats, Floats]:
        regression = self._iterate(self._wide_times, self.cross, 1e-4)
        # The error of this form is of second order in that of the regression.
        explained = self.cross.T @ regression
        return regression, self.dense - explained - explained.T + regression.T @ self._wide_times(regression)

    def _wide_inverse(self) -> tuple[float, Floats, Floats]:
        """Each pattern tells each of its levels how much precision it adds, given the variance of its other levels."""
        wide, weight = self.design.wide, self.pattern_weight
        messages = np.tile(np.maximum(weight, 0), (len(wide.columns), 1))
        precision = self.precision + totals(wide.columns, messages, wide.size)
        cavity = 1 / (precision[wide.columns] - messages)
        for _ in range(_MOST_ITERATIONS):
            before = precision.copy()
            for number, (block, columns) in enumerate(zip(wide.slices, wide.columns, strict=True)):
                messages[number] = weight / (1 + weight * (cavity.sum(axis=0) - cavity[number]))
                precision[block] = (self.precision + totals(columns, messages[number], wide.size))[block]
                cavity[number] = 1 / (precision[columns] - messages[number])
            if np.abs(precision / before - 1).max() < 1e-6:
                break
        variance = cavity.sum(axis=0)
        bethe = np.log(precision).sum() + np.log1p(weight * variance).sum() - np.log1p(messages * cavity).sum()
        return bethe, 1 / precision, variance / (1 + weight * variance)


def _row_products(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", first, second)
    return products
