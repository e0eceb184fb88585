"""Temporary folders and files, so that no failure leaves litter or half a result."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

from hetero_phasegen import HeteroError


class Scratch:
    """A folder that is removed with this object. Copies, pickled or forked, only borrow it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="hetero-tsc-")).resolve()
        self._remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def remove(self) -> None:
        self._remove()

    def __getstate__(self) -> dict[str, Path]:
        return {"path": self.path}


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


def write_whole(path: Path, data: bytes) -> None:
    """A kill or a full disk leaves the file as it was."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise HeteroError(f"cannot save {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
