"""Spreads independent jobs over a Ray cluster. The scheduling and the retries are Ray's."""

import logging
import os
import signal
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any, Self
from urllib.parse import urlsplit

from hetero_phasegen import HeteroError, InputError
from hetero_tsc.pool import Executor
from hetero_tsc.shipping import Shipper, run_packed, unpack
from hetero_tsc.workers import WorkerLost

_PATIENCE_S = 3.0
_SETTINGS_FRAME = b"\x04"  # the fourth byte of what an HTTP/2 server, such as Ray's, says first


def executor(ray: str | None, local: Executor) -> AbstractContextManager[Executor]:
    """The cluster at the address ``ray``, or without one, ``local``."""
    return nullcontext(local) if ray is None else RayPool(ray)


class RayPool:
    """Each job is a task on one CPU. Ray's object store keeps one copy of a crate per node."""

    def __init__(self, address: str) -> None:
        try:
            self._ray: Any = import_module("ray")
        except ImportError:
            raise InputError("a cluster needs Ray: pip install 'hetero-tsc[ray]'") from None
        self._is_ours = not self._ray.is_initialized()  # else the caller's connection holds
        if self._is_ours:
            self._connect(address)
        self._shipper = Shipper(self._ray.put)
        self._task = self._ray.remote(num_cpus=1)(run_packed)

    def run[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Future[Result]]]:
        packed = (self._shipper.pack(function, job) for job in jobs)
        references = [self._task.remote(data, *crates) for data, crates in packed]
        numbers = {reference.future(): number for number, reference in enumerate(references)}
        for future in as_completed(numbers):
            outcome: Future[Result] = Future()
            try:
                outcome.set_result(unpack(self._reply(future)))
            except Exception as error:
                outcome.set_exception(error)
            yield numbers[future], outcome

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        if self._is_ours:
            self._ray.shutdown()

    def _reply(self, future: Future[Any]) -> Any:
        """A job's own errors come inside its reply. These are the cluster's."""
        try:
            return future.result()
        except (self._ray.exceptions.RayTaskError, RuntimeError) as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise HeteroError(f"a node cannot run hetero-tsc: {cause}") from None
        except self._ray.exceptions.RayError as error:
            raise WorkerLost(f"Ray gave up on the run: {type(error).__name__}") from None

    def _connect(self, address: str) -> None:
        if address != "auto":
            _knock(address)
        handler = signal.getsignal(signal.SIGTERM)
        try:
            self._ray.init(address, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ImportError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"cannot join the Ray cluster at '{address}': {cause}") from None
        if signal.getsignal(signal.SIGTERM) is not handler:  # Ray's would skip our cleaning up
            signal.signal(signal.SIGTERM, handler)


def _knock(address: str) -> None:
    """Ray itself tries a wrong address for many minutes."""
    try:
        parts = urlsplit("//" + address.removeprefix("ray://"))
        if not (parts.hostname and parts.port):
            raise ValueError("give HOST:PORT, or auto")
        with socket.create_connection((parts.hostname, parts.port), _PATIENCE_S) as connection:
            if not os.environ.get("RAY_USE_TLS") and connection.recv(4)[3:] != _SETTINGS_FRAME:
                raise ValueError("something else answers there")
    except (OSError, ValueError) as error:
        raise InputError(f"there is no Ray cluster at '{address}': {error}") from None
