import errno
import os
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from bayesbatch.core.issues import Code, FileError
from bayesbatch.writers.atomic import replacing
from bayesbatch.writers.output import write_findings
from tests.writers.results import result_of

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits, modes and links")


@pytest.fixture
def earlier(tmp_path):
    (path := tmp_path / "out.xlsx").write_bytes(b"earlier")
    return path


@contextmanager
def refused(path, words):
    with pytest.raises(FileError, match=words) as caught:
        yield
    assert [problem.code for problem in caught.value.problems] == [Code.CANNOT_WRITE]
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == {path.name: b"earlier"}


@contextmanager
def files_limited_to(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@posix_only
@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".parquet", ".json"])
def test_a_full_disk_leaves_the_earlier_file(earlier, suffix, monkeypatch):
    # Under the limit, a module that is imported for the first time would be cached cut short.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    target, findings = earlier.rename(earlier.with_suffix(suffix)), result_of(100)
    with refused(target, "no room left"), files_limited_to(5_000):
        write_findings(findings, target)


def test_a_file_that_is_open_in_excel_says_to_close_it(earlier, monkeypatch):
    def locked(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", locked)
    with refused(earlier, "Close it in Excel"), replacing(earlier) as stream:
        stream.write(b"later")


def test_an_interruption_leaves_nothing_behind(earlier):
    with pytest.raises(KeyboardInterrupt), replacing(earlier) as stream:
        stream.write(b"later")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in earlier.parent.iterdir()] == [b"earlier"]


@posix_only
def test_permissions_are_the_earlier_files_or_else_the_usual_ones(earlier):
    usual, new = earlier.stat().st_mode, earlier.with_name("new.xlsx")
    earlier.chmod(0o600)
    for target in (earlier, new):
        with replacing(target) as stream:
            stream.write(b"later")
    assert (stat.S_IMODE(earlier.stat().st_mode), new.stat().st_mode) == (0o600, usual)


@posix_only
def test_a_link_stays_a_link(earlier):
    (link := earlier.with_name("latest.xlsx")).symlink_to(earlier)
    with replacing(link) as stream:
        stream.write(b"later")
    assert (link.is_symlink(), earlier.read_bytes()) == (True, b"later")
