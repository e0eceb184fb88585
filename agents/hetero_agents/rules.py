"""The baselines that score movements by a rule. They share the GNN's ``A_j · s``."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hetero_agents.agent import Actions, JointAgent
from hetero_agents.incidence import Incidence, Logits
from hetero_tsc import ControlGraph, Count, Observation

type Floats = NDArray[np.floating]


@dataclass(eq=False)
class ScoringAgent(JointAgent):
    """Takes the legal phase whose movements score most. A tie keeps the current phase."""

    yielding: float = 0.6  # what yielding service is worth, beside protected

    def reset(self, graph: ControlGraph) -> None:
        super().reset(graph)
        self.incidence = Incidence(graph)
        self.lanes = graph.lanes
        self.exit_lanes = np.array([max(1, group.lanes) for group in graph.lane_groups])[
            graph.target
        ]

    def choose(self, observation: Observation) -> Actions:
        return self.incidence.greedy(self.logits(observation["counts"].T), observation)

    def logits(self, counts: Floats) -> Logits:
        return self.incidence.logits(np.outer(self.scores(counts), (1, self.yielding)))

    def pressure(self, queue: Floats, counts: Floats) -> Floats:
        """``queue`` less the halted per exit lane, but never below 0.

        An empty movement with a busy exit does no harm to its phase.
        """
        return np.asarray(np.maximum(0, queue - counts[Count.EXIT_HALTED] / self.exit_lanes))

    @abstractmethod
    def scores(self, counts: Floats) -> Floats:
        """[M], from ``counts`` [len(Count), M]."""


class Queue(ScoringAgent):
    """A movement scores its halted vehicles, and the first of those that wait to be inserted."""

    def scores(self, counts: Floats) -> Floats:
        return _queue(counts)


class MaxPressure(ScoringAgent):
    """A movement scores its queue, less the halted per lane of its exit."""

    def scores(self, counts: Floats) -> Floats:
        return self.pressure(_queue(counts), counts)


@dataclass(eq=False)
class AdvancedMaxPressure(ScoringAgent):
    """Zhang et al.'s Advanced-MP: pressure per lane, but a green keeps going while traffic comes.

    The current phase stays if ``weight`` times its moving vehicles, up to the band ``reach``,
    is at least the largest pressure of any phase.
    """

    weight: float = 1.0
    reach: Count = Count.MOVING_70

    def scores(self, counts: Floats) -> Floats:
        return self.pressure(_queue(counts) / self.lanes, counts)

    def choose(self, observation: Observation) -> Actions:
        counts, incidence = observation["counts"].T, self.incidence
        moving = counts[Count.MOVING_15 : self.reach + 1].sum(axis=0)
        current = incidence.starts + incidence.current(observation)
        logits = self.logits(counts)
        coming = self.weight * incidence.logits(moving[:, None])[current]
        logits[current] = np.maximum(logits[current], coming)
        return incidence.greedy(logits, observation)


class Anticipatory(ScoringAgent):
    """Scores who waits and who is about to arrive, and gives up on a green that does not flow."""

    def scores(self, counts: Floats) -> Floats:
        near = counts[Count.HALTED_15] + counts[Count.HALTED_35]
        green = counts[Count.PROTECTED] + counts[Count.YIELDING]
        demand = (
            near
            + 0.3 * (_queue(counts) - near)
            + 0.7 * counts[Count.ARRIVING_10]
            + 0.3 * counts[Count.MOVING_15]
            + 1.5 * green * counts[Count.ARRIVING_5]
        )
        flowing = np.where(counts[Count.STALLED] > 5, 0.05, 1)
        return np.asarray(demand * flowing + counts[Count.RED_WAIT] / 60)


def _queue(counts: Floats) -> Floats:
    """The backlog at an entry has no end, and counted whole it would keep the green for good."""
    return np.asarray(counts[Count.HALTED] + np.minimum(counts[Count.PENDING], 1))
