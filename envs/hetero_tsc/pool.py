"""Spreads independent jobs over worker processes."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from queue import LifoQueue
from typing import Any, Protocol, Self

from hetero_tsc.workers import Worker


def cores() -> int:
    return os.process_cpu_count() or 1


class Executor(Protocol):
    """Where jobs run: a ``Pool`` on this machine, or a cluster."""

    def run[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Future[Result]]]:
        """Yield each job's number and outcome as it ends."""


class Pool:
    """Each worker takes the next job as soon as it is free. One that dies costs only its job."""

    def __init__(self, size: int) -> None:
        self._workers = [Worker() for _ in range(size)]
        # The last to finish goes first: one that never works need never load torch.
        self._idle: LifoQueue[int] = LifoQueue()
        for index in range(size):
            self._idle.put(index)
        self._threads = ThreadPoolExecutor(size)

    def run[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Future[Result]]]:
        """Jobs start in the order given."""
        numbers = {self._threads.submit(self._run, function, job): n for n, job in enumerate(jobs)}
        return ((numbers[future], future) for future in as_completed(numbers))

    def _run[Job, Result](self, function: Callable[[Job], Result], job: Job) -> Result:
        index = self._idle.get()
        try:
            if not self._workers[index].is_alive:
                self._workers[index].close()
                self._workers[index] = Worker()
            result: Result = self._workers[index].call(function, job)
            return result
        finally:
            self._idle.put(index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.close()
