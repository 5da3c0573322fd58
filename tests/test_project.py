"""The package and its manual say what is true."""

import inspect
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

import bayesbatch
from bayesbatch.core.issues import Code

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "sample_data" / "README.md"]


def block(page, language):
    return (ROOT / "docs" / page).read_text("utf-8").partition(f"```{language}\n")[2].partition("```")[0]


def test_the_public_api_stays_as_documented():
    assert all(getattr(bayesbatch, name) for name in bayesbatch.__all__)
    assert list(inspect.signature(bayesbatch.run).parameters) == [
        "source",
        "output",
        "config",
        "report",
        "force",
        "settings",
    ]
    for name in ("run", "backtest", "explain", "verify", "template", "describe_families", "Result", "InputError"):
        assert name in bayesbatch.__all__


def test_the_reference_is_up_to_date():
    script = runpy.run_path(ROOT / "docs" / "reference.py")
    assert script["PAGE"].read_text("utf-8") == script["reference"]()


def test_every_issue_code_is_raised_somewhere():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("bayesbatch/**/*.py"))
    assert [code.name for code in Code if f"Code.{code.name}" not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M) if anchor and linked.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not linked.exists() or (anchor and anchor not in anchors):
            broken.append((target, anchor))
    assert broken == []


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(block("using.md", "python"), {})
    assert [path.name for path in tmp_path.iterdir()] == ["result.xlsx"]
    assert capsys.readouterr() == ("", "")


def test_the_toml_example_runs(tmp_path):
    (tmp_path / "job.toml").write_text(block("using.md", "toml"))
    table = pd.read_excel(ROOT / "sample_data" / "pure_premium.xlsx", "Data", engine="calamine")
    result = bayesbatch.run(table, config=tmp_path / "job.toml")
    assert [analysis.sheet for analysis in result.analyses] == ["frequency", "severity", "premium"]
