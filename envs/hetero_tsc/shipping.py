"""Packs a job for a machine that shares no disk with ours, and brings its files back.

A job is pickled as it is. Wherever it holds a Scenario or an Attachment, their files go into a
crate, which is packed once however many jobs need it. The folders that its Records name are
stood in for by temporary ones.
"""

import io
import os
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from lxml import etree

from hetero_phasegen.files import open_input
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scenarios.sumo_files import FILE_OPTION
from hetero_tsc.scratch import Scratch
from hetero_tsc.simulation import Records
from hetero_tsc.workers import attempt

type Files = dict[str, bytes]  # by their paths on the sender's machine


@dataclass(frozen=True)
class Attachment:
    """A file or folder that a job reads. On another machine, ``path`` is that of a copy."""

    path: Path


class Crate(NamedTuple):
    files: Files
    net: bytes  # a scenario's Net, pickled


class Reply(NamedTuple):
    succeeded: bool
    value: Any  # the result, or the error
    written: Files


class Shipper:
    """``store`` puts a crate where the workers can fetch it, and returns a handle."""

    def __init__(self, store: Callable[[Crate], Any]) -> None:
        self._store = store
        self._handles: dict[Hashable, Any] = {}

    def pack(self, function: Callable[[Any], Any], job: Any) -> tuple[bytes, list[Any]]:
        """The arguments of ``run_packed``, with handles in place of the crates."""
        stream = io.BytesIO()
        pickler = _Pickler(stream)
        pickler.dump((function, job))
        for key, item in pickler.items.items():
            if key not in self._handles:
                self._handles[key] = self._store(_crate(item))
        return stream.getvalue(), [self._handles[key] for key in pickler.items]


def run_packed(packed: bytes, *crates: Crate) -> Reply:
    """On the worker: lay the files out under a temporary root, and run the job there."""
    scratch = Scratch()
    unpickler = _Unpickler(packed, crates, scratch)
    try:
        succeeded, value = attempt(unpickler.run)
        written = {
            str(folder / file.name): file.read_bytes()
            for folder in unpickler.destinations
            for file in unpickler.moved(folder).glob("*")
        }
        return Reply(succeeded, value, written)
    finally:
        scratch.remove()


def unpack(reply: Reply) -> Any:
    """Back home: write the job's files, and return its result or raise its error."""
    _write(reply.written, Path)
    if not reply.succeeded:
        raise reply.value
    return reply.value


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.items: dict[Hashable, Scenario | Attachment] = {}

    def persistent_id(self, item: Any) -> tuple[int, bytes] | None:
        """The number of its crate, and the rest of it."""
        if isinstance(item, Records):
            return -1, pickle.dumps(item)
        if isinstance(item, Scenario):
            key: Hashable = item.net, item.routes, item.additionals
            rest = replace(item, net=None)  # type: ignore[arg-type]
        elif isinstance(item, Attachment):
            key = rest = Attachment(item.path.absolute())  # type: ignore[assignment]
        else:
            return None
        self.items[key] = item
        return list(self.items).index(key), cloudpickle.dumps(rest)


class _Unpickler(pickle.Unpickler):
    def __init__(self, packed: bytes, crates: tuple[Crate, ...], scratch: Scratch) -> None:
        super().__init__(io.BytesIO(packed))
        self._crates, self._scratch = crates, scratch
        self.destinations: list[Path] = []

    def run(self) -> Any:
        for crate in self._crates:
            _write(crate.files, self.moved)
        function, job = self.load()
        return function(job)

    def moved(self, path: str | Path) -> Path:
        """Folders keep their places, so that one file finds another by a relative path."""
        return self._scratch.path.joinpath(*Path(os.path.normpath(Path("/", path))).parts[1:])

    def persistent_load(self, saved: tuple[int, bytes]) -> Any:
        item, moved = pickle.loads(saved[1]), self.moved
        if isinstance(item, Attachment):
            return Attachment(moved(item.path))
        if isinstance(item, Records):
            self.destinations += filter(None, (item.outputs, item.trace))
            outputs, trace = item.outputs and moved(item.outputs), item.trace and moved(item.trace)
            return replace(item, outputs=outputs, trace=trace)
        lists = {name: ",".join(str(moved(f)) for f in files) for name, files in _listed(item)}
        return replace(
            item,
            net=pickle.loads(self._crates[saved[0]].net),
            net_file=moved(item.net_file),
            scratch=self._scratch,
            routes=tuple(map(moved, item.routes)),
            additionals=tuple(map(moved, item.additionals)),
            timetables=frozenset(map(moved, item.timetables)),
            options=item.options | lists,
        )


def _crate(item: Scenario | Attachment) -> Crate:
    if isinstance(item, Attachment):
        path = item.path.absolute()
        return Crate(_read([path, *path.rglob("*")]), b"")
    listed = (file for _, files in _listed(item) for file in files)
    inputs = _with_includes([*item.routes, *item.additionals])
    return Crate(_read([item.net_file, *inputs, *listed]), pickle.dumps(item.net))


def _listed(scenario: Scenario) -> Iterator[tuple[str, list[Path]]]:
    """The config's further options that name files."""
    for name, value in scenario.options.items():
        if FILE_OPTION.search(name):
            yield name, [Path(file) for file in value.split(",") if file]


def _with_includes(files: list[Path]) -> list[Path]:
    for file in files:  # which grows
        with open_input(file) as stream:
            for _, element in etree.iterparse(stream):
                if element.tag == "include":
                    path = Path(os.path.normpath(file.parent / element.get("href", "")))
                    files += [path] if path not in files else []
                element.clear()
    return files


def _read(paths: Iterable[Path]) -> Files:
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


def _write(files: Files, place: Callable[[str], Path]) -> None:
    for name, content in files.items():
        place(name).parent.mkdir(parents=True, exist_ok=True)
        place(name).write_bytes(content)
