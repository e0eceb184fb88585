"""What a controller must offer, and the adapter that lets any of them drive the Gymnasium env."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hetero_tsc import ControlGraph, InputError, Observation

type Actions = NDArray[np.intp]  # [J]


@runtime_checkable
class Agent(Protocol):
    """A controller for all junctions of the PettingZoo env.

    It may name the feature set that it needs in an attribute ``features``.
    """

    def reset(self, graph: ControlGraph) -> None:
        """Called with ``env.graph`` before each episode."""

    def act(self, observations: Mapping[str, Observation]) -> dict[str, int]:
        """A phase for each junction."""


class JointAgent(ABC):
    """An Agent that decides for all junctions at once, from the snapshot that they share."""

    graph: ControlGraph

    def reset(self, graph: ControlGraph) -> None:
        self.graph = graph

    def act(self, observations: Mapping[str, Observation]) -> dict[str, int]:
        if not hasattr(self, "graph"):
            raise InputError("call agent.reset(env.graph) before agent.act")
        if "action_mask" in observations:
            raise InputError("to drive the Gymnasium env, wrap the agent in GymAdapter")
        ids = self.graph.ids
        mask = np.concatenate([observations[name]["action_mask"] for name in ids])
        return dict(zip(ids, self.choose({**observations[ids[0]], "action_mask": mask}).tolist()))

    @abstractmethod
    def choose(self, observation: Observation) -> Actions:
        """``observation`` is as in the Gymnasium env, with all masks joined."""


class GymAdapter:
    """``GymAdapter(agent, env.unwrapped.graph)`` is a function from observation to action."""

    def __init__(self, agent: Agent, graph: ControlGraph) -> None:
        self._agent, self._graph = agent, graph
        self.reset()

    def reset(self) -> None:
        """Call it before each further episode."""
        self._agent.reset(self._graph)

    def __call__(self, observation: Observation) -> Actions:
        ids = self._graph.ids
        masks = np.split(observation["action_mask"], self._graph.phase_starts[1:])
        actions = self._agent.act(
            {name: {**observation, "action_mask": mask} for name, mask in zip(ids, masks)}
        )
        return np.array([actions[name] for name in ids])
