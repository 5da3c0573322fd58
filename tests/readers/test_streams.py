"""Data that is not one file: Arrow streams, pipes and folders of Parquet files."""

import os
import subprocess
import sys
import threading

import duckdb
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest

import bayesbatch
from tests.tables import CLEAN, FRAME, JOB, SUMS, refusal_of, run, sums_of

TABLE = pa.table(FRAME)


@pytest.mark.parametrize(
    "stream",
    [
        lambda: duckdb.from_arrow(TABLE),
        lambda: duckdb.from_arrow(TABLE).query(
            "policies",
            "SELECT segment::ENUM('Coast', 'Hills', 'Málaga') AS segment, make_date(year::INT, 1, 1) AS date,"
            " SUM(exposure::DECIMAL(9, 2)) AS exposure, SUM(claims) AS claims, list(claims) AS detail"
            " FROM policies GROUP BY ALL",
        ),
        lambda: polars.from_arrow(TABLE),
        lambda: polars.from_arrow(TABLE).with_columns(polars.col("segment").cast(polars.Categorical), none=None),
        lambda: TABLE.to_reader(max_chunksize=1),
    ],
)
def test_an_arrow_stream_equals_the_frame(stream, monkeypatch):
    monkeypatch.setattr("bayesbatch.readers.formats.arrow._BLOCK_CELLS", 16)
    assert sums_of(run(stream())) == SUMS


def test_a_stream_that_can_be_read_only_once_is_looked_through_twice():
    result = run(TABLE.rename_columns({"year": "AY"}).to_reader(), half_life=1)
    assert result.results["estimate"].tolist() == run(FRAME, half_life=1).results["estimate"].tolist()


def test_a_stream_that_fails_is_never_taken_as_complete():
    def batches():
        yield from TABLE.to_batches()
        raise OSError("connection lost")

    assert "connection lost" in refusal_of(pa.RecordBatchReader.from_batches(TABLE.schema, batches()))
    assert "could not be read as a table" in refusal_of(polars.Series([1, 2]))
    assert "[no-data]" in refusal_of(TABLE[:0])


def test_the_copy_of_a_stream_is_removed(tmp_path):
    script = f"import bayesbatch, pyarrow; bayesbatch.run(pyarrow.table({TABLE.to_pydict()!a}), **{JOB})"
    folders = dict.fromkeys(["TMPDIR", "TEMP"], str(tmp_path))
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | folders)
    assert not list(tmp_path.iterdir())


def test_standard_input(tmp_path):
    flags = [part for name, value in JOB.items() for part in (f"--{name}", value)]
    command = [sys.executable, "-m", "bayesbatch_cli", "run", "-", "-o", tmp_path / "out.csv", *flags]
    subprocess.run(command, input=CLEAN.encode(), check=True, capture_output=True)
    assert pd.read_csv(tmp_path / "out.csv")["actual"].tolist() == [105, 19, 2]
    refused = subprocess.run([*command, "--force"], input=CLEAN.replace("45", "x").encode(), capture_output=True)
    assert (refused.returncode, b"standard input:3, column claims" in refused.stderr) == (3, True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes here")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert sums_of(run(pipe)) == SUMS


@pytest.fixture
def folder(tmp_path):
    """A table as Spark writes it, with a folder for each key."""
    pyarrow.parquet.write_to_dataset(TABLE, tmp_path / "claims", partition_cols=["segment", "year"])
    (tmp_path / "claims" / "_SUCCESS").touch()
    (tmp_path / "claims" / ".part-0.parquet.crc").write_text("crc")
    return tmp_path / "claims"


def test_a_folder_of_parquet_files_can_be_run_and_verified(folder, tmp_path):
    result = run(folder, tmp_path / "out.xlsx", half_life=1)
    assert result.results["estimate"].tolist() == run(FRAME, half_life=1).results["estimate"].tolist()
    assert "is verified" in bayesbatch.verify(tmp_path / "out.xlsx")
    next(folder.rglob("*.parquet")).unlink()
    with pytest.raises(bayesbatch.InputError, match="has changed"):
        bayesbatch.verify(tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "z.parquet").touch(), "claims/z.parquet: This is not a whole Parquet file"),
        (lambda folder: FRAME.drop(columns="claims").to_parquet(folder / "z.parquet"), "has the column claims"),
        (lambda folder: (folder / "_delta_log").mkdir(), "old versions"),
    ],
)
def test_a_folder_that_is_not_one_whole_table_is_refused(folder, spoil, message):
    spoil(folder)
    assert message in refusal_of(folder)
