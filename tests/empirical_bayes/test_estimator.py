"""Reading an estimator's name and options, and refusing those that have no meaning."""

import pytest

from bayesbatch.core.issues import InputError
from bayesbatch.core.settings import Settings
from bayesbatch.families import parse_family
from bayesbatch.priors.methods import Method, parse_method


def parse(text, family="normal", **chosen):
    settings = Settings(prior=text, segment=("Region", "Sales office"), **chosen)
    return parse_method(text, parse_family(family, "family"), settings, "prior")


@pytest.mark.parametrize(
    ("text", "method"),
    [
        (" FIT ", Method("fit")),
        ("Bühlmann–Straub", Method("buhlmann_straub", "unbiased", "credibility")),
        ("buhlmann straub (complement = Exposure)", Method("buhlmann_straub", "unbiased", "exposure")),
        ("hierarchical(estimator=ohlsson)", Method("hierarchical", "ohlsson")),
        ("trend()", Method("trend")),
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
        ("hierarchical(estimator=unbiased)", "normal", {}, "buhlmann_gisler, ohlsson or iterative"),
        ("fit(estimator=iterative)", "normal", {}, "no arguments"),
        ("hierarchical", "normal", {"prior_by": ("region",)}, "takes no prior_by"),
        ("fit", "normal", {"prior_by": ("regoin",)}, "Did you mean Region"),
        ("fit", "normal", {"prior_by": ("region", "sales_office")}, "each peer group would be one segment"),
    ],
)
def test_refuses_with_the_choices_that_make_sense(text, family, chosen, words):
    with pytest.raises(InputError, match=words):
        parse(text, family, **chosen)
