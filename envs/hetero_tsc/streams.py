"""Streams: the links of one movement on one signal, the unit that waits and gets green."""

from itertools import pairwise

import numpy as np

from hetero_tsc.graph import ControlGraph


class Streams:
    """The K streams of a graph, in the order of their movements."""

    def __init__(self, graph: ControlGraph) -> None:
        pairs = [
            (row, signal)
            for row, movement in enumerate(graph.movements)
            for signal in sorted({link.signal for link in movement.links})
        ]
        self.movement, self.signal = np.array(pairs, np.intp).T.copy()  # [K] each
        self.starts = self.movement.searchsorted(np.arange(len(graph.movements)))  # [M]
        bounds = [*self.starts[[j.movements.start for j in graph.junctions]], len(pairs)]
        self.of_junction = [slice(int(a), int(b)) for a, b in pairwise(bounds)]
        self.served = [  # per junction, [phases, its streams]
            np.array([[state[signal] != "r" for signal in self.signal[own]] for state in j.phases])
            for j, own in zip(graph.junctions, self.of_junction)
        ]

    def __len__(self) -> int:
        return len(self.movement)
