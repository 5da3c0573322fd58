import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import bayesbatch
from bayesbatch_cli.main import commands
from tests.writers.workbooks import content_of

SAMPLES = Path(__file__).parents[1] / "sample_data"
COMMANDS = re.findall(r"`bayesbatch (run [^`]*)`", (SAMPLES / "README.md").read_text("utf-8"))


def test_the_readme_has_a_command_for_every_sample():
    inputs = {path.name for path in SAMPLES.iterdir() if path.suffix in (".xlsx", ".csv", ".toml")}
    lookups = {tomllib.loads(path.read_text("utf-8")).get("lookup") for path in SAMPLES.glob("*.toml")}
    assert {name for name in inputs if ".results." not in name} <= {*" ".join(COMMANDS).split(), *lookups}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_sample_runs_strictly(command, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, folder := tmp_path / "samples", ignore=shutil.ignore_patterns("*.results.*"))
    monkeypatch.chdir(folder)
    done = CliRunner().invoke(commands, [*shlex.split(command), "--strict"])
    assert done.exit_code == 0
    assert not done.stderr or "hachemeister" in command
    (result,) = folder.glob("*.results.xlsx")
    assert pd.read_excel(result, 1, engine="openpyxl")["estimate"].gt(0).all()


@pytest.mark.parametrize("convention", ["total", "per_unit"])
def test_both_conventions_give_the_answer_worked_by_hand(convention):
    results = bayesbatch.run(SAMPLES / f"convention_{convention}.xlsx").results
    assert list(results["estimate"]) == pytest.approx([26 / 500, 11 / 150])
    assert set(results["convention"]) == {convention}


def test_the_stored_samples_are_what_the_script_makes(tmp_path):
    runpy.run_path(str(SAMPLES / "simulate.py"))["write_samples"](tmp_path)
    made = list(tmp_path.iterdir())
    assert len(made) == 11
    for fresh in made:
        read = content_of if fresh.suffix == ".xlsx" else Path.read_text
        assert read(fresh) == read(SAMPLES / fresh.name), "run: python sample_data/simulate.py"
