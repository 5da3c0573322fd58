"""The Check sheet, recalculated by LibreOffice. Results, which SciPy computed, is what it must agree with."""

from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.families import FAMILIES
from tests.writers.results import AWKWARD_KEYS, POISSON, TYPED, claims, result_of, rows_of, words_of

ANSWERS = {"estimate", "lower", "upper"}
CLOSED_FORM = [name for name, family in FAMILIES.items() if name not in ("custom", "kernel")]


def example(name, **settings):
    """A family's own example, over eight segments and three years."""
    example, random = FAMILIES[name].example, np.random.default_rng(3)
    exposure = random.integers(*example.exposure, (8, 3), endpoint=True).astype(float)
    values = example.values(random, np.broadcast_to(example.parameters(random, (8, 1)), (8, 3)), exposure)
    rows = {"segment": np.repeat([f"S{each}" for each in range(8)], 3), "period": [2023, 2024, 2025] * 8}
    data = pd.DataFrame(rows | {"n": exposure.ravel(), "y": values.ravel(), "risk": random.uniform(0.05, 0.2, 24)})
    model = {"family": example.family, "prior": example.prior, "convention": "total", "value": "y", "exposure": "n"}
    return bayesbatch.run(data, **model | settings)


def blocks(path):
    """Each analysis's recomputed rows, as {figure: (recomputed, stored, agrees)}."""
    found, names = {}, {sheet.title for sheet in openpyxl.load_workbook(path, read_only=True)}
    for name, how, *figures in rows_of(path, "Check"):
        if name in names and not how:
            block = found[name] = {}
        elif figures[-1] not in ("", "Agrees"):
            block[name] = tuple(figures)
    return found


def choosing(path, edit, resave):
    """The workbook after an edit. openpyxl drops the stored values, so LibreOffice must work out every formula."""
    edit(book := openpyxl.load_workbook(path))
    book.save(edited := path.with_stem("edited"))
    return resave(edited, "xlsx")


def pick(book, *keys):
    cells = [cell for cell in book["Check"]["B"] if cell.number_format == "@"]
    for position, cell in enumerate(cells):
        cell.value = keys[position % len(keys)]
        cell.data_type = "s"


@pytest.fixture(scope="module")
def every_model(tmp_path_factory):
    results = {
        f"{name} {quantity}"[:31]: example(name, quantity=quantity)
        for name in CLOSED_FORM
        for quantity in FAMILIES[name].labels
    }
    results |= {f"fitted {name}": example(name, prior="fit") for name in ("poisson", "binomial", "gamma", "normal")}
    results |= {
        "Bob's measured shape": example("gamma", family="gamma", prior="fit"),
        "Bühlmann-Straub": example("poisson", prior="buhlmann_straub"),
        "decayed": example("poisson", half_life=1, dispersion=2, level=0.8, per=100, prior="fit"),
        "contradicted": example("gamma", family="gamma(shape=400)"),
        "ratio of counts": example("poisson", prior="fit", base_rate="risk"),
        "ratio of shares": example("binomial", prior="fit", base_rate="risk"),
        "ratio of amounts": example("gamma", base_rate="risk"),
        "flat": example("normal", prior="jeffreys"),
    }
    analyses = [
        replace(each := result.analyses[0], settings=replace(each.settings, analysis=name))
        for name, result in results.items()
    ]
    replace(results["flat"], analyses=analyses).write(path := tmp_path_factory.mktemp("check") / "all.xlsx")
    return path, {name: result.results.set_index("segment") for name, result in results.items()}


def test_every_closed_form_is_stored_as_agreeing(every_model):
    path, tables = every_model
    found = blocks(path)
    assert list(found) == list(tables)
    for name, block in found.items():
        assert {block[figure][2] for figure in ANSWERS} == {"yes"}, name
        assert "NO" not in {agrees for _, _, agrees in block.values()}, name


def test_the_stored_values_are_those_of_the_formulas(every_model, resave):
    stored, live = rows_of(every_model[0], "Check"), rows_of(choosing(every_model[0], bool, resave), "Check")
    for before, after in zip(stored, live, strict=True):
        assert after == [cell if isinstance(cell, str) else pytest.approx(cell, rel=1e-8) for cell in before]


def test_another_segment_is_worked_out_afresh(every_model, resave):
    path, tables = every_model
    for name, block in blocks(choosing(path, lambda book: pick(book, "S5"), resave)).items():
        row = tables[name].loc["S5"]
        assert set(block) >= ANSWERS | ({"credibility"} if pd.notna(row["credibility"]) else set()), name
        for figure, (recomputed, _, agrees) in block.items():
            wanted = (pytest.approx(row[figure], rel=1e-8), "yes") if pd.notna(row[figure]) else ("n/a", "n/a")
            assert (recomputed, agrees) == wanted, (name, figure)


def test_an_altered_sum_is_caught_under_awkward_keys(tmp_path, resave):
    keys = ["=1+1", "a*", "ab", "007", "7"]
    data = claims(keys * 2).assign(side=np.repeat(["=A1", "x"], 5))
    result = bayesbatch.run(data, path := tmp_path / "out.xlsx", segment=["side", "segment"], **TYPED)

    def tamper(book):
        pick(book, "x", "a*")
        book["Results"].cell(8, list(result.results).index("sum_statistic") + 1).value += 1

    block = blocks(choosing(path, tamper, resave))["Results"]
    assert block["estimate"][1] == pytest.approx(result.results["estimate"][6])
    assert [name for name in block if block[name][2] == "yes"] == ["posterior_gamma_rate", "credibility"]
    assert {block[name][2] for name in ANSWERS} == {"NO"}


def test_a_segment_with_no_closed_form_is_marked_among_those_with_one(tmp_path, resave):
    priors = pd.DataFrame({"segment": ["S0", "S1"], "shape": 8, "rate": 100, "upper": [0.1, None]})
    bayesbatch.run(claims(2), path := tmp_path / "out.xlsx", prior_table=priors, **POISSON)
    for key, wanted in ("S0", "n/a"), ("S1", "yes"):
        block = blocks(choosing(path, lambda book, key=key: pick(book, key), resave))["Results"]
        assert {block[name][2] for name in ANSWERS} == {wanted}


@pytest.mark.parametrize(
    ("prior", "reason"), [("lognormal(mu=-2.5, sigma=0.4)", "integrated numerically"), ("trend", "A trend is a line")]
)
def test_it_says_when_it_cannot(tmp_path, prior, reason):
    family = {"family": "normal"} if prior == "trend" else {}
    example("poisson", prior=prior, **family).write(path := tmp_path / "out.xlsx")
    assert reason in words_of(path, "Check")
    assert "Recomputed" not in words_of(path, "Check")


def test_no_key_reaches_a_formula(tmp_path):
    for number, key in enumerate(AWKWARD_KEYS[:2]):
        result_of([key]).write(path := tmp_path / f"{number}.xlsx")
        cells = [cell for row in openpyxl.load_workbook(path)["Check"] for cell in row]
        formulas = [getattr(cell.value, "text", cell.value) for cell in cells if cell.data_type == "f"]
        assert len(formulas) > 10
        assert key in words_of(path, "Check")
        assert not [text for text in formulas if key.lstrip("=") in text]
