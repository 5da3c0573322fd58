"""The command as a process: its streams, its signals and its workers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import FLAGS
from tests.tables import CLEAN, csv_file

COMMAND = [sys.executable, "-m", "bayesbatch_cli"]
RUN = [*COMMAND, "run", "data.csv", *FLAGS]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, devices or file names")


def finish(line, **streams):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    done = subprocess.run(line, encoding="utf-8", check=False, **streams)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    return done


@pytest.mark.parametrize("words", [[], ["--json"], ["-o", "-"]])
def test_a_reader_that_stops_early_is_no_failure(words):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        assert finish([*RUN, *words], stdout=closed).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
@pytest.mark.parametrize("line", [RUN, [*RUN, "--json"], [*RUN, "-o", "-"], [*COMMAND, "--help"]])
def test_standard_output_that_is_full(line):
    with Path("/dev/full").open("w") as full:
        assert finish(line, stdout=full).returncode == 5


@posix_only
@pytest.mark.parametrize(("ending", "code"), [("<&- >&- 2>&-", 0), ("--level 2 2>&-", 3), ("-o - >&-", 5)])
def test_closed_streams(ending, code):
    assert finish(["sh", "-c", f'"$@" {ending}', "sh", *RUN]).returncode == code
    assert Path("data.results.xlsx").exists() == (code == 0)


def test_redirected_text_is_utf_8_whatever_the_locale():
    plain = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "×" in finish([*COMMAND, "template", "--help"], env=plain).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
def test_a_file_name_that_is_not_utf_8(folder):
    name = os.fsdecode(b"Z\xfcrich")
    csv_file(folder, CLEAN + "A footnote\n", f"{name}.csv")
    csv_file(folder, CLEAN.replace("300", "n/a"), f"{name} bad.csv")
    outputs = ["-o", ".", "-o", f"{name}.json", "-o", f"{name}.parquet", "--report", f"{name}.html"]
    assert finish([*COMMAND, "run", f"{name}.csv", *FLAGS, *outputs]).returncode == 0
    assert finish([*COMMAND, "run", f"{name} bad.csv", *FLAGS, "--json"]).returncode == 3
    assert finish([*COMMAND, "verify", f"{name}.results.xlsx"]).returncode == 0
    assert finish([*COMMAND, "template", "poisson", "--from", f"{name}.csv", "-o", f"{name}.xlsx"]).returncode == 0


def test_libraries_warnings_stay_off_the_terminal():
    code = "import numpy, bayesbatch_cli.process as p; p.set_up(); numpy.float64(1e308) * 10"
    assert finish([sys.executable, "-c", code]).stderr == ""


@posix_only
@pytest.mark.parametrize("module", ["click", "pandas._libs"])
def test_ctrl_c_during_an_import_even_if_the_library_reports_another_error(module):
    code = f"""if True:
        import signal, sys
        def hook(event, details):
            if event == "import" and details[0].startswith({module!r}):
                try:
                    signal.raise_signal(signal.SIGINT)
                except KeyboardInterrupt:
                    raise ImportError("broken")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(hook)
        from bayesbatch_cli.__main__ import main
        main()"""
    done = finish([sys.executable, "-c", code, "run", "data.csv", *FLAGS])
    assert (done.returncode, done.stderr) == (130, "Interrupted. No file is left half-written.\n")


def test_a_signal_that_lands_in_a_finaliser_is_not_lost():
    code = """if True:
        import signal, sys, time
        from bayesbatch_cli import process
        process.set_up()
        process.stop_on_signals()
        class Doomed:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        try:
            Doomed()
            for _ in range(3000):
                time.sleep(0.01)
        except KeyboardInterrupt:
            sys.exit(130)"""
    assert finish([sys.executable, "-c", code]).returncode == 130


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_stopping_the_command_stops_its_workers(folder, name):
    names = [csv_file(folder, CLEAN, f"{step}.csv").name for step in range(300)]
    line = [*COMMAND, "run", *names, *FLAGS, "--jobs", "2"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL), **options) as running:
        running.stdout.readline()
        running.send_signal(getattr(signal, name))
        _, errors = running.communicate(timeout=60)  # This returns only once no worker holds the pipes.
    if name != "SIGKILL":
        assert (running.returncode, errors) == (130, "Interrupted. No file is left half-written.\n")
    assert "Traceback" not in errors
    assert len(list(folder.glob("*.xlsx"))) < len(names)
    assert not list(folder.glob(".*"))


def test_standard_input_is_an_input_once_and_never_an_output():
    with Path("data.csv").open() as data:
        done = finish([*COMMAND, "-", *FLAGS, "-o", "-"], stdin=data)
        assert done.stdout.count("\n") == 4
        for words in (["-"], ["-", "-", "--combine", "-o", "-"], ["-", "data.csv", "-o", "."]):
            assert finish([*COMMAND, "run", *words, *FLAGS], stdin=data).returncode == 2
        if sys.platform == "linux":
            assert finish([*COMMAND, "-", *FLAGS, "-o", "data.csv", "--force"], stdin=data).returncode == 2


@posix_only
def test_a_command_that_waits_for_standard_input_can_be_stopped():
    with subprocess.Popen([*COMMAND, "-", *FLAGS, "-o", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as waiting:
        waiting.stdin.write(b"a,b\n" * 2**18)  # More than a pipe holds, so this returns only once it is being read.
        waiting.stdin.flush()
        waiting.terminate()
        assert waiting.wait(timeout=60) == 130
