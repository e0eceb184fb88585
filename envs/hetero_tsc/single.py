"""The Gymnasium view: one agent for all junctions."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from hetero_tsc.core import Step
from hetero_tsc.driver import METADATA, Driver
from hetero_tsc.gui import has_display
from hetero_tsc.metrics import Metrics
from hetero_tsc.parallel import Observation
from hetero_tsc.scenarios.load import PathLike, Routes
from hetero_tsc.scenarios.scenario import Scenario


class SignalEnv(gym.Env[Observation, Any]):
    """``HeteroTSC-v0``. Its arguments and its snapshot are those of ``ParallelSignalEnv``.

    The action is ``MultiDiscrete``, a phase for each of ``graph.junctions``, and `action_mask`
    joins their masks in that order. The reward is the mean of ``info["rewards"]``, the junctions'.
    ``info["time_lost"]`` [M] is what the default reward is made of, under any reward.
    """

    metadata = METADATA

    def __init__(self, net: PathLike | Scenario, routes: Routes = None, **settings: Any) -> None:
        self._driver = Driver(net, routes, **settings)
        self.render_mode = self._driver.render_mode
        if not has_display():  # Gymnasium's checker tries every mode that an instance lists
            self.metadata = {**METADATA, "render_modes": ["rgb_array"]}
        self.graph, self.config = self._driver.graph, self._driver.config
        self.scenario = self._driver.scenario
        mask = spaces.MultiBinary(int(self.graph.phase_counts.sum()))
        self.observation_space = spaces.Dict({**self._driver.spaces(), "action_mask": mask})
        self.action_space = spaces.MultiDiscrete(self.graph.phase_counts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        seed = int(self.np_random.integers(2**31) if seed is None else seed)
        step = self._driver.reset(seed)
        return _observation(step), _info(step) | {"rewards": np.zeros_like(step.rewards)}

    def send(self, action: Any) -> None:
        """Let an env in a worker begin on ``action``; the next ``step`` collects the result."""
        self._driver.send(action)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        step = self._driver.step(action)
        rewards = step.rewards.tolist()
        return _observation(step), sum(rewards) / len(rewards), False, step.is_last, _info(step)

    def render(self) -> Any:
        return self._driver.render()

    def metrics(self) -> Metrics:
        """End the episode, if it still runs, and return its figures."""
        return self._driver.metrics()

    def close(self) -> None:
        self._driver.close()


def _info(step: Step) -> dict[str, Any]:
    return {"rewards": step.rewards, "time_lost": step.time_lost, "time": step.time}


def _observation(step: Step) -> Observation:
    return {
        "lane_groups": step.lane_groups,
        "movements": step.movements,
        "counts": step.counts,
        "action_mask": step.action_mask,
    }
