"""Estimators that take a prior from the portfolio, one to a file."""

import re

from bayesbatch.core.wording import canonical
from bayesbatch.empirical_bayes.buhlmann_straub import BuhlmannStraub
from bayesbatch.empirical_bayes.estimator import Estimator
from bayesbatch.empirical_bayes.factors.estimator import RatingFactors
from bayesbatch.empirical_bayes.hachemeister import Trend
from bayesbatch.empirical_bayes.hierarchical import Hierarchical
from bayesbatch.formulas.parser import parse_call

_REGISTERED: tuple[type[Estimator], ...] = (RatingFactors, BuhlmannStraub, Hierarchical, Trend)
ESTIMATORS = {estimator.name: estimator for estimator in _REGISTERED}


def parse_estimator(text: str, where: str) -> Estimator | None:
    """The estimator that a prior's text names, or None if it names none."""
    name = canonical(re.split(r"[(+*]", text.replace("–", "-"), maxsplit=1)[0]).replace("ü", "u")
    return ESTIMATORS[name].from_call(parse_call(text, where)) if name in ESTIMATORS else None
