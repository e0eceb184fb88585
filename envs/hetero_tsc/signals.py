"""The state machine between the agents and SUMO. No action can get an illegal signal past it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import CROSSING, Junction, Net
from hetero_tsc.graph import ControlGraph, Indices, millis, whole_steps
from hetero_tsc.mask import Mask
from hetero_tsc.simulation import Running
from hetero_tsc.streams import Streams
from hetero_tsc.tools import fastest
from hetero_tsc.traffic import Count, Floats, Traffic
from hetero_tsc.transitions import Transition, plan_transition
from hetero_tsc.waits import Waits

# The new green is held while a vehicle in its way, within the junction, is slower than this,
_SLOW_M_S = 2.0
_GONE_M_S = 5.5  # or, once it is held, than this: one that has only just set off may stop again;
_CREEP_M_S, _PATIENCE_MS = 0.5, 3000  # but not if nobody there has been this fast for this long.
_LONG_M, _BRAKING_M_S2 = 10.0, 4.5
_NEVER = np.inf
_MAX_CACHED = 4096  # per light; crossings make the number of states all but endless
_PROTECTED, _RED_WAIT = map(int, (Count.PROTECTED, Count.RED_WAIT))
_PHASE_AGE, _PHASE = map(int, (Count.PHASE_AGE, Count.PHASE))


@dataclass(slots=True)
class _Light:
    junction: Junction
    id: str
    movements: slice
    streams: slice
    crossings: dict[int, list[int]]  # signal -> streams, for signals that only walkers use
    state: str = ""  # shown, or at the end of the running transition
    transitions: dict[tuple[str, str], Transition] = field(default_factory=dict)
    services: dict[str, tuple[Floats, NDArray[np.bool_]]] = field(default_factory=dict)


class Signals:
    """All controlled junctions. Python runs only where a signal changes; the rest is numpy."""

    def __init__(self, graph: ControlGraph, net: Net) -> None:
        self._graph = graph
        self._streams = streams = Streams(graph)
        self._lights = [_light(graph, streams, index) for index in range(len(graph.junctions))]
        self._mask, self._waits = Mask(graph, net, streams), Waits(graph, streams)
        self._min_green, self._hold = millis(graph.min_green), millis(graph.hold)
        self._second = millis(whole_steps(1.0, graph.step_length))

    def reset(self, simulation: Running, take_over: bool = False) -> None:
        """Every junction starts in its first phase, or goes on from what it shows."""
        self._simulation = simulation
        self._mean_speed = fastest(simulation.sumo, "lane", "getLastStepMeanSpeed")
        self._mean_length = fastest(simulation.sumo, "lane", "getLastStepLength")
        self._vehicles_on = fastest(simulation.sumo, "lane", "getLastStepVehicleNumber")
        # Junctions whose state can be due to change although their phase does not.
        self._unsettled = [
            i for i, light in enumerate(self._lights) if light.crossings or take_over
        ]
        self._show = simulation.sumo.trafficlight.setRedYellowGreenState
        self._events: list[tuple[int, int, Transition, int, int]] = []
        self._mask.reset()
        self._narrowed: set[int] = set()  # junctions that may have signals to reopen
        self._phase = np.zeros(len(self._lights), np.intp)
        self._green_since = np.full(len(self._lights), float(simulation.now))  # ms
        self._service = np.zeros((2, len(self._graph.movements)), np.float32)  # protected, yielding
        self._at_red = np.zeros(len(self._streams), bool)  # and some phase would serve it
        self._waits.reset()
        for index, light in enumerate(self._lights):
            if take_over:
                self._take_over(index, light)
            else:
                light.state = "r" * light.junction.light.signals
                self._aim(index, light, self._wanted(index, 0))
                self._show(light.id, light.state)

    def observe(self, traffic: Traffic) -> NDArray[np.int8]:
        """Fill in the signals' own counts, and return the joined action mask."""
        graph, counts = self._graph, traffic.counts.T
        counts[_PROTECTED:_RED_WAIT] = self._service
        self._waits.update(counts, traffic.elapsed, self._at_red)
        age = self._simulation.now - self._green_since
        counts[_PHASE_AGE] = (np.maximum(age, 0) / 1000).take(graph.junction_of)
        counts[_PHASE] = self._phase.take(graph.junction_of)

        self._free = age >= self._min_green
        return self._mask.update(traffic, self._phase, self._free, self._waits).view(np.int8)

    def act(self, actions: Indices) -> None:
        """Start the changes that ``actions`` [J] ask for. A masked action is replaced."""
        wanted, closed = self._mask.enforce(actions), self._mask.closed
        changed = (wanted != self._phase).nonzero()[0].tolist()
        if unsettled := [*self._unsettled, *self._narrowed, *closed]:
            changed = sorted({*changed, *(i for i in unsettled if self._free[i])})
            self._narrowed = self._narrowed.difference(changed).union(closed)
        self._phase = wanted
        for index in changed:
            light = self._lights[index]
            if (target := self._wanted(index, wanted[index])) != light.state:
                self._change(index, light, target)

    def advance(self, until: int) -> None:
        """Run the simulation to ``until`` (ms), stopping wherever a transition moves on."""
        events, simulation = self._events, self._simulation
        while events and events[0][0] <= until:
            time, index, transition, stage, moved = heappop(events)
            if time > simulation.now:
                simulation.advance(time)
            self._proceed(index, transition, stage, moved)
        simulation.advance(until)

    def _take_over(self, index: int, light: _Light) -> None:
        """A yellow starts anew and ends in red; greens stay for the minimum."""
        shown = self._simulation.sumo.trafficlight.getRedYellowGreenState(light.id)
        light.state = shown.translate(str.maketrans("yYoOsu", "gggGrr"))
        self._change(index, light, shown.translate(str.maketrans("yYoOsu", "rrgGrr")))
        agreeing = [sum(map(str.__eq__, light.state, state)) for state in light.junction.phases]
        self._phase[index] = np.argmax(agreeing)

    def _wanted(self, index: int, phase: int) -> str:
        """The phase's state, but for closed signals, and crossings that nobody has called."""
        light = self._lights[index]
        state, closed = light.junction.phases[phase], self._mask.closed.get(index, ())
        if not (light.crossings or closed):
            return state
        colours = list(state)
        for signal, streams in light.crossings.items():
            if light.state[signal] == "r" and not any(self._waits.waiting[s] for s in streams):
                colours[signal] = "r"
        for signal in closed:
            colours[signal] = "r"
        return "".join(colours)

    def _change(self, index: int, light: _Light, target: str) -> None:
        change = light.state, target
        if (transition := light.transitions.get(change)) is None:
            if len(light.transitions) == _MAX_CACHED:
                light.transitions.clear()
                light.services.clear()
            transition = plan_transition(light.junction, *change, self._graph.step_length)
            light.transitions[change] = transition
        self._aim(index, light, target)
        self._green_since[index] = _NEVER
        self._proceed(index, transition, 0, self._simulation.now)

    def _aim(self, index: int, light: _Light, state: str) -> None:
        if (service := light.services.get(state)) is None:
            streams = self._streams
            colours = np.array(list(state))[streams.signal[light.streams]]
            starts = streams.starts[light.movements] - light.streams.start
            protected, green = np.logical_or.reduceat([colours == "G", colours != "r"], starts, 1)
            service = light.services[state] = (
                np.array([protected, green & ~protected], np.float32),
                (colours == "r") & streams.served[index].any(axis=0),
            )
        light.state = state
        self._service[:, light.movements], self._at_red[light.streams] = service

    def _proceed(self, index: int, transition: Transition, stage: int, moved: int) -> None:
        """Show a stage of the transition. Stages beyond its last are seconds of holding.

        The hold lasts while the junction drains: ``moved`` is the last time (ms) that it did.
        """
        now, light = self._simulation.now, self._lights[index].id
        if transition.beside_green and self._needs_more_yellow(transition, stage):
            heappush(
                self._events, (now + self._second, index, transition, stage, moved + self._second)
            )
            return
        held = (stage - len(transition.stages)) * self._second
        if held < 0:
            state, length = transition.stages[stage]
            moved = now + length
        else:
            state, length = transition.cleared, self._second
            slow = _GONE_M_S if held else _SLOW_M_S
            is_held = held < self._hold and self._is_in_the_way(transition.watched, slow)
            if is_held and any(v > _CREEP_M_S for v in self._speeds(transition.closed)):
                moved = now
            if not is_held or now - moved >= _PATIENCE_MS:
                self._show(light, transition.target)
                self._green_since[index] = now
                return
        self._show(light, state)
        heappush(self._events, (now + length, index, transition, stage + 1, moved))

    def _needs_more_yellow(self, transition: Transition, stage: int) -> bool:
        """SUMO's drivers change from a green lane into a yellow one, even too late to stop."""
        if not 0 < stage <= len(transition.stages) or "y" not in transition.stages[stage - 1][0]:
            return False
        lanes, vehicle = self._simulation.sumo.lane, self._simulation.sumo.vehicle
        for lane in transition.beside_green:
            for name in lanes.getLastStepVehicleIDs(lane):
                speed, left = (
                    vehicle.getSpeed(name),
                    lanes.getLength(lane) - vehicle.getLanePosition(name),
                )
                if speed * (speed / _BRAKING_M_S2 - 1) / 2 > left + 1:
                    return True
        return False

    def _is_in_the_way(self, lanes: tuple[str, ...], slow: float) -> bool:
        """A long vehicle counts at any speed: in a turn, it sweeps over the lanes beside it."""
        return any(
            self._mean_speed(lane) < slow or self._mean_length(lane) > _LONG_M
            for lane in filter(self._vehicles_on, lanes)
        )

    def _speeds(self, lanes: tuple[str, ...]) -> Iterator[float]:
        """The mean speed on each of the lanes that holds a vehicle."""
        return map(self._mean_speed, filter(self._vehicles_on, lanes))


def _light(graph: ControlGraph, streams: Streams, index: int) -> _Light:
    junction, own = graph.junctions[index], streams.of_junction[index]
    roads = {link.signal for link in junction.light.links if link.turn != CROSSING}
    crossings: dict[int, list[int]] = {}
    for stream, signal in enumerate(streams.signal[own].tolist(), own.start):
        if signal not in roads:
            crossings.setdefault(signal, []).append(stream)
    rows = slice(junction.movements.start, junction.movements.stop)
    return _Light(junction, junction.id, rows, own, crossings)
