"""The paper's own baselines, which decide every 10 s and count whole edges, whatever the turn."""

from abc import abstractmethod

import numpy as np

from hetero_agents.agent import Actions, JointAgent
from hetero_agents.incidence import Incidence
from hetero_tsc import ControlGraph, InputError, Observation

_PERIOD_S = 10.0
_VEHICLES, _MOVING = 7, 8  # columns of the paper's LaneGroup features


class _Periodic(JointAgent):
    """Keeps the current phases between its decisions."""

    def reset(self, graph: ControlGraph) -> None:
        super().reset(graph)
        self.incidence, self._steps = Incidence(graph), 0
        self._period = max(1, round(_PERIOD_S / graph.interval))

    def choose(self, observation: Observation) -> Actions:
        is_due, self._steps = self._steps % self._period == 0, self._steps + 1
        return self.decide(observation) if is_due else self.incidence.current(observation)

    @abstractmethod
    def decide(self, observation: Observation) -> Actions: ...


class PaperFixedTime(_Periodic):
    """Every phase in turn, with the yellow inside its 10 s."""

    def decide(self, observation: Observation) -> Actions:
        return (self.incidence.current(observation) + 1) % self.graph.phase_counts


class PaperQueue(_Periodic):
    """s_m = H(i(m)), where H is the number halted on a LaneGroup's detector."""

    features = "paper"
    exit_weight = 0

    def reset(self, graph: ControlGraph) -> None:
        if graph.features != self.features:
            raise InputError(f"{type(self).__name__} needs an env with features='paper'")
        super().reset(graph)

    def decide(self, observation: Observation) -> Actions:
        halted = np.subtract(*observation["lane_groups"].T[[_VEHICLES, _MOVING]])
        scores = halted[self.graph.source] - self.exit_weight * halted[self.graph.target]
        return self.incidence.greedy(self.incidence.logits(scores[:, None]), observation)


class PaperMaxPressure(PaperQueue):
    """s_m = H(i(m)) − H(o(m))."""

    exit_weight = 1
