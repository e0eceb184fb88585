"""Records what a report shows of a run: queues, delay by edge, signals, and a replay."""

from pathlib import Path
from typing import Any

import numpy as np

from hetero_tsc.geometry import Points, poses
from hetero_tsc.tools import Row
from hetero_tsc.traffic import HALT_M_S

REPLAY_FILE, EDGES_FILE, SWITCHES_FILE = "replay.npz", "edges.xml", "switches.xml"
_MAX_POSES = 400_000  # beyond this, every second frame is dropped


def trace_outputs(prefix: str) -> list[Row]:
    """The elements of an additional file that make SUMO write its part."""
    return [
        ("edgeData", {"id": prefix, "file": prefix + EDGES_FILE, "excludeEmpty": "true"}),
        ("timedEvent", {"type": "SaveTLSSwitchStates", "dest": prefix + SWITCHES_FILE}),
    ]


class Tracer:
    def __init__(self, sumo: Any) -> None:
        self._sumo = sumo
        self._numbers: dict[str, int] = {}
        self._frames: list[tuple[float, int, Points]] = []  # time, queued, [n, 6] number and pose
        self._looks, self._every, self._size = 0, 1, 0

    def look(self, now: int) -> None:
        self._looks += 1
        if (self._looks - 1) % self._every:
            return
        names, rows = poses(self._sumo)
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        queued = int(((rows[:, 3] <= HALT_M_S) & (rows[:, 4] > 0)).sum())
        queued += len(self._sumo.simulation.getPendingVehicles())
        self._frames.append((now / 1000, queued, np.column_stack([numbers, rows])))
        self._size += len(rows)
        if self._size > _MAX_POSES and len(self._frames) % 2:
            self._frames, self._every = self._frames[::2], 2 * self._every
            self._size = sum(len(frame[2]) for frame in self._frames)

    def save(self, folder: Path) -> None:
        times, queued, frames = zip(*self._frames)
        sizes, joined = list(map(len, frames)), np.concatenate(frames)
        np.savez(folder / REPLAY_FILE, times=times, queued=queued, sizes=sizes, poses=joined)
