"""The one way in which a file is written: whole, or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bayesbatch.core.issues import Code, FileError, Issue

_FULL = "there is no room left on the disk. Free some space, or choose another output"
_NO_FOLDER = "its folder does not exist. Create the folder, or choose another output"
_LOCKED = "it is open in another program, or may not be changed. Close it in Excel, or choose another output"
_CAUSES: dict[int | None, str] = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: _FULL,
    errno.ENOENT: _NO_FOLDER,
    errno.ENOTDIR: _NO_FOLDER,
    errno.EACCES: _LOCKED,
    errno.EPERM: _LOCKED,
    errno.EBUSY: _LOCKED,
    errno.EISDIR: "it is a folder. Give the name of a file",
}


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the target's place once the block has finished without an error."""
    # Following a link keeps it a link. The short name fits wherever the target's own name does.
    destination = Path(os.path.realpath(target))
    temporary = destination.parent / f".bayesbatch-{os.urandom(6).hex()}.tmp"
    try:
        if destination.exists() and not os.access(destination, os.W_OK):
            raise PermissionError(errno.EACCES, "read-only")
        with temporary.open("x+b") as stream:
            # Before any content, so that a private result is never readable by others.
            with suppress(OSError):
                shutil.copymode(destination, temporary)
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
