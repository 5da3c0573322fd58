"""From a Model and its Experience to the posterior: measures the dispersion, fits any priors, and updates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.experience import Experience, SufficientStatistics
from bayesbatch.core.labels import Labels
from bayesbatch.empirical_bayes.estimator import Estimator, Fit
from bayesbatch.empirical_bayes.factors.base_rates import base_probability
from bayesbatch.empirical_bayes.factors.regression import CannotRegress
from bayesbatch.empirical_bayes.peer_groups import CannotFit, fit_by_peer_group
from bayesbatch.empirical_bayes.portfolio import Portfolio
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import Groups
from bayesbatch.numerics.projection import widest_sd
from bayesbatch.numerics.transforms import IDENTITY
from bayesbatch.pipeline.inference.assignment import assign_priors
from bayesbatch.pipeline.inference.case_mix import CaseMix, adjust_for_case_mix
from bayesbatch.pipeline.inference.dispersion import Dispersion, measure_dispersion
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.posterior import Posterior, Update
from bayesbatch.pipeline.inference.prediction import Outlook
from bayesbatch.priors.fitted import FittedPrior


@dataclass(frozen=True, eq=False)
class PortfolioFit:
    """A prior that was fitted to every segment, and the `segments` that use it."""

    fit: Fit
    sums: SufficientStatistics
    """Every segment's, as the estimator was given them."""
    segments: Ints
    borrowed: Bools
    """For every segment: whether its peer group was too thin, so that it has the whole portfolio's prior."""


@dataclass(frozen=True, eq=False)
class AnalysisResult:
    """All that one analysis found, as plain data. Tables, charts and products are made from it."""

    model: Model
    experience: Experience
    dispersion: Dispersion
    posterior: Posterior
    fits: Mapping[Estimator, PortfolioFit]
    prior_source: Labels
    """Where each segment's prior came from."""
    case_mix: CaseMix


def infer(model: Model, experience: Experience, ahead: float = 1.0) -> AnalysisResult:
    """Update every segment's prior. A trend is read `ahead` periods after the latest."""
    experience = (case_mix := adjust_for_case_mix(model, experience)).experience
    settings, (groups, source) = model.settings, assign_priors(model, experience.description)
    dispersion, updates, fits = measure_dispersion(model, experience), [], dict[Estimator, PortfolioFit]()
    for segments, prior in groups:
        rows = slice(None) if len(groups) == 1 else segments
        if isinstance(prior, Estimator):
            fits[prior] = fitted = _fit(prior, model, experience, dispersion, segments, ahead)
            updates.append(_fitted_update(prior, fitted, dispersion, rows))
        else:
            # A typed prior is the user's own model, so only a dispersion that they gave divides its sums.
            sums = experience.sufficient(settings.half_life).divided(settings.dispersion or 1).take(rows)
            updates.append(Update(segments, prior, sums, settings.dispersion, Outlook(dispersion.factor or 1)))
    quantity = dispersion.family.transform_to(model.quantity)
    posterior = Posterior(dispersion.family, quantity, updates, base_probability(experience))
    return AnalysisResult(model, experience, dispersion, posterior, fits, source, case_mix)


def _fit(
    estimator: Estimator, model: Model, experience: Experience, dispersion: Dispersion, segments: Ints, ahead: float
) -> PortfolioFit:
    settings = model.settings
    if dispersion.levels and estimator.takes_period_levels:
        experience = dispersion.levels.taken_out
    sums = experience.sufficient(settings.half_life).divided(dispersion.factor or 1)
    everyone = slice(None), sums.statistic, sums.exposure, Groups.whole(len(sums))
    whole = Portfolio(dispersion.family, experience, *everyone, settings.half_life, ahead, settings.prior_uncertainty)
    whole = replace(whole, factors=model.rating_factors, confidence=settings.level)
    try:
        fit, borrowed = fit_by_peer_group(estimator, whole, experience.description[model.peer_columns(experience)])
    except CannotRegress as error:
        remedy = f"To fit one prior for all segments, {settings.remedy('factors', 'none')}."
        raise settings.refusal("factors", f"{error.reason} {remedy}", error.code) from None
    except CannotFit as error:
        given = "prior" in settings.origins or settings.prior_table
        opening = "The data cannot supply a prior" if given else "No prior is given, and the data cannot supply one"
        remedy = f"To give one, {settings.remedy('prior')}, as in conjugate(mean=..., weight=...)."
        raise settings.refusal("prior", f"{opening}: {error.reason}. {remedy}", error.code) from None
    return PortfolioFit(fit, sums, segments, borrowed)


def _fitted_update(estimator: Estimator, fitted: PortfolioFit, dispersion: Dispersion, rows: Ints | slice) -> Update:
    fit, outlook = fitted.fit, Outlook(dispersion.factor or 1)
    prior = FittedPrior(fit.prior.take(rows), fit.posterior.take(rows), fit.no_spread[rows], additive=fit.slope is None)
    if dispersion.levels and prior.additive:
        outlook = Outlook(outlook.dispersion, *dispersion.levels.forecast(follow=estimator.takes_period_levels))
    interval = (wide := _interval(fit, dispersion)) and wide.take(rows)
    return Update(fitted.segments, prior, fitted.sums.take(rows), dispersion.factor, outlook, interval)


def _interval(fit: Fit, dispersion: Dispersion) -> Distribution | None:
    """The fit's interval, allowing as well for a noise that had to be measured."""
    if not (interval := fit.interval):
        return None
    if dispersion.inflation != 1:
        mean, sd = interval.moments()
        wider = np.clip(widest_sd(type(interval), mean), sd, sd * dispersion.inflation**0.5)
        interval = IDENTITY.matching(type(interval), mean, wider)
    if dispersion.family.conjugate and not dispersion.family.conjugate.statistic_rises:
        # The mean is then a reciprocal, whose upper limit is 40 times its centre at a shape of 1, and 1e15 at 0.1.
        (shape, other), (plain, _) = interval.parameters.values(), fit.posterior.parameters.values()
        factor = np.maximum(np.minimum(plain, 1) / shape, 1)
        interval = type(interval)(*(each * factor for each in (shape, other)))
    return interval
