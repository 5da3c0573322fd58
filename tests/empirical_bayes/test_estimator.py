"""Reading an estimator's name and options, and refusing those that have no meaning."""

import pandas as pd
import pytest

import bayesbatch
from bayesbatch.core.issues import InputError
from bayesbatch.empirical_bayes import parse_estimator
from bayesbatch.empirical_bayes.buhlmann_straub import BuhlmannStraub
from bayesbatch.empirical_bayes.factors.estimator import RatingFactors
from bayesbatch.empirical_bayes.hachemeister import Trend
from bayesbatch.empirical_bayes.hierarchical import Hierarchical
from tests.portfolios import model_of


def parse(text):
    return parse_estimator(text, "prior")


@pytest.mark.parametrize(
    ("text", "method"),
    [
        (" FIT ", RatingFactors()),
        ("Bühlmann–Straub", BuhlmannStraub("unbiased", "credibility")),
        ("buhlmann straub (complement = Exposure)", BuhlmannStraub("unbiased", "exposure")),
        ("hierarchical(estimator=ohlsson)", Hierarchical("ohlsson")),
        ("trend()", Trend()),
    ],
)
def test_reads_an_estimator_and_spells_it_back(text, method):
    assert parse(text) == method
    assert parse(method.call) == method


@pytest.mark.parametrize("text", ["gamma(shape=2, rate=3)", "0.5*jeffreys + 0.5*normal(mean=0, sd=1)", "fitted", ""])
def test_leaves_other_priors_alone(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    ("text", "family", "chosen", "words"),
    [
        ("fit", "uniform", {}, "No prior is given.*set prior"),
        ("fit", "kernel", {"origins": {"prior": "--prior"}, "medium": "flag"}, "A prior cannot.*pass --prior"),
        ("trend", "poisson", {}, "Use fit, buhlmann_straub, hierarchical or a typed prior"),
        ("buhlmann_straub", "pareto(minimum=1)", {}, "Use fit or a typed prior"),
        ("hierarchical", "lognormal(sigma=1)", {}, "Use fit or a typed prior"),
        ("hierarchical(estimator=unbiased)", "normal", {}, "ohlsson, buhlmann_gisler or iterative"),
        ("fit(estimator=iterative)", "normal", {}, "no argument estimator"),
        ("hierarchical", "normal", {"prior_by": ("region",)}, "takes no prior_by"),
        ("fit", "normal", {"prior_by": ("region", "sales_office")}, "each peer group would be one segment"),
    ],
)
def test_refuses_with_the_choices_that_make_sense(text, family, chosen, words):
    with pytest.raises(InputError, match=words):
        model_of(family, text, segment=("Region", "Sales office"), **chosen)


def test_a_misspelt_peer_column_is_named():
    data = pd.DataFrame({"Region": ["N"], "segment": ["A"], "exposure": [1], "count": [1]})
    with pytest.raises(InputError, match=r"Did you mean .?Region"):
        bayesbatch.run(data, family="poisson", convention="total", prior_by="regoin")
