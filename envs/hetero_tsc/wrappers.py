"""Flat views of the envs, for learners that know nothing of graphs."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo.utils import BaseParallelWrapper

from hetero_phasegen import InputError
from hetero_tsc.driver import as_scenario
from hetero_tsc.graph import ControlGraph
from hetero_tsc.parallel import Infos, Observation, ParallelSignalEnv
from hetero_tsc.scenarios.load import PathLike, Routes
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.single import SignalEnv
from hetero_tsc.traffic import Count, Floats, box


class _Flattener:
    """Per junction, a row for each movement: its features, its source's and its target's."""

    def __init__(self, graph: ControlGraph, space: Any) -> None:
        self._graph = graph
        longest = max(len(junction.movements) for junction in graph.junctions)
        self._rows = np.full((len(graph.junctions), longest), len(graph.movements))  # M: padding
        for rows, junction in zip(self._rows, graph.junctions):
            rows[: len(junction.movements)] = junction.movements
        self.space = box(
            longest * (space["movements"].shape[1] + 2 * space["lane_groups"].shape[1])
        )

    def __call__(self, observation: Observation) -> Floats:
        """[J, the size of ``space``]."""
        groups = observation["lane_groups"]
        rows = np.hstack(
            [observation["movements"], groups[self._graph.source], groups[self._graph.target]]
        )
        padded: Floats = np.pad(rows, ((0, 1), (0, 0)))
        return padded.take(self._rows, 0).reshape(len(self._rows), -1)


class FlatPadded(BaseParallelWrapper):  # type: ignore[misc]
    """The PettingZoo env with equal spaces for all agents, padded to the largest junction.

    An observation is ``{"observation": flat, "action_mask": mask}``. An action that is only
    padding keeps the current phase.
    """

    def __init__(self, env: ParallelSignalEnv) -> None:
        super().__init__(env)
        self._flatten = _Flattener(env.graph, env.observation_space(env.possible_agents[0]))
        self._phases = int(env.graph.phase_counts.max())
        own = {"observation": self._flatten.space, "action_mask": spaces.MultiBinary(self._phases)}
        self.observation_spaces = {agent: spaces.Dict(own) for agent in env.possible_agents}
        self.action_spaces = {agent: spaces.Discrete(self._phases) for agent in env.possible_agents}

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Any = None
    ) -> tuple[dict[str, Observation], Infos]:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._padded(observations), infos

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        actions = dict(actions)
        for junction in self.graph.junctions:
            if len(junction.phases) <= actions.get(junction.id, 0) < self._phases:
                actions[junction.id] = int(self._counts[junction.movements.start, Count.PHASE])
        observations, *rest = self.env.step(actions)
        return self._padded(observations), *rest

    def _padded(self, observations: dict[str, Observation]) -> dict[str, Observation]:
        shared = next(iter(observations.values()))
        self._counts = shared["counts"]
        masks = np.zeros((len(observations), self._phases), np.int8)
        for mask, own in zip(masks, observations.values()):
            mask[: len(own["action_mask"])] = own["action_mask"]
        return {
            agent: {"observation": flat, "action_mask": mask}
            for agent, flat, mask in zip(observations, self._flatten(shared), masks)
        }


class SingleJunction(gym.Wrapper[Any, Any, Any, Any]):
    """One light as a Gymnasium env with a flat observation and ``Discrete`` actions.

    The network's other lights run their own programs. ``light`` may be left out if there are none.
    """

    def __init__(
        self,
        net: PathLike | Scenario,
        routes: Routes = None,
        light: str | None = None,
        **settings: Any,
    ) -> None:
        scenario = as_scenario(net, routes, settings.get("coverage"))
        if light is None and len(lights := list(scenario.net.lights)) > 1:
            raise InputError(f"choose one of the {len(lights)} lights, such as light='{lights[0]}'")
        env = SignalEnv(scenario, lights=None if light is None else [light], **settings)
        super().__init__(env)
        self.metrics = env.metrics
        self._flatten = _Flattener(env.graph, env.observation_space)
        self.observation_space = self._flatten.space
        self.action_space = spaces.Discrete(int(env.graph.phase_counts[0]))

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Floats, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._flat(observation), info

    def step(self, action: Any) -> tuple[Floats, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(np.reshape(action, -1))
        return self._flat(observation), reward, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The name that Stable-Baselines3's MaskablePPO looks for."""
        return np.array(self._mask, bool)

    def _flat(self, observation: Observation) -> Floats:
        self._mask = observation["action_mask"]
        return self._flatten(observation).ravel()
