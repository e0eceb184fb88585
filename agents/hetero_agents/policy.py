"""The GNN as an Agent."""

import os

import numpy as np
import torch
from numpy.typing import NDArray

from hetero_agents.agent import Actions, JointAgent
from hetero_agents.checkpoint import load_checkpoint
from hetero_agents.devices import one_thread
from hetero_agents.heap import Heap
from hetero_agents.incidence import Incidence
from hetero_agents.model import Model
from hetero_agents.topology import Topology, Wiring
from hetero_tsc import ControlGraph, Count, InputError, Observation

type Floats = NDArray[np.float32]
FURTHER = Count.PHASE + 1  # the first of the counts that the default features leave out
_NEAREST, _LOG_RANGE = Count.NEAREST - FURTHER, np.log1p(np.float32(200))
_DEMAND = {  # who has a stake in a movement's green
    **dict.fromkeys((Count.HALTED, Count.MOVING, Count.HALTED_BEYOND, Count.PENDING), 1.0),
    **dict.fromkeys((Count.INSIDE, Count.COMING_HALTED_70, Count.COMING_MOVING_70), 1.0),
    **dict.fromkeys((Count.COMING_HALTED_200, Count.COMING_MOVING_200), 0.5),
    **dict.fromkeys((Count.MOVING_BEYOND, Count.MEAN_MOVING), 0.2),
}
_STAKES = np.array([_DEMAND.get(count, 0) for count in Count], np.float32)
_IDLE_GATE = 1.5  # shared among a junction's movements
_SHORT_SPILL = 10  # vehicles: so many stand behind any short road, and block little


class Policy(JointAgent):
    """Greedy, or with ``sample`` a draw from the softmax, as in the paper."""

    def __init__(self, model: Model, features: str, sample: bool = False, seed: int = 0) -> None:
        self.model, self.features, self.sample = model, features, sample
        self._rng = np.random.default_rng(seed)

    def reset(self, graph: ControlGraph) -> None:
        if graph.features != self.features:
            raise InputError(
                f"this policy was trained on the '{self.features}' features, "
                f"but the env gives '{graph.features}': make the env with those"
            )
        super().reset(graph)
        self.incidence = Incidence(graph, self.model.config.weighted)
        self.wiring = Wiring.of(graph, self.model.reach, self.model.config.weighted)
        self._topology = Topology([self.wiring])
        self._idle = np.float32(_IDLE_GATE / graph.movement_counts[graph.junction_of])
        self._heap = Heap()
        with torch.no_grad():
            self._folded = self.model.folded()

    def inputs(self, observation: Observation) -> tuple[Floats, Floats]:
        """What the model reads: [the LaneGroups that it can reach, F_L] and [M, F_M]."""
        config = self.model.config
        further = np.log1p(observation["counts"][:, FURTHER : FURTHER + config.counts])
        if config.counts:  # so that an empty movement is all zeros
            further[:, _NEAREST] = _LOG_RANGE - further[:, _NEAREST]
        x_l = observation["lane_groups"][self.wiring.kept]
        parts = [observation["movements"], further]
        if config.weighted:
            parts.append(self.incidence.service(observation))
        if config.gated:
            parts.append(self._gate(observation["counts"])[:, None])
        x_m = np.ascontiguousarray(np.concatenate(parts, axis=1))
        trained = config.lane_features, config.movement_features
        if (given := (x_l.shape[1], x_m.shape[1])) != trained:
            raise InputError(f"this policy was trained on {trained} features, but is given {given}")
        return x_l, x_m

    def infer(self, x_l: Floats, x_m: Floats) -> tuple[Floats, Floats]:
        """The movements' scores [M, 1 or 2] and the critic's values, [J or M]."""
        with one_thread(), torch.inference_mode():
            scores, values = self._folded(self._topology, *self._snapshot(x_l, x_m))
        return scores.numpy()[:, 0], values.numpy()[:, 0]

    def choose(self, observation: Observation) -> Actions:
        with one_thread(), torch.inference_mode():
            scores = self._folded.scores(self._topology, *self._snapshot(*self.inputs(observation)))
        self.scores = scores.numpy()[:, 0]  # of the last decision
        logits = self.incidence.logits(self.scores)
        if self.sample:
            return self.incidence.sample(logits, observation, self._rng)
        return self.incidence.greedy(logits, observation)

    def _gate(self, counts: Floats) -> Floats:
        """[M]. Without it, the sum over a large junction's empty movements outvotes a lone car.

        Buses and long queues are too rare for training alone to give them their weight.
        """
        config = self.model.config
        buses = counts[:, Count.BUSES_HALTED] + counts[:, Count.BUSES_ARRIVING_10]
        if FURTHER + config.counts > Count.BUSES_BEYOND:  # it goes by what the model reads
            buses += counts[:, Count.BUSES_BEYOND]
        stakes = np.einsum("mc,c->m", counts, _STAKES)  # `@` would wake BLAS's threads
        gate: Floats = np.log1p(stakes) + self._idle
        gate *= 1 + config.bus_gate * np.log1p(buses)
        gate *= 1 + config.spill_gate * np.sqrt(long_spill(counts))
        return gate

    def _snapshot(self, x_l: Floats, x_m: Floats) -> list[torch.Tensor]:
        """The tensors of one pass through the model."""
        self._heap.used(len(x_m))
        return [torch.from_numpy(array[:, None]) for array in (x_l, x_m)]


def long_spill(counts: Floats) -> Floats:
    """[M]: the vehicles that a queue has behind another junction, beyond a harmless few."""
    return np.maximum(counts[:, Count.SPILLED] - _SHORT_SPILL, 0)


def load_policy(
    path: str | os.PathLike[str] = "pretrained",
    sample: bool = False,
    seed: int = 0,
    module: torch.nn.Module | None = None,
) -> Policy:
    """The shipped weights, a checkpoint, or the folder of a training run.

    If it was trained with a ``module`` of the user's, pass one of that kind to take the weights.
    """
    checkpoint = load_checkpoint(path, module)
    return Policy(checkpoint.model.eval(), checkpoint.features, sample, seed)
