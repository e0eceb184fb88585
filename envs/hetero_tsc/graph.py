"""``env.graph``: all that stays the same from step to step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Graph, build_graph
from hetero_tsc.config import EnvConfig, unknown
from hetero_tsc.scenarios.scenario import Scenario

type Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class ControlGraph(Graph):
    """The network's graph and phases, with the timing in force (s) and the features' name."""

    interval: float
    min_green: float
    max_red: float
    hold: float
    interlock: bool
    step_length: float
    left_hand: bool
    features: str
    sensing: str

    @cached_property
    def ids(self) -> list[str]:
        """The junctions' ids, which are the agents'."""
        return [junction.id for junction in self.junctions]

    @cached_property
    def source(self) -> Indices:
        """[M]: the LaneGroup that each movement leaves."""
        return np.array([movement.source for movement in self.movements], np.intp)

    @cached_property
    def target(self) -> Indices:
        """[M]: the LaneGroup that each movement enters."""
        return np.array([movement.target for movement in self.movements], np.intp)

    @cached_property
    def junction_of(self) -> Indices:
        """[M]: the junction of each movement."""
        return np.array([movement.junction for movement in self.movements], np.intp)

    @cached_property
    def lanes(self) -> Indices:
        """[M]: how many incoming lanes each movement can use."""
        return np.array([movement.lanes for movement in self.movements], np.intp)

    @cached_property
    def is_crossing(self) -> NDArray[np.bool_]:
        """[M]: whether each movement is the walkers'."""
        return np.array([movement.turn == CROSSING for movement in self.movements])

    @cached_property
    def movement_counts(self) -> Indices:
        """[J]: |M_j|."""
        return np.array([len(junction.movements) for junction in self.junctions], np.intp)

    @cached_property
    def phase_counts(self) -> Indices:
        """[J]: |P_j|."""
        return np.array([len(junction.phases) for junction in self.junctions], np.intp)

    @cached_property
    def phase_starts(self) -> Indices:
        """[J]: where each junction's phases begin in the joined action mask."""
        return np.cumsum(self.phase_counts) - self.phase_counts

    @cached_property
    def phase_slices(self) -> dict[str, slice]:
        """Each junction's part of the joined action mask, by its id."""
        spans = zip(self.ids, self.phase_starts.tolist(), self.phase_counts.tolist())
        return {name: slice(start, start + count) for name, start, count in spans}


def control_graph(scenario: Scenario, config: EnvConfig) -> ControlGraph:
    for light in config.lights or ():
        if light not in scenario.net.lights:
            raise unknown("traffic light", light, scenario.net.lights)
    graph = build_graph(scenario.net, config.phases, config.lights)

    def steps(time: float) -> float:
        return whole_steps(time, scenario.step_length)

    junctions = tuple(
        replace(
            junction,
            yellow=steps(junction.yellow if config.yellow is None else config.yellow),
            all_red=steps(junction.all_red if config.all_red is None else config.all_red),
        )
        for junction in graph.junctions
    )
    features = config.features
    if not isinstance(features, str):
        features = f"custom:{getattr(features, '__name__', type(features).__name__)}"
    return ControlGraph(
        graph.lane_groups,
        graph.movements,
        graph.connectors,
        junctions,
        interval=steps(config.interval),
        min_green=steps(config.min_green),
        max_red=config.max_red,
        hold=steps(config.hold),
        interlock=config.interlock,
        step_length=scenario.step_length,
        left_hand=scenario.net.left_hand,
        features=features,
        sensing=config.sensing,
    )


def whole_steps(time: float, step_length: float) -> float:
    """``time`` rounded up to a multiple of the step length."""
    return round(math.ceil(time / step_length - 1e-6) * step_length, 3)


def millis(time: float) -> int:
    """SUMO's clock counts milliseconds. So does ours, where sums of floats would drift."""
    return round(time * 1000)
