"""Streams SUMO's XML files, and turns whatever is wrong with one into a clear error."""

import bz2
import gzip
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from lxml import etree

from hetero_phasegen.errors import InputError

MAX_UNPACKED_BYTES = 2**30
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}

Element = Any  # lxml's element, which has no type information


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open a user's file, unpacked. Missing, empty, damaged and oversized ones raise."""
    try:
        with _open(path) as stream:
            status = path.stat()
            _check_size(path, MAX_UNPACKED_BYTES, status.st_size, status.st_mtime_ns)
            yield stream
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except (EOFError, zlib.error) as error:
        raise InputError(f"{path} is cut off or damaged: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path} is cut off or is not XML: {error.msg}") from None


def _open(path: Path) -> Any:
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


@lru_cache(maxsize=64)
def _check_size(path: Path, limit: int, *version: int) -> None:
    """It unpacks the whole file, so it runs once for each version of one."""
    with _open(path) as stream:
        if not stream.read(1):
            raise InputError(f"{path} is empty")
        stream.seek(limit)
        if stream.read(1):
            raise InputError(f"{path} is over the limit of {limit >> 20} MiB unpacked")


def root_tag(path: Path) -> str:
    """The name of the file's root element, which tells what kind of file it is."""
    with open_input(path) as stream:
        _, root = next(etree.iterparse(stream, events=("start",)))
        return str(root.tag)


def top_elements(path: Path, roots: Collection[str] = (), kind: str = "") -> Iterator[Element]:
    """Yield each child of the root, whole, with ``<include>`` followed, in constant memory.

    If ``roots`` is given, any other root element means that the file is not a ``kind``.
    """
    if roots and (tag := root_tag(path)) not in roots:
        raise InputError(f"{path} is not {kind}: its root element is <{tag}>")
    yield from _children(path, ())


def _children(path: Path, including: tuple[Path, ...]) -> Iterator[Element]:
    if path.resolve() in including:
        raise InputError(f"{path} includes itself")
    with open_input(path) as stream:
        for _, element in etree.iterparse(stream, remove_comments=True, remove_pis=True):
            parent = element.getparent()
            if parent is None or parent.getparent() is not None:
                continue
            if element.tag == "include":
                included = path.parent / element.get("href", "")
                yield from _children(included, (*including, path.resolve()))
            else:
                yield element
            element.clear()
            while element.getprevious() is not None:
                del parent[0]


def seconds(text: str) -> float:
    """A SUMO time: seconds, or a clock time such as ``7:30:0`` or ``1:07:30:00``."""
    parts = text.split(":")
    if len(parts) not in (1, 3, 4):
        raise ValueError(f"'{text}' is not a time")
    return sum(float(part) * unit for part, unit in zip(reversed(parts), (1, 60, 3600, 86400)))
