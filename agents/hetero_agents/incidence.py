"""From movement scores to phases, ``A_j · s``, for all junctions at once."""

import numpy as np
from numpy.typing import NDArray

from hetero_agents.agent import Actions
from hetero_tsc import ControlGraph, Count, Observation

type Logits = NDArray[np.float64]  # [sum of |P_j|]
type Matrix = NDArray[np.int8] | NDArray[np.float32]  # A_j, [P, 2M]
_TIE = 1e-6


def matrices_of(graph: ControlGraph, weighted: bool) -> tuple[Matrix, ...]:
    return tuple(j.shares if weighted else j.incidence for j in graph.junctions)


class Incidence:
    """Every junction's A_j as one sparse block-diagonal matrix; if ``weighted``, its ``shares``."""

    def __init__(self, graph: ControlGraph, weighted: bool = False) -> None:
        self.starts = graph.phase_starts
        matrices = matrices_of(graph, weighted)
        entries = [
            np.argwhere(matrix) + np.array([start, 2 * junction.movements.start])
            for matrix, junction, start in zip(matrices, graph.junctions, self.starts)
        ]
        self._rows, self._columns = np.concatenate(entries).T.copy()
        self._weights = np.concatenate([m[m > 0] for m in matrices]).astype(np.float32)
        self._movements = len(graph.movements)
        self._junction = np.repeat(np.arange(len(self.starts)), graph.phase_counts)
        self._number = np.arange(len(self._junction)) - self.starts[self._junction]
        self._first_movements = np.array([junction.movements.start for junction in graph.junctions])

    def logits(self, scores: NDArray[np.floating]) -> Logits:
        """``scores`` is [M, 2], for protected and for yielding service, or [M, 1] for either."""
        columns = self._columns if scores.shape[1] == 2 else self._columns // 2
        terms = scores.ravel()[columns] * self._weights
        summed = np.bincount(self._rows, terms, minlength=len(self._junction))
        return summed.astype(np.float64, copy=False)

    def current(self, observation: Observation) -> Actions:
        """The phase that each junction is in."""
        return np.asarray(observation["counts"][self._first_movements, Count.PHASE], np.intp)

    def service(self, observation: Observation) -> NDArray[np.float32]:
        """[M, 2]: the rows of the phases that the junctions are in."""
        is_current = self._number == self.current(observation)[self._junction]
        terms = is_current[self._rows] * self._weights
        rows = np.bincount(self._columns, terms, minlength=2 * self._movements)
        return rows.astype(np.float32).reshape(-1, 2)

    def greedy(self, logits: Logits, observation: Observation) -> Actions:
        """The best legal phase. A tie keeps the current one, or else goes to the first."""
        legal = np.where(observation["action_mask"], logits, -np.inf)
        is_best = legal >= np.maximum.reduceat(legal, self.starts)[self._junction] - _TIE
        first = np.minimum.reduceat(np.where(is_best, self._number, len(legal)), self.starts)
        current = self.current(observation)
        return np.where(is_best[self.starts + current], current, first)

    def sample(self, logits: Logits, observation: Observation, rng: np.random.Generator) -> Actions:
        """A draw from the softmax over the legal phases, by the Gumbel-max trick."""
        return self.greedy(logits + rng.gumbel(size=len(logits)), observation)

    def log_probs(self, logits: Logits, observation: Observation, actions: Actions) -> Logits:
        """[J]: how likely ``sample`` is to give ``actions``."""
        legal = np.where(observation["action_mask"], logits, -np.inf)
        return np.asarray(legal[self.starts + actions] - np.logaddexp.reduceat(legal, self.starts))
