"""The segments that share one kind of prior, typed or fitted, and what their update comes to."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.columns import PRIOR_FIT_COLUMNS, Flag
from bayesbatch.core.evidence import Evidence
from bayesbatch.core.settings import Settings
from bayesbatch.empirical_bayes.estimator import estimate_priors
from bayesbatch.empirical_bayes.fitted_prior import FittedPrior
from bayesbatch.empirical_bayes.lines import Lines
from bayesbatch.empirical_bayes.portfolio import Portfolio
from bayesbatch.empirical_bayes.uncertainty import widened
from bayesbatch.families import NaturalFamily
from bayesbatch.numerics.groups import Groups
from bayesbatch.numerics.special import finite_or_blank
from bayesbatch.pipeline.aggregation.combining import decay
from bayesbatch.pipeline.inference.dispersion import Noise
from bayesbatch.pipeline.inference.posterior import Update, chosen_quantity
from bayesbatch.pipeline.inference.prediction import Prediction
from bayesbatch.pipeline.noisy_update import NoisyUpdate, divided
from bayesbatch.priors.methods import Method, peer_columns
from bayesbatch.priors.prior import Prior

FIT_COLUMNS = [name for name in PRIOR_FIT_COLUMNS if name != "analysis"]


class Part:
    """Some segments under a typed prior. It is the user's own model, so only a dispersion that they gave is used."""

    def __init__(self, segments: Ints, evidence: Evidence, noise: Noise, settings: Settings, prior: Prior | None):
        self.segments, self.noise, self.settings = segments, noise, settings
        self.quantity = chosen_quantity(noise.family, settings)
        self._prior = prior
        self._everyone = divided(evidence, self.dispersion)
        self._is_whole = len(segments) == len(evidence)
        self._evidence = self._everyone if self._is_whole else self._everyone.take(segments)

    @property
    def dispersion(self) -> float | None:
        return self.settings.dispersion

    @cached_property
    def update(self) -> Update:
        assert self._prior
        return self._update_under(self._prior)

    def _update_under(self, prior: Prior, period_variance: float = 0.0) -> Update:
        model = self.noise.family, prior, self._evidence, self.settings, self.quantity
        return NoisyUpdate(*model, self.dispersion or 1.0, period_variance)

    def columns(self) -> dict[str, Any]:
        columns, evidence = self.update.columns(), self._evidence
        columns["sum_exposure"] = evidence.exposure
        if self.noise.family.reducer == "max":
            columns["largest_value"] = np.where(evidence.exposure > 0, evidence.statistic, np.nan)
        else:
            columns["sum_statistic"] = evidence.statistic
        if self.dispersion is not None:
            columns["dispersion"] = np.full(len(evidence), self.dispersion)
        return columns

    def flags(self) -> dict[Flag, Bools]:
        return self.update.flags() | {Flag.OVERDISPERSED: np.full(len(self.segments), self.noise.overdispersed)}

    def predict(self, exposure: Floats, ahead: float) -> Prediction:
        return self.update.predict(exposure)

    @property
    def has_funnel(self) -> bool:
        return True


class FittedPart(Part):
    """Some segments under a prior that is fitted to all the segments, or to each one's peer group."""

    def __init__(self, segments: Ints, evidence: Evidence, noise: Noise, settings: Settings, method: Method) -> None:
        super().__init__(segments, evidence, noise, settings, None)
        assert isinstance(noise.family, NaturalFamily)
        lines = None
        if method.needs_order and (cells := evidence.cells):
            lines = Lines.through(cells, len(evidence), decay(cells.periods, settings.half_life))
        keys, sums = evidence.keys, (self._everyone.statistic, self._everyone.exposure)
        portfolio = Portfolio(noise.family, keys, *sums, Groups.by(keys[peer_columns(settings)]), lines)
        estimation = estimate_priors(method, portfolio, settings)
        self.method, self.fitted = method, estimation.fitted
        self.has_portfolio_row = bool(estimation.borrowed.any())
        self._rows = slice(None) if self._is_whole else segments
        self._no_spread, self.borrowed = self.fitted.no_spread[self._rows], estimation.borrowed[self._rows]

    @property
    def dispersion(self) -> float | None:
        return self.noise.dispersion

    @cached_property
    def update(self) -> Update:
        return self._update_for(1.0)

    def _update_for(self, ahead: float) -> Update:
        fitted = self.fitted
        plain, errors = fitted.posterior(ahead), fitted.errors(ahead) if self.settings.prior_uncertainty else ()
        wide = tuple(widened(plain, each, self.noise.inflation) for each in errors)
        prior = FittedPrior(fitted.prior, plain, wide, fitted.no_spread, additive=fitted.slope is None)
        return self._update_under(prior if self._is_whole else prior.take(self.segments), self.noise.period_variance)

    def columns(self) -> dict[str, Any]:
        columns = super().columns()
        sd = finite_or_blank(self.quantity.moments(self.fitted.posterior(1.0))[1][self._rows])
        columns["sd_given_prior"] = np.where(self._no_spread, 0.0, sd)
        if self.fitted.slope is not None:
            columns["slope"] = self.fitted.slope[self._rows]
        return columns

    def flags(self) -> dict[Flag, Bools]:
        flags = super().flags() | {Flag.NO_SPREAD: self._no_spread, Flag.PORTFOLIO_PRIOR: self.borrowed}
        # A trend's prior is for the next period, and says nothing of the total over past ones.
        flags[Flag.PRIOR_CONFLICT] = flags[Flag.PRIOR_CONFLICT] & self.has_funnel
        return flags

    def predict(self, exposure: Floats, ahead: float) -> Prediction:
        moves = self.fitted.slope is not None and ahead != 1
        return (self._update_for(ahead) if moves else self.update).predict(exposure)

    @property
    def has_funnel(self) -> bool:
        return self.fitted.slope is None

    @cached_property
    def table(self) -> pd.DataFrame:
        """Its rows of Prior fit."""
        dispersion = (self.dispersion or 1.0) if self.noise.family.counts else np.nan
        return self.fitted.table().assign(method=self.method.call, dispersion=dispersion).reindex(columns=FIT_COLUMNS)
