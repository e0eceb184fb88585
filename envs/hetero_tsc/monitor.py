"""Watches every second of a run, in the same way whoever controls the lights."""

from pathlib import Path
from typing import Any

from lxml import etree

from hetero_phasegen import CROSSING
from hetero_tsc.graph import millis, whole_steps
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.traffic import RANGE_M


class Monitor:
    """Wait density, and the longest that anyone stood: at a red, and anywhere."""

    def __init__(self, sumo: Any, scenario: Scenario, now: int) -> None:
        self._sumo = sumo
        self._period = millis(whole_steps(1.0, scenario.step_length))
        self.due = now + self._period
        net = scenario.net
        self._lane_metres = sum(edge.length * len(edge.lanes) for edge in net.edges.values())
        self._states = dict.fromkeys(net.lights, "")
        self._red_since: dict[tuple[str, int], int] = {}
        self._crossings = {
            link.lane.rpartition("_")[0]: (light.id, link.signal)
            for light in net.lights.values()
            for link in light.links
            if link.turn == CROSSING
        }
        links = [link for light in net.lights.values() for link in light.links]
        self._signal_lanes = {lane for link in links for lane in (link.lane, *link.inside)}
        self._waiting = self._longest_red = self._longest_halt = 0.0
        self._looks = 0

    def look(self, now: int, counts: bool) -> None:
        self.due += self._period
        self._follow_signals(now - self._period)
        if not counts:
            return
        self._looks += 1
        vehicle, person = self._sumo.vehicle, self._sumo.person
        names = vehicle.getIDList()
        for name, waited in zip(names, map(vehicle.getWaitingTime, names)):
            if not waited:
                continue
            if not vehicle.getRoadID(name).startswith(":"):
                self._waiting += waited
            if waited > self._longest_halt:
                self._longest_halt = waited
            if waited > self._longest_red:
                for light, signal, distance, _ in vehicle.getNextTLS(name)[:1]:
                    if distance <= RANGE_M:
                        self._stood((light, signal), waited, now)
        for name in person.getIDList() if self._crossings else ():
            waited = person.getWaitingTime(name)
            if waited > self._longest_red and (at := self._crossings.get(person.getNextEdge(name))):
                self._stood(at, waited, now)

    def results(self, statistics: Path, collisions: Path) -> dict[str, float]:
        lanes = [collision.get("lane") for collision in etree.parse(collisions).iter("collision")]
        at_signals = sum(lane in self._signal_lanes for lane in lanes)
        return {
            "wait_density": self._waiting / max(1, self._looks) / self._lane_metres,
            "longest_red_s": self._longest_red,
            "longest_halt_s": self._longest_halt,
            "collisions": at_signals,
            "collisions_elsewhere": len(lanes) - at_signals,
            "emergency_brakings": int(
                etree.parse(statistics).find("safety").get("emergencyBraking")
            ),
        }

    def _follow_signals(self, since: int) -> None:
        read = self._sumo.trafficlight.getRedYellowGreenState
        for light, before in self._states.items():
            if (state := read(light)) != before:
                self._states[light] = state
                for signal, colour in enumerate(state):
                    if colour in "rus":
                        self._red_since.setdefault((light, signal), since)
                    else:
                        self._red_since.pop((light, signal), None)

    def _stood(self, at: tuple[str, int], waited: float, now: int) -> None:
        red = (now - self._red_since.get(at, now)) / 1000
        self._longest_red = max(self._longest_red, min(waited, red))
