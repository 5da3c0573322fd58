"""The README's commands work as written. Those that install are run by `.ci/run`, in a fresh copy."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayesbatch_cli.main import commands

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data", ignore=shutil.ignore_patterns("*.results.*"))
    monkeypatch.chdir(tmp_path)


def test_each_command_succeeds_with_no_warning():
    lines = "".join(blocks("sh")).splitlines()
    assert "activate" in lines[0], "the first line puts bayesbatch on PATH"
    for program, *words in (shlex.split(line) for line in lines if "pip install" not in line):
        done = CliRunner().invoke(commands, words)
        assert (program, done.exit_code, done.stderr) == ("bayesbatch", 0, ""), words
    assert Path(re.search(r"Open `(.*?)`", README)[1]).exists()


def test_the_python_example_prints_a_table(capsys):
    (example,) = blocks("python")
    exec(example, {})
    assert "lower" in capsys.readouterr().out


def test_every_page_of_the_manual_is_listed():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in README] == []
