"""The PettingZoo view: one agent per junction."""

import math
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from hetero_phasegen import InputError
from hetero_tsc.core import Step
from hetero_tsc.driver import METADATA, Driver
from hetero_tsc.graph import ControlGraph
from hetero_tsc.metrics import Metrics
from hetero_tsc.scenarios.load import PathLike, Routes
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.traffic import Floats, box

type Observation = dict[str, Any]
type Infos = dict[str, dict[str, Any]]
_STATE = "lane_groups", "movements"


def observations_of(step: Step, graph: ControlGraph) -> dict[str, Observation]:
    lane_groups, movements, counts, mask = step[:4]
    return {
        agent: {
            "lane_groups": lane_groups,
            "movements": movements,
            "counts": counts,
            "action_mask": mask[own],
        }
        for agent, own in graph.phase_slices.items()
    }


class ParallelSignalEnv(ParallelEnv):  # type: ignore[misc]
    """Signal control on a SUMO network, with SUMO's traffic-light ids as agents.

    Action: ``Discrete(|P_j|)``, the phase to show. A masked action is replaced by a legal one;
    an action out of range raises.

    | Observation   | Shape    | Holds                                                |
    |---------------|----------|------------------------------------------------------|
    | `lane_groups` | [L, F_L] | features of every LaneGroup                          |
    | `movements`   | [M, F_M] | features of every Movement                           |
    | `counts`      | [M, 52]  | raw quantities per Movement, named by ``Count``      |
    | `action_mask` | [|P_j|]  | 1 for the phases that this junction may choose       |

    The first three are one read-only snapshot that all agents share; ``graph`` says which rows
    are whose. The episode is truncated at the scenario's end, and never terminates.

    ``net`` and ``routes`` are as for ``load_scenario``. The keywords are ``preset``, the fields
    of ``EnvConfig`` (or ``config``, a whole one), ``render_mode``, ``worker``, and for ``metrics``:
    ``trips``, ``monitor`` and ``outputs``.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "hetero_tsc_v0", **METADATA}

    def __init__(self, net: PathLike | Scenario, routes: Routes = None, **settings: Any) -> None:
        self._driver = Driver(net, routes, **settings)
        self.graph, self.config = self._driver.graph, self._driver.config
        self.scenario = self._driver.scenario
        self.possible_agents = list(self.graph.ids)
        self.agents: list[str] = []
        counts = dict(zip(self.graph.ids, self.graph.phase_counts.tolist()))
        shared = self._driver.spaces()
        self.action_spaces = {agent: spaces.Discrete(count) for agent, count in counts.items()}
        self.observation_spaces = {
            agent: spaces.Dict({**shared, "action_mask": spaces.MultiBinary(count)})
            for agent, count in counts.items()
        }
        self.state_space = box(sum(math.prod(shared[key].shape or ()) for key in _STATE))
        self.render_mode = self._driver.render_mode
        self.np_random, _ = np_random()

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        else:
            self.np_random, _ = np_random(int(seed))
        self._step = step = self._driver.reset(int(seed))
        self.agents = list(self.possible_agents)
        return observations_of(step, self.graph), self._infos(step)

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        agents = self.possible_agents
        try:
            chosen = [actions[agent] for agent in self.agents]
        except KeyError as error:
            raise InputError(f"there is no action for junction {error}") from None
        self._step = step = self._driver.step(chosen)
        if step.is_last:
            self.agents = []
        return (
            observations_of(step, self.graph),
            dict(zip(agents, step.rewards.tolist())),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, step.is_last),
            self._infos(step),
        )

    def metrics(self) -> Metrics:
        """End the episode, if it still runs, and return its figures."""
        self.agents = []
        return self._driver.metrics()

    def close(self) -> None:
        self.agents = []
        self._driver.close()

    def state(self) -> Floats:
        """The features of all LaneGroups and then of all Movements, flat."""
        return np.concatenate([getattr(self._step, key).ravel() for key in _STATE])

    def render(self) -> NDArray[np.uint8] | None:
        return self._driver.render()

    def _infos(self, step: Step) -> Infos:
        time = step.time
        return {agent: {"time": time} for agent in self.possible_agents}


parallel_env = ParallelSignalEnv
