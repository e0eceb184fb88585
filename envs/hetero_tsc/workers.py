"""Worker processes that start from a notebook or an unguarded script, and end with their parent.

``multiprocessing`` offers neither: it forks a process that holds a simulation, or imports the
user's script again.
"""

import os
import pickle
import select
import shutil
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any

import cloudpickle

from hetero_phasegen import HeteroError
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import SimulationError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ALERT_S = 0.0005


class WorkerLost(SimulationError):
    """The process died before it answered."""


class Worker:
    """A process that runs one function at a time. Modules keep their state between calls."""

    def __init__(self) -> None:
        scratch = Scratch()  # its temporary files, which we can remove even if it is killed
        arguments = str(os.getpid()), str(scratch.path)
        path = os.pathsep.join(entry or "." for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve()", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **_ONE_THREAD, "PYTHONPATH": path, "TMPDIR": str(scratch.path)},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.close = weakref.finalize(self, _stop, self._process, scratch, os.getpid())

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, function: Callable[..., Any], *arguments: Any, plain: bool = False) -> None:
        """``plain`` is quicker, where neither call nor result holds any of the user's code."""
        with suppress(BrokenPipeError):  # `receive` reports it
            _write(self._requests, _dumps((function, arguments, plain), plain))

    def receive(self) -> Any:
        """The result of the last ``send``. What the function raised is raised here."""
        try:
            succeeded, value = pickle.loads(_read(self._replies))
        except EOFError:
            self.close()
            status = self._process.returncode
            raise WorkerLost(f"the worker process that ran SUMO died (status {status})") from None
        except BaseException:  # an interrupt: its answer would be taken for the next one's
            self.close()
            raise
        if not succeeded:
            raise value
        return value

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.send(function, *arguments)
        return self.receive()

    def kill(self) -> None:
        """Safe from any thread: whoever waits in ``receive`` gets WorkerLost."""
        self._process.kill()


def _stop(process: subprocess.Popen[bytes], scratch: Scratch, owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(BrokenPipeError):
                pipe.close()
        scratch.remove()


def _dumps(message: Any, plain: bool) -> bytes:
    data: bytes = (pickle if plain else cloudpickle).dumps(message, pickle.HIGHEST_PROTOCOL)
    return data


def _write(stream: IO[bytes], data: bytes) -> None:
    stream.write(len(data).to_bytes(8, "little") + data)
    stream.flush()


def _stay_awake(stream: IO[bytes]) -> None:
    """Watch for a message for a moment: to wake a sleeping core takes a tenth of a small step."""
    if os.name == "posix":
        watch, until = select.poll(), time.perf_counter() + _ALERT_S
        watch.register(stream, select.POLLIN)
        while not watch.poll(0) and time.perf_counter() < until:
            os.sched_yield()


def _read(stream: IO[bytes]) -> bytes:
    _stay_awake(stream)
    size = int.from_bytes(stream.read(8), "little")
    if not size or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def serve() -> None:
    """The worker's main loop."""
    parent, scratch = int(sys.argv[1]), sys.argv[2]
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what SUMO or a user's code prints must not land among the replies
    threading.Thread(target=_end_with, args=(parent, scratch), daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            request = _read(sys.stdin.buffer)
            succeeded, reply = attempt(partial(_obey, request))
            sys.stdout.flush()
            _write(replies, reply if succeeded else _dumps((False, reply), plain=False))
    _end(scratch)


def attempt(work: Callable[[], Any]) -> tuple[bool, Any]:
    """Whether it succeeded, and its result or its error, fit to be sent to another process."""
    try:
        return True, work()
    except Exception as error:
        return False, _portable(error)


def _obey(request: bytes) -> bytes:
    function, arguments, plain = pickle.loads(request)
    return _dumps((True, function(*arguments)), plain)


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note. libsumo's own errors cannot be pickled."""
    trace = traceback.format_exc()
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, HeteroError):
        error.add_note(f"In the worker process:\n{trace}")
    return error


def _end_with(parent: int, scratch: str) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    _end(scratch)


def _end(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)
