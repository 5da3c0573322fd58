import base64
import html
import itertools
import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbatch
from bayesbatch.core.issues import Code, warning
from bayesbatch.writers.report import funnel_figure, period_figure
from tests.writers.results import AWKWARD_KEYS, POISSON, RATE, SHAPE, TYPED, claims, result_of, tariff, yearly

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
SCRIPT = AWKWARD_KEYS[1]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    problems = [warning(Code.FOOTNOTE, "<b>Data</b>!A1", SCRIPT)]
    result = replace(result_of([*AWKWARD_KEYS[:2], *AWKWARD_KEYS[7:]]), problems=problems, source="</title><i>.csv")
    result.write(target := tmp_path_factory.mktemp("report") / "report.html")
    return target


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """Write a result's report, and return the axes of the figure that a module drew."""

    def draw(module, result):
        figures, picture = [], module.picture
        monkeypatch.setattr(module, "picture", lambda figure, *text: figures.append(figure) or picture(figure, *text))
        page_of(result, tmp_path)
        return figures[0].axes[0]

    return draw


def page_of(result, folder):
    result.write(folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def pictures_in(page):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]*)" alt="([^"]*)">', page)
    return {title: ElementTree.fromstring(base64.b64decode(image)) for image, title in found}


def line(axes, label):
    return next(each.get_xydata() for each in axes.lines if each.get_label() == label)


def test_the_page_has_its_parts_in_order_and_needs_no_other_file(awkward):
    page = awkward.read_text("utf-8")
    assert re.findall("<h[23]>(.*?)</h", page) == [
        "Findings",
        "Warnings",
        "Estimates and their 95% intervals",
        "From observed to estimate",
        "Funnel plot",
        "Before and after the data",
        "Method",
    ]
    assert not re.search(r'<script|<link|href=|src="(?!data:)|url\(', page)


def test_keys_are_drawn_as_the_text_that_they_are(awkward):
    drawing = pictures_in(awkward.read_text("utf-8"))["Estimates and their 95% intervals"]
    assert {"=1+1", SCRIPT, "$\\frac{1$ and $x^2$", "Zürich 東京 😀"} <= set(drawing.itertext())
    assert drawing.find(".//{*}script") is None


@pytest.mark.skipif(not BROWSER, reason="no Chromium or Chrome on PATH")
def test_a_browser_shows_keys_as_text_and_loads_every_image(awkward, tmp_path):
    # The page allows no script, so one beside it, in a frame's parent, does the looking.
    (probe := tmp_path / "probe.html").write_text(
        f'<meta charset="utf-8"><iframe src="{awkward.as_uri()}" onload="const page = this.contentDocument;'
        " const loaded = [...page.images].filter(image => image.naturalWidth).length;"
        " document.body.textContent = `${loaded} images, ${page.scripts.length} scripts,"
        ' title ${page.title}: ${page.body.innerText}`"></iframe>',
        "utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", probe.as_uri()]
    shown = html.unescape(subprocess.run(command, capture_output=True, encoding="utf-8", timeout=90).stdout)
    assert "4 images, 0 scripts, title Estimates for </title><i>.csv:" in shown
    for text in ("=1+1\t", f"{SCRIPT}\t", f"<b>Data</b>!A1: {SCRIPT}"):
        assert text in shown


def test_the_funnel_is_the_prior_predictive_range(drawn):
    data = claims(200)
    axes = drawn(funnel_figure, bayesbatch.run(data, **TYPED))
    low, high = stats.nbinom.interval(0.95, SHAPE, RATE / (RATE + data["exposure"]))
    outside = data[(data["claims"] < low) | (data["claims"] > high)]
    assert len(outside) > 3
    assert sorted(line(axes, "Outside")[:, 0]) == sorted(outside["exposure"])
    edge = axes.collections[0].get_paths()[0].vertices
    for exposure, *ends in zip(data["exposure"], low, high, strict=True):
        heights = edge[np.isclose(edge[:, 0], exposure, rtol=1e-12), 1] * exposure
        assert [heights.min(), heights.max()] == pytest.approx(ends)


def test_a_wild_value_neither_flattens_nor_clips_the_funnel_and_labels_stay_apart(drawn):
    data = claims(40)
    data.loc[:6, ["exposure", "claims"]] = [(2, 900), (1, 0), *((500 + step, 125) for step in range(5))]
    axes = drawn(funnel_figure, bayesbatch.run(data, **TYPED))
    (bottom, top), edge = axes.get_ylim(), axes.collections[0].get_paths()[0].vertices[:, 1]
    assert bottom <= edge.min() and max(edge.max(), 450) <= top
    usual = (axes.transScale + axes.transLimits).transform([(500, 0.03), (500, 0.15)])[:, 1]
    assert np.ptp(usual) > 0.08, "on a plain axis it would be 0.0003"
    heights = [each.get_position()[1] for each in axes.texts]
    assert len(heights) >= 6
    assert min(abs(first - second) for first, second in itertools.combinations(heights, 2)) > 0.05
    assert 0 <= min(heights) < max(heights) <= 1


def test_segments_with_priors_of_their_own_are_drawn_relative_to_them(drawn):
    data, rates = claims(20), np.linspace(80, 120, 20)
    priors = pd.DataFrame({"segment": data["segment"], "shape": SHAPE, "rate": rates})
    axes = drawn(funnel_figure, bayesbatch.run(data, prior_table=priors, **POISSON))
    expected = data["exposure"] * SHAPE / rates
    points = np.vstack([line(axes, "Inside"), line(axes, "Outside")])
    np.testing.assert_allclose(
        sorted(map(tuple, points)), sorted(zip(expected, data["claims"] / expected, strict=True))
    )
    limits = np.array(stats.nbinom.interval(0.95, SHAPE, rates / (rates + data["exposure"]))) / expected.to_numpy()
    bars = np.array(axes.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(bars, limits.T[np.argsort(data["exposure"])])


def test_the_last_figure_is_actual_against_expected_by_period(drawn):
    data = yearly(12, inflation=1.2)
    axes = drawn(period_figure, bayesbatch.run(data, **TYPED))
    sums = data.groupby("segment")[["claims", "exposure"]].transform("sum")
    data["expected"] = data["exposure"] * (SHAPE + sums["claims"]) / (RATE + sums["exposure"])
    years = data.groupby("year")[["claims", "expected", "exposure"]].sum()
    np.testing.assert_allclose(line(axes, "Actual")[:, 1], years["claims"] / years["exposure"])
    np.testing.assert_allclose(line(axes, "Expected")[:, 1], years["expected"] / years["exposure"])
    assert [each.get_text() for each in axes.texts] == [f"{each:.0%}" for each in years["claims"] / years["expected"]]


def test_shares_against_expected_are_drawn_as_ratios(drawn):
    data = yearly(12).assign(exposure=lambda rows: rows["exposure"].round(), risk=np.repeat([0.05, 0.1], 24))
    axes = drawn(
        period_figure, bayesbatch.run(data, family="binomial", convention="total", value="claims", base_rate="risk")
    )
    years = data.assign(expected=data["exposure"] * data["risk"]).groupby("year")[["claims", "expected"]].sum()
    np.testing.assert_allclose(line(axes, "Actual")[:, 1], years["claims"] / years["expected"])
    np.testing.assert_allclose(line(axes, "Expected")[:, 1], years["claims"] / years["expected"], rtol=0.1)


def test_each_factor_has_a_figure(tmp_path):
    pictures = pictures_in(page_of(bayesbatch.run(tariff(), segment=["zone", "age"], **POISSON), tmp_path))
    assert list(pictures)[1:3] == ["Relativities by age", "Relativities by zone"]
    assert {"17-24", "65+"} <= set(pictures["Relativities by age"].itertext())


def test_figures_that_a_model_cannot_supply_are_left_out(tmp_path, capfd):
    page = page_of(result_of(1_000, prior="jeffreys"), tmp_path)
    assert "Funnel plot" not in pictures_in(page)
    assert "30 of 1,000 segments" in page
    assert capfd.readouterr().err == ""


def test_a_backtest_has_a_report(tmp_path):
    result = bayesbatch.backtest(yearly(20), **POISSON)
    page = page_of(result, tmp_path)
    assert result.backtest.verdict[0] in html.unescape(page)
    assert "pooled" in pictures_in(page)["Errors on periods held out"].itertext()
