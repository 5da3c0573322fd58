"""Turns each segment's sums into actual against expected, under `standardise_by` and `base_rate`.

The case mix's main effects are fitted jointly with an effect for each segment, so that a kind of case is not blamed
for the segments in which it is common. What those main effects alone predict is `expected`.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.experience import PERIOD, SEGMENT, SINGLE_ROW_SUMS, STRATUM, Experience
from bayesbatch.core.issues import Code, InputError
from bayesbatch.core.terms import parse_terms
from bayesbatch.empirical_bayes.factors.base_rates import EXPECTED, against_base_rate, restated
from bayesbatch.empirical_bayes.factors.design import Block
from bayesbatch.empirical_bayes.factors.estimator import RatingFactors
from bayesbatch.empirical_bayes.factors.likelihoods import NormalEffects
from bayesbatch.empirical_bayes.factors.links import IdentityLink, Link, link_of
from bayesbatch.empirical_bayes.factors.regression import CannotRegress, CodedTerm, Regression, coded_terms
from bayesbatch.families import Family
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.pipeline.inference.dispersion import measure_dispersion
from bayesbatch.pipeline.inference.model import Model

_SHIFT_STEPS = 30


@dataclass(frozen=True, eq=False)
class CaseMix:
    """The experience by segment and period, against what is expected; and any rows of Relativities and Prior fit."""

    experience: Experience
    relativities: pd.DataFrame = field(default_factory=pd.DataFrame)
    variances: pd.DataFrame = field(default_factory=pd.DataFrame)
    inexact: bool = False


def adjust_for_case_mix(model: Model, experience: Experience, reference: Bools | None = None) -> CaseMix:
    """Every cell against its expected total, from relativities fitted to the `reference` cells or to all."""
    if not experience.strata:
        return CaseMix(restated(experience))
    try:
        return _standardise(model, experience, np.ones(len(experience.cells), bool) if reference is None else reference)
    except CannotRegress as error:
        raise model.settings.refusal("standardise_by", error.reason, error.code) from None


def _standardise(model: Model, experience: Experience, reference: Bools) -> CaseMix:
    family, settings = model.family, model.settings
    total, weight = (experience[name] @ reference for name in ("statistic", "weight"))
    if not weight or (family.link != "identity" and not 0 < total / weight < family.mean_range[1]):
        raise CannotRegress(Code.TOO_THIN_TO_FIT, "The data has the same outcome throughout, so it has no case mix.")
    strata = experience.cells[experience.strata].rename(columns=lambda name: name.removeprefix(f"{STRATUM} "))
    exposure = experience["exposure"] * reference
    terms = coded_terms(parse_terms(settings.standardise_by, strata.columns), strata, exposure)

    # How far relativities are shrunk depends on the noise, which can only be measured after the case mix.
    unit = family.with_variance(1.0) if family.estimates_variance else family
    fitted = _joint_fit(model, unit, settings.dispersion or 1, experience, terms, reference)
    adjusted = _against_expected(family, experience, fitted, reference)
    if not (family.estimates_variance and family.link == "identity"):
        try:
            noise = measure_dispersion(model, _by_period(adjusted.where(reference)))
        except InputError:  # The update will say why, with all the data.
            pass
        else:
            if (noise.family, noise.factor) != (unit, settings.dispersion):
                fitted = _joint_fit(model, noise.family, noise.factor or 1, experience, terms, reference)
                adjusted = _against_expected(family, experience, fitted, reference)
    relativities = fitted.relativities(family, exposure, experience["actual"] * reference, settings.level)
    return CaseMix(_by_period(adjusted), relativities, fitted.variances(), not fitted.solution.exact)


def _joint_fit(
    model: Model, family: Family, dispersion: float, cells: Experience, terms: list[CodedTerm], reference: Bools
) -> Regression:
    """The terms, beside a block for the segments and one for the periods, unless a term already tells those apart."""
    statistic, weight = (cells[name] * reference / dispersion for name in ("statistic", "weight"))
    link: Link
    if model.family.estimates_variance and family.link == "identity":
        link = IdentityLink(statistic, weight, known=False)
        likelihood = link.of_rows(cells["exposed"] @ reference, cells["squares"] @ reference / dispersion)
    else:
        base_rate = quotient(cells[EXPECTED], cells["weight"]) if EXPECTED in cells.cells else None
        link = link_of(family, statistic, weight, base_rate)
        likelihood = link.conditional()
    segments = Block(cells[SEGMENT], len(cells))
    unreported = [(segments, link.segment_effects(segments))]
    if cells.periods and (count := len(cells.periods.labels)) > 1:
        periods = Groups(cells[PERIOD], count)
        if all(periods.split(cells.cells[name]).count > count for name in cells.strata):
            unreported.append((Block(cells[PERIOD], count), NormalEffects(count)))
    is_reml = RatingFactors(spreads="reml") in model.estimators
    return Regression.fit(link, likelihood, terms, unreported, penalised=not is_reml)


def _against_expected(family: Family, cells: Experience, fitted: Regression, reference: Bools) -> Experience:
    """The cells with the fitted rates as base rates, at the level where the reference cells' expected is actual."""
    effect, weight, actual = fitted.link.scale * fitted.predictor(), cells["weight"], cells["actual"] @ reference
    before = cells[EXPECTED] if EXPECTED in cells.cells else weight * (family.link != "identity")
    if family.link == "logit":
        rate = _probabilities(effect, weight * reference, actual)
    elif family.link == "log":
        rate = np.exp(effect) * actual / (before * np.exp(effect) @ reference)
    else:
        rate = effect + (actual - (before + weight * effect) @ reference) / (weight @ reference)
    sums = against_base_rate(family, cells["statistic"], weight, rate)
    if not family.counts:
        sums[EXPECTED] = before * rate if family.link == "log" else before + weight * rate
        sums |= {
            name: against_base_rate(family, cells[name], np.ones(1), rate)["statistic"] for name in SINGLE_ROW_SUMS
        }
        sums["squares"] = cells["squares"] / (rate**2 if family.link == "log" else 1)
    return cells.with_cells(**sums)


def _probabilities(log_odds: Floats, trials: Floats, successes: float) -> Floats:
    """The probabilities at these log odds, all shifted alike so that the trials expect so many successes."""
    goal = special.logit(successes / trials.sum())
    for _ in range(_SHIFT_STEPS):
        chance: Floats = special.expit(log_odds)
        mean = np.average(chance, weights=trials)
        if abs(miss := goal - special.logit(mean)) < 1e-12:
            break
        log_odds = log_odds + np.clip(
            miss * mean * (1 - mean) / np.average(chance * (1 - chance), weights=trials), -1, 1
        )
    return chance


def _by_period(cells: Experience) -> Experience:
    return restated(cells.merged(SEGMENT, *(PERIOD,) * bool(cells.periods)))
