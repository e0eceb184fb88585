"""Keeps glibc's heap from growing under a large graph's tensors. Elsewhere it does nothing."""

import ctypes
import platform

import numpy as np

_RELEASE_AFTER = 250_000  # movements scored; each leaves up to about 1 kB behind
_trim = ctypes.CDLL(None).malloc_trim if platform.libc_ver()[0] == "glibc" else None


def keep_freed_blocks() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones instead of handing them back.

    On a large graph, page faults otherwise double a decision's time.
    """
    np.empty(30 << 20, np.uint8)


class Heap:
    def __init__(self) -> None:
        self._scored = 0
        keep_freed_blocks()

    def used(self, movements: int) -> None:
        """glibc seldom reuses the hole that an aligned tensor leaves, so hand its pages back."""
        self._scored += movements
        if _trim and self._scored >= _RELEASE_AFTER:
            self._scored = 0
            _trim(0)
