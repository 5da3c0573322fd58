"""A job replaces its own earlier result, and no other file."""

import json
import os
import shutil
import stat
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayesbatch
from tests.tables import JOB

FORMAT_1 = Path(__file__).parents[1] / "api" / "format_1"
RESULTS = ["out.xlsx", "out.csv", "out.parquet", "out.json"]


def run(output, source="data.csv", **more):
    return bayesbatch.run(source, output, **JOB | more)


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir()}


def assert_refused(words, output, **more):
    before = snapshot()
    with pytest.raises(bayesbatch.UsageError, match=words):
        run(output, **more)
    assert snapshot() == before


def edit(path, change):
    book = openpyxl.load_workbook(path)
    change(book)
    book.save(path)


def fail(output="out.xlsx", **more):
    with pytest.raises(bayesbatch.InputError) as caught:
        run(output, "bad.csv", **more)
    return caught.value


def test_every_kind_of_result_is_replaced_even_by_another_model():
    first = {"threshold": 0.3, "next_exposure": 10, "prior": "fit"}
    for job, more in ((bayesbatch.run, first), (bayesbatch.backtest, {}), (bayesbatch.run, {"segment": "none"})):
        before = snapshot()
        written = job("data.csv", RESULTS, report="out.html", **JOB | more).written
        assert [path.name for path in written] == [*RESULTS, "out.html"]
        assert all(before.get(path) != path.read_bytes() for path in written)


@pytest.mark.parametrize("key", ["=key", 'a "b",\nc', "_x0041_\x01", "2024", "<r>é</r>", "method"])
def test_a_rerun_recognises_awkward_key_names(key):
    table = pd.DataFrame({key: list("abc"), "b": "x", "exposure": [10, 20, 30], "claims": [1, 5, 2]})
    for _ in range(2):
        assert len(run(RESULTS, table, segment=[key, "b"]).written) == len(RESULTS)


@pytest.mark.parametrize("name", [*RESULTS, "out.html"])
def test_someone_elses_file_is_kept_unless_forced_or_empty(name):
    table, output = pd.read_csv("data.csv"), ({"report": name} if name == "out.html" else {})
    getattr(table, "to_" + name[4:].replace("xlsx", "excel"))(name)
    targets = ["first.csv"] if output else ["first.csv", name]
    assert_refused("not a result.*force", targets, **output)
    run(targets, force=True, **output)
    Path(name).write_bytes(b"")
    run(targets, **output)
    assert Path(name).stat().st_size


@pytest.mark.parametrize("name", RESULTS)
def test_a_damaged_file_is_kept(name):
    Path(name).write_bytes(b"PK\x03\x04\xff\x00PAR1")
    assert_refused("force", name)


@pytest.mark.parametrize("earlier", ["format 1", "current"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda book: book["Results"].cell(2, 3, 0), ""),
        (lambda book: book["Results"].delete_cols(4, 3), ""),
        (lambda book: book.create_sheet("History").append(["mine"]), 'sheet.*"History"'),
        (lambda book: book["Results"].cell(1, 70, "price"), "BR on Results"),
        (lambda book: book["Results"].cell(1, 70, "slope"), "BR on Results"),
        (lambda book: book["Results"].cell(3, 70, "ask about this one"), "BR on Results"),
        (lambda book: (book["Results"].insert_cols(1), book["Results"].cell(1, 1, "owner")), "A on Results"),
        (lambda book: book["Reconciliation"].cell(1, 20, "ledger"), "T on Reconciliation"),
    ],
)
def test_a_result_workbook_is_kept_once_something_is_added(earlier, change, words):
    if earlier == "format 1":
        shutil.copy(FORMAT_1 / "template.results.xlsx", "out.xlsx")
    else:
        run("out.xlsx", period="none")
    edit("out.xlsx", change)
    if words:
        assert_refused(words, "out.xlsx")
    else:
        assert run("out.xlsx").written


def test_a_result_that_libreoffice_saved_is_replaced(folder, resave):
    run("out.xlsx")
    assert run(resave(folder / "out.xlsx", "xlsx")).written


def test_a_note_far_down_a_large_result_is_seen(monkeypatch):
    monkeypatch.setattr("bayesbatch.api.overwriting._HEAD_BYTES", 60_000)
    table = pd.DataFrame({"segment": range(150), "exposure": 10, "claims": 1})
    for _ in range(2):
        run("out.xlsx", table)
    edit("out.xlsx", lambda book: book["Results"].cell(150, 70, "ask"))
    assert_refused("BR on Results", "out.xlsx")


@pytest.mark.parametrize("place", [0, 1, 5, None])
@pytest.mark.parametrize("name", ["price", "slope"])
def test_a_column_added_to_a_data_file_is_kept(place, name):
    table = run(["out.csv", "out.parquet"]).results.copy()
    if place is not None:
        table.insert(place, name, 1.0)
    table.to_csv("out.csv", index=False, encoding="utf-8-sig")
    table.to_parquet("out.parquet")
    for output in ("out.csv", "out.parquet"):
        if place is None:
            assert run(output).written
        else:
            assert_refused(name, output)


def test_additions_that_leave_the_rest_as_it_was_written_are_kept():
    run(RESULTS)
    table = pq.read_table("out.parquet")
    pq.write_table(table.append_column("price", pa.array([1, 2, 3])), "out.parquet")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"\n", b',"price"\n'))
    Path("out.json").write_text(json.dumps(json.loads(Path("out.json").read_bytes()) | {"price": 1}))
    for output in RESULTS[1:]:
        assert_refused("force", output)


@pytest.mark.parametrize("job", [bayesbatch.run, bayesbatch.backtest])
def test_a_file_that_a_setting_names_is_never_an_output(job):
    run("old.xlsx")
    before = snapshot()
    with pytest.raises(bayesbatch.UsageError, match="an input"):
        job("data.csv", "old.xlsx", compare_with="old.xlsx", force=True, **JOB)
    with pytest.raises(bayesbatch.UsageError, match="an input"):
        job("data.csv", compare_with="old.xlsx", **JOB).write("old.xlsx", force=True)
    assert snapshot() == before


def test_one_output_that_fails_leaves_all_as_they_were(monkeypatch):
    run(RESULTS)
    before = snapshot()
    monkeypatch.setattr("bayesbatch.writers.output._json", lambda *_: os.write(-1, b""))
    with pytest.raises(bayesbatch.FileError, match=r"out\.json"):
        run(RESULTS, threshold=0.3)
    Path("out.issues.xlsx").unlink()
    assert snapshot() == before


@pytest.mark.parametrize("kind", ["someone's", "annotated", "a result"])
def test_only_our_own_notice_is_replaced_or_removed(kind):
    notice = Path("out.issues.xlsx")
    if kind == "annotated":
        fail()
        edit(notice, lambda book: book["Issues"].cell(2, 5, "asked finance"))
    elif kind == "a result":
        run(notice)
    else:
        pd.read_csv("data.csv").to_excel(notice, sheet_name="Issues")
    before = notice.read_bytes()
    assert "were not written here" in str(fail())
    assert run("out.xlsx").status == "ok"
    assert notice.read_bytes() == before


def test_a_notice_that_the_job_reads_stays():
    fail()
    before = snapshot()
    fail(previous="out.issues.xlsx")
    assert snapshot() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_the_notice_is_as_private_as_the_result():
    fail()
    Path("out.xlsx").touch(0o600)
    fail()
    assert stat.S_IMODE(Path("out.issues.xlsx").stat().st_mode) == 0o600


def test_a_notice_that_is_open_in_excel_is_said_to_be_stale(monkeypatch):
    def locked(real):
        def method(path, *other):
            if any(each.name == "out.issues.xlsx" for each in (path, *other)):
                raise PermissionError(13, "Access is denied")
            return real(path, *other)

        return method

    fail()
    monkeypatch.setattr(Path, "replace", locked(Path.replace))
    monkeypatch.setattr(Path, "unlink", locked(Path.unlink))
    assert "an earlier run's issues" in str(fail())
    assert "out of date" in run("out.xlsx").issues["message"].item()


def test_the_report_setting_is_written_by_a_run_alone(folder):
    (folder / "jobs").mkdir()
    (folder / "jobs" / "job.toml").write_text('report = "page.html"')
    run("out.xlsx", config="jobs/job.toml")
    (folder / "jobs" / "page.html").unlink()
    bayesbatch.verify("out.xlsx")
    bayesbatch.backtest("data.csv", config="jobs/job.toml", **JOB)
    run(None, config="jobs/job.toml", report="none")
    assert not list(folder.rglob("*.html"))
    (folder / "jobs" / "job.toml").write_text('report = "yes"')
    with pytest.raises(bayesbatch.InputError, match=r"job\.toml: report.*\.html"):
        run(None, config="jobs/job.toml")
