"""Drives a Core, in this process if libsumo is free and in a worker if not."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from hetero_phasegen import InputError
from hetero_tsc.config import EnvConfig, unknown
from hetero_tsc.core import FEATURE_SIZES, FEATURES, REWARDS, Core, Step, checked_actions, chosen
from hetero_tsc.geometry import read_geometry
from hetero_tsc.graph import Indices, control_graph
from hetero_tsc.metrics import Metrics
from hetero_tsc.scenarios.load import BUILT_IN, PathLike, Routes, load_scenario
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND, Scenario
from hetero_tsc.simulation import Records, is_free
from hetero_tsc.tools import SimulationError
from hetero_tsc.traffic import Count, box
from hetero_tsc.workers import Worker

if TYPE_CHECKING:
    from hetero_tsc.painter import Painter

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": 10}
_hosted: list[Core] = []  # in a worker, the one Core that it runs


class Driver:
    """What the PettingZoo and Gymnasium envs share: arguments, spaces, seeds and the episode.

    ``trips``, ``monitor``, ``outputs`` and ``trace`` are as in ``Records``. ``worker`` asks for a
    process of its own.
    """

    def __init__(
        self,
        net: PathLike | Scenario,
        routes: Routes = None,
        *,
        config: EnvConfig | None = None,
        trips: bool = False,
        monitor: bool = False,
        outputs: PathLike | None = None,
        trace: Path | None = None,
        render_mode: str | None = None,
        worker: bool = False,
        **settings: Any,
    ) -> None:
        if config and settings:
            raise InputError(f"give either config or settings such as {min(settings)}, not both")
        if render_mode not in (None, *METADATA["render_modes"]):
            raise unknown("render_mode", render_mode, METADATA["render_modes"])
        self.render_mode = render_mode
        self.config = config or EnvConfig.of(**settings)
        chosen("feature set", self.config.features, FEATURES)
        chosen("reward", self.config.reward, REWARDS)
        self.scenario = as_scenario(net, routes, self.config.coverage)
        self.graph = control_graph(self.scenario, self.config)
        self._records = Records(
            trips,
            monitor,
            Path(outputs).absolute() if outputs else None,
            trace,
            render_mode == "human",
        )
        self._arguments = self.scenario, self.config, self.graph
        self._wants_worker = worker
        self._core: Core | None = None
        self._worker: Worker | None = None
        self._is_running = self._is_over = self._is_sent = False
        self._metrics: Metrics | None = None
        if isinstance(self.config.features, str):
            self._sizes = FEATURE_SIZES[self.config.features]
        else:  # only a call tells the shapes
            step = self.reset(0)
            self._sizes = step.lane_groups.shape[1], step.movements.shape[1]
            self._is_running = False  # there is nothing worth keeping
            self.close()

    def spaces(self) -> dict[str, spaces.Space[Any]]:
        """The spaces of the snapshot that all agents share."""
        groups, movements = len(self.graph.lane_groups), len(self.graph.movements)
        return {
            "lane_groups": box(groups, self._sizes[0]),
            "movements": box(movements, self._sizes[1]),
            "counts": box(movements, len(Count), low=0),
        }

    def reset(self, seed: int) -> Step:
        if self._worker and (self._is_sent or not self._worker.is_alive):
            self.close()
        self._end_episode()
        self._metrics = None
        if not self._worker:
            if self._wants_worker or not is_free():
                worker = Worker()
                worker.call(_host, *self._arguments)
                self._worker = worker
            elif not self._core:
                self._core = Core(*self._arguments)
        step = self._call("reset", seed, self._records)
        self._is_running, self._is_over = True, False
        return _read_only(step)

    def send(self, actions: Any) -> None:
        """Let a worker begin the step that ``step`` will collect."""
        if self._worker:
            self._worker.send(_call_hosted, "step", self._checked(actions), plain=True)
            self._is_sent = True

    def step(self, actions: Any) -> Step:
        step: Step = self._call("step", None if self._is_sent else self._checked(actions))
        self._is_over = step.is_last
        return _read_only(step)

    def render(self) -> NDArray[np.uint8] | None:
        """A frame for ``rgb_array``. For ``human``, sumo-gui draws by itself."""
        if self.render_mode != "rgb_array":
            return None
        if not self._is_running:
            raise SimulationError("there is nothing to draw: call reset() first")
        return self._painter.paint(*self._call("scene"))

    @cached_property
    def _painter(self) -> Painter:
        from hetero_tsc.painter import Painter  # Pillow is slow to import

        return Painter(read_geometry(self.scenario.net_file), self.graph)

    def metrics(self) -> Metrics:
        if not self._records.has_trips:
            raise InputError("metrics need an env made with trips=True or monitor=True")
        if not self._metrics:
            if not self._is_running:
                raise SimulationError("there is no episode to measure: call reset() first")
            self._metrics = self._call("finish")
            self._is_running = False
        assert self._metrics
        return self._metrics

    def close(self) -> None:
        if self._records.outputs and self._is_running and not self._is_sent:
            self.metrics()
        if self._worker:
            self._worker.close()
            self._worker = None
        self._end_episode()

    def _end_episode(self) -> None:
        self._is_running = self._is_sent = False
        if self._worker:
            self._call("close")
        elif self._core:
            self._core.close()

    def _checked(self, actions: Any) -> Indices:
        if self._is_over or not self._is_running:
            raise SimulationError("no episode is running: call reset() first")
        return checked_actions(actions, self.graph)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            if not self._worker:
                return getattr(self._core, method)(*arguments)
            if not self._is_sent:
                self._worker.send(_call_hosted, method, *arguments, plain=True)
            self._is_sent = False
            return self._worker.receive()
        except BaseException:  # the episode is in an unknown state
            self._is_running = False
            self.close()
            raise


def as_scenario(net: PathLike | Scenario, routes: Routes, coverage: float | None) -> Scenario:
    if isinstance(net, Scenario):
        if routes:
            raise InputError("a loaded scenario has its demand: give routes to load_scenario")
        return net
    scenario = load_scenario(net, routes, coverage)
    if scenario.demand and not scenario.name.startswith(BUILT_IN):
        warnings.warn(f"{net} comes with no routes: {GENERATED_DEMAND}", stacklevel=4)
    return scenario


def _read_only(step: Step) -> Step:
    for array in step[:4]:
        array.setflags(write=False)
    return step


def _host(*arguments: Any) -> None:
    _hosted[:] = [Core(*arguments)]


def _call_hosted(method: str, *arguments: Any) -> Any:
    return getattr(_hosted[0], method)(*arguments)
