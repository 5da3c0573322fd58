"""Runs the worked examples of docs/method.md, and the priors that docs/models.md suggests."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.core.issues import InputError
from bayesbatch.families import FAMILIES
from bayesbatch.formulas.expression import FUNCTIONS
from bayesbatch.formulas.parser import DEEPEST_FORMULA, LONGEST_FORMULA
from bayesbatch.priors.forms import FORMS
from tests.updates import result

DOCS = Path(__file__).parents[2] / "docs"
MODELS, METHOD = ((DOCS / name).read_text("utf-8") for name in ("models.md", "method.md"))


def rows_under(page, heading):
    """The cells of every table whose header starts so."""
    tables = re.findall(rf"^\| {heading} .*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    assert tables
    return [[cell.strip() for cell in line.split("|")[1:-1]] for table in tables for line in table.splitlines()]


@pytest.mark.parametrize(
    ("family", "convention", "prior", "rows", "claims"), rows_under(METHOD + MODELS, r"Family \| Convention")
)
def test_worked_examples(family, convention, prior, rows, claims):
    data = pd.DataFrame(re.findall(r"\((\S+), (\S+)\)", rows), columns=["exposure", "value"]).astype(float)
    typed = {"family": family, "convention": convention, "prior": prior}
    settings = {name: text.strip("`") for name, text in typed.items() if text}
    found = bayesbatch.run(data, segment="none", exposure="exposure", **settings).results.iloc[0]
    for claim in claims.split(", "):
        column, expected = claim.replace("`", "").split(" = ")
        shown = "blank" if pd.isna(value := found[column]) else value if isinstance(value, str) else f"{value:.5g}"
        assert shown == expected


@pytest.mark.parametrize("prior", [row[1].strip("`") for row in rows_under(MODELS, "What you know")])
def test_suggested_priors_give_way_to_plenty_of_data(prior):
    assert result("poisson", prior, 70_000, 1e6).estimate == pytest.approx(0.07, 1e-3)


@pytest.mark.parametrize(("prior", "meaning"), rows_under(MODELS, "Prior for the `gamma` family"))
def test_each_severity_prior_describes_what_the_page_says(prior, meaning):
    prior = prior.strip("`")
    if "refused" in meaning:
        with pytest.raises(InputError, match="on=mean or on=rate"):
            result("gamma(shape=2)", prior, 0, 0)
        return
    means = [result(f"gamma(shape={shape})", prior, 0, 0).estimate for shape in (2, 6)]
    assert means == pytest.approx([4000, 4000 if meaning == "the mean claim" else 12_000], rel=0.01)


def test_the_example_prior_table_runs(tmp_path):
    header = re.search(r"^\| (segment \| distribution .*) \|$", MODELS, re.MULTILINE)[1].split(" | ")
    rows = rows_under(MODELS.replace("\\*", "*"), r"segment \| distribution")
    pd.DataFrame(rows, columns=header).to_csv(tmp_path / "priors.csv", index=False)
    data = pd.DataFrame(
        {"segment": ["North", "South", "East", "West", "Isles"], "exposure": 200, "count": [4, 9, 30, 2, 15]}
    )
    found = bayesbatch.run(data, family="poisson", convention="total", prior_table=tmp_path / "priors.csv").results
    np.testing.assert_allclose(found.estimate[:2], [24 / 600, 24 / 450])
    assert found.estimate.notna().all()


def test_the_page_names_everything_that_can_be_typed():
    for name in (*FAMILIES, *FORMS, *FUNCTIONS):
        assert re.search(rf"`{name}[`(]", MODELS), name
    for key in {key for forms in FORMS.values() for form in forms for key in form}:
        assert re.search(rf"`{key}`|[( ]{key}=", MODELS), key
    assert f"{LONGEST_FORMULA:,} characters and {DEEPEST_FORMULA} levels" in MODELS
