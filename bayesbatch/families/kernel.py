"""Any exponential family, known only by its statistic and perhaps by a typed log-partition."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.core.table import RowFault
from bayesbatch.families.base import Family, Likelihood
from bayesbatch.families.help import Example, Help
from bayesbatch.formulas.log_partition import LogPartition
from bayesbatch.formulas.parser import Call
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import Rows, floats


class Kernel(Family):
    """The likelihood exp(theta·T − w·A(theta)). Its constant in theta is not known, and so neither is m(y).

    With no A, only eta and tau can be updated, and nothing can be said of propriety.
    """

    name = "kernel"
    help = Help(
        usage="kernel(log_partition=formula, lower=-inf, upper=inf)",
        purpose="Any other exponential family. Without a log-partition, it only updates eta and tau.",
        likelihood="proportional to exp(theta × statistic − exposure × A(theta))",
        row_meaning="a statistic of either sign, and its exposure",
        conjugate_prior="conjugate(eta, tau): exp(eta × theta − tau × A(theta)), a density in theta",
        propriety="the kernel has a finite integral at both ends of theta's range (unknown without a log-partition)",
    )
    example = Example(
        "kernel(log_partition=log(1+exp(theta)))",
        "conjugate(eta=6, tau=20)",
        (10, 120),
        lambda random, size: -np.log(1 / random.beta(6, 14, size) - 1),
        lambda random, theta, trials: floats(random.binomial(trials.astype(int), 1 / (1 + np.exp(-theta)))),
    )

    value_names = ("statistic", "value", "count", "claims", "events", "successes", "amount")
    parameter = "theta"
    has_kernel = True
    labels = MappingProxyType({"theta": "natural parameter of {value}", "mean": "{value} per unit of {exposure}"})

    def __init__(self, partition: LogPartition | None = None) -> None:
        self.partition = self.mean = partition
        if partition:
            self.domain = partition.lower, partition.upper

    @classmethod
    def from_call(cls, call: Call) -> Self:
        if not call.arguments:
            return cls()
        call.expect(["log_partition"], ["lower", "upper"])
        formula = call.formula("log_partition", ["theta"])
        partition = LogPartition(formula, call.number("lower", -np.inf), call.number("upper", np.inf))
        if fault := partition.fault():
            raise call.refusal(f"log_partition={formula.text} {fault}")
        return cls(partition)

    @property
    def arguments(self) -> Mapping[str, float | str]:
        if not self.partition:
            return {}
        limits = {name: end for name, end in zip(("lower", "upper"), self.domain, strict=True) if np.isfinite(end)}
        return {"log_partition": self.partition.formula.text, **limits}

    @property
    def quantities(self) -> tuple[str, ...]:
        return super().quantities if self.partition else ()

    def quantity_label(self, quantity: str, value_name: str, exposure_name: str) -> str:
        return super().quantity_label(quantity if self.partition else "mean", value_name, exposure_name)

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        yield from ()

    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        def relative(theta: Point, rows: Rows) -> Floats:
            assert self.partition
            return self.partition.log_kernel(theta, sums.statistic[rows], sums.exposure[rows])

        return Likelihood(floats(np.nan), relative)

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        assert self.partition
        return self.partition.landmarks(sums.statistic, sums.exposure)
