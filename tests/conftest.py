import shutil
import subprocess

import pytest

from bayesbatch.readers.formats import delimited


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Read text a line or two at a time, so that a small file crosses as many seams as a huge one."""
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 37)
    monkeypatch.setattr("bayesbatch.pipeline.aggregation.accumulator._LEAST_BUFFERED", 2)
    monkeypatch.setattr("bayesbatch.readers.formats.sheets._BLOCK_CELLS", 9)


@pytest.fixture(scope="session")
def resave(tmp_path_factory):
    """Open a file in LibreOffice and save it in a format."""
    if not (office := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    profile = tmp_path_factory.mktemp("office").as_uri()

    def convert(path, suffix):
        folder = path.parent / "resaved"
        command = [office, f"-env:UserInstallation={profile}", "--headless", "--convert-to", suffix, "--outdir", folder]
        subprocess.run([*command, path], check=True, capture_output=True, timeout=180)
        return folder / f"{path.stem}.{suffix}"

    return convert
