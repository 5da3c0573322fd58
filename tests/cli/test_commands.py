import io
import json
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import bayesbatch
from bayesbatch.core import limits
from bayesbatch_cli.main import commands
from tests.cli.conftest import BAD, FLAGS
from tests.tables import CLEAN, SUMS, csv_file


def command(*words):
    return CliRunner().invoke(commands, words, catch_exceptions=False)


def files():
    return {path.as_posix() for path in Path().rglob("*") if path.is_file()} - {"data.csv", "bad.csv"}


def test_run_writes_beside_the_input_and_says_so():
    done = command("run", "data.csv", *FLAGS)
    assert (done.exit_code, done.stderr, files()) == (0, "", {"data.results.xlsx"})
    assert "Read 6 rows and used 6" in done.stdout
    assert done.stdout.endswith("Wrote data.results.xlsx: 3 segments.\n")
    assert command("run", "data.csv", *FLAGS, "--quiet").output == ""


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["run"], 2),
        (["run", "data.csv", "--treshold", "1"], 2),
        (["run", "data.csv", "-o", "out.docx"], 2),
        (["run", "data.csv", "-o", "./data.csv"], 2),
        (["run", "data.csv", "--report", "out.pdf"], 2),
        (["run", "data.csv", "bad.csv", "-o", "out.xlsx"], 2),
        (["run", "data.csv", "data.xlsx"], 2),
        (["check", "bad.csv"], 3),
        (["check", "data.csv", "--level", "2"], 3),
        (["check", "bad.csv", "--bad_rows", "skip", "--strict"], 4),
        (["check", "bad.csv", "--Bad-Rows", "SKIP"], 0),
        (["check", "missing.csv"], 5),
        (["check", "."], 5),
        (["check", "data.csv", "--config", "missing.toml"], 5),
        (["run", "data.csv", "-o", "nowhere/out.xlsx"], 5),
        (["run", "data.csv", "--report", "nowhere/out.html"], 5),
    ],
)
def test_exit_codes(words, code):
    assert (command(*words, *FLAGS).exit_code, files()) == (code, set())


def test_a_refused_run_keeps_the_result_and_leaves_issues_until_the_next_success():
    command("run", "data.csv", "-o", "out.xlsx", *FLAGS)
    before = Path("out.xlsx").read_bytes()
    done = command("run", "bad.csv", "-o", "out.xlsx", *FLAGS)
    expected = (
        'bad.csv:4, column exposure: "n/a" is not a number. Correct it, or pass --bad-rows skip. [not-a-number]\n'
    )
    assert (done.exit_code, done.stdout, done.stderr) == (3, "", expected)
    assert Path("out.xlsx").read_bytes() == before
    assert openpyxl.load_workbook("out.issues.xlsx")["Issues"]["B2"].value == "not-a-number"
    command("run", "data.csv", "-o", "out.xlsx", *FLAGS)
    assert files() == {"out.xlsx"}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["data.csv"], "ok"),
        (["bad.csv", "--bad-rows", "skip"], "warnings"),
        (["bad.csv"], "failed"),
        (["no.csv"], "failed"),
    ],
)
def test_json_is_one_object_whatever_happens(words, status):
    done = command("run", *words, *FLAGS, "--json")
    answer = json.loads(done.stdout)
    assert (answer["status"], answer["exit_code"], len(answer["issues"])) == (status, done.exit_code, status != "ok")


def test_csv_on_stdout_leaves_the_summary_to_stderr():
    done = command("run", "data.csv", "-o", "-", *FLAGS)
    assert pd.read_csv(io.BytesIO(done.stdout_bytes))["segment"].tolist() == list(SUMS)
    assert "3 segments" in done.stderr
    assert not files()


def test_several_inputs_give_the_same_results_however_many_run_at_once(folder):
    names = [csv_file(folder, CLEAN.replace("60", str(60 + step)), f"{step}.csv").name for step in range(3)]
    answers = []
    for jobs in ("1", "2"):
        words = [
            sys.executable,
            "-m",
            "bayesbatch_cli",
            "run",
            "bad.csv",
            *names,
            "-o",
            jobs,
            "--jobs",
            jobs,
            "--json",
            *FLAGS,
        ]
        done = subprocess.run(words, capture_output=True, check=False)
        assert done.returncode == 3
        assert [job["status"] for job in json.loads(done.stdout)["jobs"]] == ["failed", "ok", "ok", "ok"]
        answers.append(
            pd.concat(pd.read_excel(f"{jobs}/{step}.results.xlsx", "Results", engine="calamine") for step in range(3))
        )
    assert answers[0]["actual"][0].tolist() == [105, 106, 107]
    pd.testing.assert_frame_equal(*answers, check_exact=True)


def test_a_failure_is_worse_than_a_warning(folder):
    csv_file(folder, CLEAN + "A footnote\n", "noted.csv")
    assert command("check", "noted.csv", "bad.csv", "--strict", *FLAGS).exit_code == 3


def test_too_many_segments_for_a_sheet(monkeypatch):
    monkeypatch.setattr(limits, "SHEET_ROWS", 2)
    assert ".csv or .parquet" in command("run", "data.csv", *FLAGS).stderr
    assert command("run", "data.csv", "-o", "out.parquet", *FLAGS).exit_code == 0


def test_control_codes_never_reach_the_terminal(folder):
    csv_file(folder, CLEAN.replace("Coast", "\x1b]0;x\x07") + "\x1b]0;y\x07\n")
    done = command("run", "data.csv", *FLAGS)
    assert "?]0;y?" in done.stderr
    assert not set(done.output) & {"\x1b", "\x07"}


@pytest.mark.parametrize(
    ("error", "code", "words"), [(KeyboardInterrupt, 130, "Interrupted"), (ZeroDivisionError, 1, "bug")]
)
def test_an_interruption_or_a_bug_has_its_own_code(monkeypatch, error, code, words):
    def fail(*_):
        raise error

    monkeypatch.setattr("bayesbatch.api.job.carry_out", fail)
    done = command("run", "data.csv", *FLAGS)
    assert done.exit_code == code
    assert words in done.stderr


def test_the_first_steps_that_it_suggests_work():
    suggested = [line.split()[1:] for line in command().stdout.splitlines() if line.startswith("  bayesbatch")]
    Path("data.csv").rename("claims.csv")
    assert [command(*words).exit_code for words in suggested] == [0, 0, 0, 0]
    assert "convention" in command("run", "poisson.xlsx").stderr
    assert "3 segments" in command("run", "poisson.xlsx", *FLAGS).stdout


def test_a_template_never_replaces_a_file():
    assert [command("template", "poisson").exit_code for _ in range(2)] == [0, 2]


def test_from_keeps_codes_as_text_and_reads_figures(folder):
    csv_file(folder, "Export\n\nsegment;exposure;claims\n007;1.250,5;3\n7;n/a;1\n8;12,5;0\n")
    command("template", "poisson", "--from", "data.csv")
    rows = list(openpyxl.load_workbook("poisson.xlsx")["Data"].values)
    assert rows[1:] == [("007", 1250.5, 3), ("7", "n/a", 1), ("8", 12.5, 0)]


def test_families_and_reviewing_commands():
    assert "0 < eta < tau" in command("families", "Binomial").stdout
    assert "Did you mean poisson?" in command("families", "poison").stderr
    assert command("backtest", "data.csv", *FLAGS).exit_code == command("run", "data.csv", *FLAGS).exit_code == 0
    assert files() == {"data.backtest.xlsx", "data.results.xlsx"}
    assert "2 + 105 = 107" in command("explain", "data.results.xlsx", "Coast").stdout
    assert json.loads(command("verify", "data.results.xlsx", "--json").stdout)["status"] == "ok"


def test_every_setting_is_a_flag_in_its_group():
    page = command("run", "--help").stdout
    for setting in bayesbatch.SETTINGS.values():
        assert f"--{setting.name.replace('_', '-')} " in page.partition(f"\n{setting.topic}:\n")[2]


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["run", "--help"], {"pandas", "scipy", "numpy"}),
        (["run", "data.csv", *FLAGS], {"matplotlib", "openpyxl", "jinja2", "scipy.stats", "scipy.optimize"}),
    ],
)
def test_heavy_imports_wait_until_they_are_needed(words, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayesbatch_cli", *words], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & unwanted


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_only(monkeypatch):
    from bayesbatch_cli import console

    monkeypatch.setattr(console, "_PATIENCE_SECONDS", 0)
    assert command("run", "data.csv", *FLAGS).stderr == ""
    screen, terminal = os.openpty()
    with os.fdopen(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        with console.Console().progress() as progress:
            progress("Reading", 0.5)
        shown = b""
        while b"100%" not in shown:
            shown += os.read(screen, 4096)
        assert b"Reading" in shown.partition(b"50%")[0].rpartition(b"\r")[2]
    os.close(screen)


def test_every_output_is_written_and_a_users_file_needs_force():
    Path("mine.csv").write_text(CLEAN)
    words = ["run", "data.csv", "-o", "a.json", "-o", "mine.csv", "-o", "-", "-o", "kept/", "-o", "./a.json", *FLAGS]
    assert (command(*words).exit_code, files()) == (2, {"mine.csv"})
    done = command(*words, "--force")
    assert files() == {"a.json", "mine.csv", "kept/data.results.xlsx"}
    assert Path("mine.csv").read_bytes().endswith(done.stdout_bytes)


def test_a_file_alone_means_run_and_a_misspelt_command_does_not():
    assert (command("data.csv", *FLAGS).exit_code, files()) == (0, {"data.results.xlsx"})
    assert command(*FLAGS, "data.csv").exit_code == command("--version").exit_code == 0
    assert "no such file" in command("missing.xlsx").stderr
    assert "No such command" in command("rnu", "data.csv").stderr


@pytest.mark.parametrize(("accept", "code"), [("Footnote, not_a_number", 0), ("footnote", 4)])
def test_strict_lets_accepted_warnings_pass(folder, accept, code):
    csv_file(folder, BAD + "A footnote\n", "noted.csv")
    done = command("check", "noted.csv", *FLAGS, "--bad-rows", "skip", "--strict", "--accept", accept)
    assert (done.exit_code, done.stderr.count("warning: ")) == (code, 2)


def test_patterns_are_expanded_only_for_inputs_that_do_not_exist_as_typed(folder):
    for name in ("data[1].csv", "data1.csv", "~$data1.csv"):
        csv_file(folder, CLEAN, name)
    assert json.loads(command("check", "data[1].csv", *FLAGS, "--json").stdout)["input"] == "data[1].csv"
    assert command("check", "data[12].csv", *FLAGS).exit_code == 5
    jobs = json.loads(command("check", "*data*.csv", *FLAGS, "--json").stdout)["jobs"]
    assert [job["input"] for job in jobs] == ["data.csv", "data1.csv", "data[1].csv"]


def test_several_jobs_each_get_a_report_and_check_writes_none(folder):
    (folder / "other").mkdir()
    csv_file(folder / "other", CLEAN)
    Path("job.toml").write_text('report = "page.html"')
    for name, pages in (("check", set()), ("run", {"data.page.html", "data.2.page.html"})):
        assert command(name, "data.csv", "other/data.csv", "--config", "job.toml", *FLAGS).exit_code == 0
        assert {name for name in files() if name.endswith(".html")} == pages


def test_a_folder_of_parquet_files_gets_its_result_beside_it(folder, monkeypatch):
    (folder / "claims.parquet").mkdir()
    pd.read_csv("data.csv").to_parquet("claims.parquet/part-0.parquet")
    monkeypatch.chdir("claims.parquet")
    assert command("run", ".", "-o", "out.parquet", *FLAGS).exit_code == 2
    assert command("run", ".", *FLAGS).exit_code == 0
    assert (folder / "claims.results.xlsx").exists()


def test_a_repeated_flag_adds_to_a_list_or_a_condition():
    where = ["--where", "segment = Coast or segment = Hills", "--where", "year = 2024"]
    done = command("run", "data.csv", *FLAGS, *where, "--segment", "segment", "--segment", "year", "-o", "-")
    table = pd.read_csv(io.BytesIO(done.stdout_bytes))
    assert table[["segment", "year", "actual"]].to_numpy().tolist() == [["Coast", 2024, 60], ["Hills", 2024, 7]]
