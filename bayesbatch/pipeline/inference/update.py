"""From the evidence of one analysis to its results: the noise, any fitted priors, and the update.

Priors are fitted at once, so that a portfolio that cannot supply one stops the run. Everything else waits until
it is asked for, because a backtest asks only for predictions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.columns import Flag
from bayesbatch.core.evidence import Evidence
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.settings import Settings
from bayesbatch.families import Family
from bayesbatch.pipeline.inference.dispersion import Noise, measure_noise
from bayesbatch.pipeline.inference.posterior import chosen_quantity
from bayesbatch.pipeline.inference.prediction import Prediction
from bayesbatch.pipeline.parts import FIT_COLUMNS, FittedPart, Part
from bayesbatch.pipeline.prior_sentence import prior_sentence
from bayesbatch.priors.methods import Method
from bayesbatch.priors.prior import Prior


@dataclass(frozen=True)
class PriorGroup:
    """Some segments, in ascending order, and their prior. A typed prior has an entry for each of them."""

    segments: Ints
    prior: Prior | Method


def infer(family: Family, evidence: Evidence, groups: Sequence[PriorGroup], settings: Settings) -> "Inference":
    """The inference for every segment. The groups must hold each segment once."""
    _refuse_meaningless(family, settings)
    methods = [group.prior for group in groups if isinstance(group.prior, Method)]
    if (lines := any(method.needs_order for method in methods)) and not evidence.cells:
        message = f"trend needs periods, and no column of them is in use. To name one, {settings.remedy('period')}."
        raise settings.refusal("prior", message, Code.MISSING_COLUMN)
    noise = measure_noise(family, evidence, settings, fitted=bool(methods), lines=lines)
    parts = [
        FittedPart(group.segments, evidence, noise, settings, group.prior)
        if isinstance(group.prior, Method)
        else Part(group.segments, evidence, noise, settings, group.prior)
        for group in groups
    ]
    return Inference(evidence, noise, parts, settings)


def _refuse_meaningless(family: Family, settings: Settings) -> None:
    if settings.full_credibility and settings.standard_error:
        message = "full_credibility needs a number of events, which a standard error does not give. Leave it out."
        raise settings.refusal("full_credibility", message)
    for name in ("threshold", "full_credibility"):
        if getattr(settings, name) is not None and not family.quantities:
            message = f"{name} needs an estimate, and {family.name} has none. Give it a log_partition."
            raise settings.refusal(name, message)


@dataclass(frozen=True, eq=False)
class Inference:
    """The results of one analysis, with an entry for each segment. It also serves as the analysis's `Curves`."""

    evidence: Evidence
    noise: Noise
    parts: Sequence[Part]
    settings: Settings

    def columns(self) -> dict[str, Any]:
        """The result columns that the model gives, with NaN for a blank."""
        columns = self._stitched([part.columns() for part in self.parts], np.nan)
        if full := self.settings.full_credibility:
            family = self.noise.family
            events = self.evidence.statistic if family.counts else self.evidence.exposure
            own = family.own_estimate(columns["observed"], chosen_quantity(family, self.settings))
            columns |= _classical(np.sqrt(np.clip(events / full, 0, 1)), own, columns["prior_estimate"])
        return columns

    def flags(self) -> dict[Flag, Bools]:
        return self._stitched([part.flags() for part in self.parts], False)

    def predict(self, exposure: Floats, ahead: float = 1.0) -> Prediction:
        """The total in each segment's exposure, `ahead` periods after the latest. An exposure of NaN gives NaN."""
        predictions = [part.predict(exposure[part.segments], ahead)._asdict() for part in self.parts]
        return Prediction(**self._stitched(predictions, np.nan))

    @property
    def prior_fit(self) -> pd.DataFrame:
        """The rows of Prior fit, which typed priors do not have."""
        tables = {part.method: part.table for part in self._fitted}
        return pd.concat(tables.values(), ignore_index=True) if tables else pd.DataFrame(columns=FIT_COLUMNS)

    @property
    def levels(self) -> pd.DataFrame | None:
        """The nodes above the segments, under a hierarchical prior."""
        return next((part.fitted.levels() for part in self._fitted if part.fitted.levels), None)

    @property
    def issues(self) -> list[Issue]:
        """Warnings of overdispersion and of period effects."""
        return list(self.noise.issues)

    @property
    def prior_sentence(self) -> str:
        """Where a fitted prior came from and what it is worth, or nothing if none was fitted."""
        return " ".join(dict.fromkeys(map(prior_sentence, self._fitted)))

    @property
    def notes(self) -> tuple[str, ...]:
        """Further sentences for a summary."""
        if not self._fitted:
            return self.noise.notes
        known = "Intervals take the fitted prior as known, so they are too narrow where segments are few."
        allowed = "Intervals allow for the uncertainty in the fitted prior."
        return (*self.noise.notes, allowed if self.settings.prior_uncertainty else known)

    def prior_density(self, segment: int, points: Floats) -> Floats:
        part, row = self._find(segment)
        return part.update.prior_density(row, points)

    def posterior_density(self, segment: int, points: Floats) -> Floats:
        part, row = self._find(segment)
        return part.update.posterior_density(row, points)

    def expected_range(self, segment: int, exposure: Floats, level: float) -> tuple[Floats, Floats]:
        """Where `observed` should fall at each `sum_exposure`, under one segment's prior."""
        part, row = self._find(segment)
        return part.update.expected_range(row, exposure, level) if part.has_funnel else (exposure * np.nan,) * 2

    @property
    def _fitted(self) -> list[FittedPart]:
        return [part for part in self.parts if isinstance(part, FittedPart)]

    def _find(self, segment: int) -> tuple[Part, int]:
        """The part that holds a segment, and its row there."""
        return next((part, int(row)) for part in self.parts for row in np.flatnonzero(part.segments == segment))

    def _stitched(self, pieces: Sequence[dict[Any, Any]], blank: float | bool) -> dict[Any, Any]:
        """Each part's arrays as arrays over all the segments, blank where a part lacks one."""
        if len(pieces) == 1:
            return pieces[0]
        whole: dict[Any, Any] = {}
        for part, piece in zip(self.parts, pieces, strict=True):
            for name, values in piece.items():
                if name not in whole and isinstance(values, pd.Categorical):
                    whole[name] = pd.Categorical.from_codes(np.full(len(self.evidence), -1), dtype=values.dtype)
                elif name not in whole:
                    whole[name] = np.full(len(self.evidence), blank)
                whole[name][part.segments] = values
        return whole


def _classical(credibility: Floats, observed: Floats, prior: Floats) -> dict[str, Floats]:
    """Limited-fluctuation credibility. A side with no weight may be blank without blanking the blend."""
    blend = credibility * observed + (1 - credibility) * prior
    estimate = np.select([credibility == 0, credibility == 1], [prior, observed], blend)
    return {"classical_credibility": credibility, "classical_estimate": estimate}
