"""Temporary folders that belong to the process that made them."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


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
