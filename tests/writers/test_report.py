import base64
import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from bayesbatch.core.issues import Code, warning
from bayesbatch.writers.output import write_findings
from tests.writers.findings import (
    AWKWARD_KEYS,
    RATE,
    SHAPE,
    GammaCurves,
    analysis_of,
    backtest_findings,
    findings_of,
    numbered,
    poisson_table,
)

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
SCRIPT = AWKWARD_KEYS[1]


class NoCurves:
    def prior_density(self, segment, points):
        return np.full(len(points), np.nan)

    posterior_density = prior_density

    def expected_range(self, segment, exposure, level):
        return (self.prior_density(segment, exposure),) * 2


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    table = poisson_table([*AWKWARD_KEYS[:2], *AWKWARD_KEYS[7:]])
    problems = [warning(Code.FOOTNOTE, "<b>Data</b>!A1", SCRIPT)]
    findings = findings_of(analysis_of(table, curves=GammaCurves(table)), problems=problems, source="</title><i>.csv")
    write_findings(findings, target := tmp_path_factory.mktemp("report") / "report.html")
    return target


def page_of(findings, folder):
    write_findings(findings, folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def pictures_in(page):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]*)" alt="([^"]*)">', page)
    return {title: ElementTree.fromstring(base64.b64decode(image)) for image, title in found}


def test_the_page_has_every_figure_and_needs_no_other_file(awkward):
    page = awkward.read_text("utf-8")
    assert list(pictures_in(page)) == [
        "Estimates and their intervals",
        "From observed to estimate",
        "Funnel plot",
        "Before and after the data",
        "The prior against the data",
    ]
    assert not re.search(r'<script|<link|href=|src="(?!data:)|url\(', page)


def test_keys_are_drawn_as_the_text_that_they_are(awkward):
    drawing = pictures_in(awkward.read_text("utf-8"))["Estimates and their intervals"]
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
    assert "5 images, 0 scripts, title Estimates for </title><i>.csv:" in shown
    for text in ("=1+1\t", f"{SCRIPT}\t", f"<b>Data</b>!A1: {SCRIPT}"):
        assert text in shown


def test_the_funnel_allows_for_the_spread_between_segments(tmp_path):
    table = numbered(400)
    page = page_of(findings_of(analysis_of(table, curves=GammaCurves(table))), tmp_path)
    outside = int(re.search(r"Outside them: (\d+) of 400 segments", page)[1])
    mean = SHAPE / RATE
    by_chance_alone = (abs(table["observed"] - mean) > 1.96 * np.sqrt(mean / table["exposure"])).sum()
    assert 5 <= outside <= 30
    assert by_chance_alone > 100


def test_segments_with_priors_of_their_own_are_each_judged_by_theirs(tmp_path):
    class OwnCurves(NoCurves):
        def expected_range(self, segment, exposure, level):
            centre = table["observed"][segment] + (1 if segment < 3 else 0)
            return np.full(len(exposure), centre - 0.01), np.full(len(exposure), centre + 0.01)

    table = numbered(20).assign(prior_tau=np.arange(20.0))
    assert "Outside them: 3 of 20" in page_of(findings_of(analysis_of(table, curves=OwnCurves())), tmp_path)


def test_figures_that_a_model_cannot_supply_are_left_out(tmp_path, capfd):
    page = page_of(findings_of(analysis_of(numbered(1_000), curves=NoCurves())), tmp_path)
    assert list(pictures_in(page)) == ["Estimates and their intervals", "From observed to estimate"]
    assert "Shown: 40 of 1,000 segments" in page
    assert capfd.readouterr().err == ""


def test_a_backtest_has_a_report(tmp_path):
    page = page_of(backtest_findings(), tmp_path)
    assert "The posterior predicted best." in page
    assert "<td>0.0003300</td><td>124.0</td><td>1.012</td><td>96.0%</td>" in page
    assert "posterior, half-life 4" in pictures_in(page)["Errors on periods held out"].itertext()
