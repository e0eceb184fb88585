"""The one simulation core, of which every env is a view."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import InputError
from hetero_tsc.config import EnvConfig, unknown
from hetero_tsc.features import default_features
from hetero_tsc.geometry import Points, poses
from hetero_tsc.graph import ControlGraph, Indices, millis
from hetero_tsc.means import Means
from hetero_tsc.metrics import Metrics
from hetero_tsc.paper import paper_features, paper_reward
from hetero_tsc.reward import default_reward, time_lost
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.sensor import Sensor
from hetero_tsc.signals import Signals
from hetero_tsc.simulation import Records, Running, Simulation
from hetero_tsc.traffic import Floats

FEATURES = {"default": default_features, "paper": paper_features}
FEATURE_SIZES = {"default": (8, 44), "paper": (29, 4)}  # per LaneGroup, per Movement
REWARDS = {"default": default_reward, "paper": paper_reward}


class Step(NamedTuple):
    lane_groups: Floats  # [L, F_L]
    movements: Floats  # [M, F_M]
    counts: Floats  # [M, len(Count)]
    action_mask: NDArray[np.int8]  # [sum of |P_j|]
    rewards: NDArray[np.float64]  # [J]
    time_lost: NDArray[np.float64]  # [M] s/s
    time: float  # s on SUMO's clock
    is_last: bool


def chosen(kind: str, choice: Any, known: dict[str, Any]) -> Callable[..., Any]:
    """The function that a ``features`` or ``reward`` setting names, or is."""
    if not callable(choice) and choice not in known:
        raise unknown(kind, choice, known)
    function: Callable[..., Any] = choice if callable(choice) else known[choice]
    return function


def checked_actions(given: Any, graph: ControlGraph) -> Indices:
    actions, counts = np.asarray(given), graph.phase_counts
    if actions.shape != counts.shape or actions.dtype.kind not in "iu":
        raise InputError(f"actions must be {len(counts)} whole numbers, one per junction")
    actions = actions.astype(np.intp, copy=False)
    if len(wrong := (actions.view(np.uintp) >= counts).nonzero()[0]):  # negative ones are huge
        index = wrong[0]
        raise InputError(
            f"junction '{graph.ids[index]}' has actions 0 to {counts[index] - 1}, "
            f"not {actions[index]}"
        )
    return actions


class Core:
    """Signals, sensing, features and reward, on a simulation in this process."""

    def __init__(self, scenario: Scenario, config: EnvConfig, graph: ControlGraph) -> None:
        self._scenario, self._config, self._graph = scenario, config, graph
        self._features = chosen("feature set", config.features, FEATURES)
        self._reward = chosen("reward", config.reward, REWARDS)
        self._is_custom = callable(config.features) or callable(config.reward)
        self._sensor, self.signals = Sensor(graph, scenario.net), Signals(graph, scenario.net)
        self._interval = millis(graph.interval)

    def bind(self, simulation: Running, take_over: bool = False) -> None:
        self._sensor.reset(simulation.sumo)
        self._means = Means(len(self._graph.movements))
        self.signals.reset(simulation, take_over)

    def reset(self, seed: int, records: Records) -> Step:
        """Start a simulation of our own."""
        self._simulation = Simulation(
            self._scenario, self._config, seed, records, taken=self._graph.ids
        )
        self.bind(self._simulation)
        self.signals.advance(self._simulation.start)
        return self.observe(0.0, self._simulation.now / 1000)

    def step(self, actions: Indices) -> Step:
        simulation, before = self._simulation, self._simulation.now
        self.signals.act(actions)
        self.signals.advance(now := min(before + self._interval, simulation.end))
        return self.observe((now - before) / 1000, now / 1000, now == simulation.end)

    def observe(self, elapsed: float, time: float = 0.0, is_last: bool = False) -> Step:
        traffic = self._sensor.read(elapsed)
        mask = self.signals.observe(traffic)
        self._means.update(traffic.counts.T, elapsed)
        traffic.time_lost = lost = time_lost(traffic)
        lane_groups, movements = self._features(traffic)
        rewards = self._reward(traffic)
        if self._is_custom:
            graph = self._graph
            lane_groups = _checked("LaneGroup features", lane_groups, len(graph.lane_groups), 2)
            movements = _checked("Movement features", movements, len(graph.movements), 2)
            rewards = _checked("rewards", rewards, len(graph.junctions), 1).astype(np.float64)
        return Step(lane_groups, movements, traffic.counts, mask, rewards, lost, time, is_last)

    def scene(self) -> tuple[Points, list[str]]:
        """What a picture shows: everyone's pose, and each junction's state."""
        sumo = self._simulation.sumo
        return poses(sumo)[1], list(map(sumo.trafficlight.getRedYellowGreenState, self._graph.ids))

    def finish(self) -> Metrics:
        return self._simulation.finish()

    def close(self) -> None:
        if hasattr(self, "_simulation"):
            self._simulation.close()


def _checked(what: str, values: Any, rows: int, axes: int) -> Floats:
    """A copy of what a user's function returned, which it may go on to change."""
    array = np.array(values, np.float32)
    if array.ndim != axes or len(array) != rows:
        shape = f"[{rows}, F]" if axes == 2 else f"[{rows}]"
        raise InputError(f"the {what} must have shape {shape}, not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise InputError(f"the {what} hold NaN or infinity")
    return array
