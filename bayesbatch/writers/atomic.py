"""The one way in which a file is written: whole, or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bayesbatch.core.issues import Code, FileError, Issue

_FULL = "there is no room left on the disk. Free some space, or choose another output"
_LOCKED = "it is open in another program, or may not be changed. Close it in Excel, or choose another output"
_CAUSES: dict[int | None, str] = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: _FULL,
    errno.EACCES: _LOCKED,
    errno.EPERM: _LOCKED,
    errno.EBUSY: _LOCKED,
}


@contextmanager
def replacing(target: Path, permissions_of: Path | None = None) -> Iterator[BinaryIO]:
    """A stream whose content takes the target's place once the block has finished without an error.

    The file takes the permissions of `permissions_of`, if that exists, or else keeps its own.
    """
    # Following a link keeps it a link. The short name fits wherever the target's own name does.
    destination = Path(os.path.realpath(target))
    temporary = destination.parent / f".bayesbatch-{os.urandom(6).hex()}.tmp"
    try:
        if destination.is_file():
            destination.open("r+b").close()  # Fails now, before any work, if it is read-only or open in Excel.
        with temporary.open("x+b") as stream:
            # Before any content, so that a private result is never readable by others.
            for model in filter(None, (destination, permissions_of)):
                with suppress(OSError):
                    _copy_permissions(model, temporary)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(destination)
    except OSError as error:
        cause = _CAUSES.get(error.errno) or f"{error.strerror or error}. Put that right, or choose another output"
        message = f"Cannot write this file: {cause}. Any earlier file is unchanged."
        raise FileError(Issue(Code.CANNOT_WRITE, str(target), message)) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_permissions(model: Path, file: Path) -> None:
    status = model.stat()
    file.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
    if sys.platform != "win32":
        os.chown(file, -1, status.st_gid)
