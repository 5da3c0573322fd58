import pytest

from tests.tables import CLEAN, JOB, csv_file

FLAGS = [word for name, value in JOB.items() for word in (f"--{name}", value)]
BAD = CLEAN.replace("300", "n/a")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a good table and a bad one."""
    monkeypatch.chdir(tmp_path)
    csv_file(tmp_path, CLEAN)
    csv_file(tmp_path, BAD, "bad.csv")
    return tmp_path
