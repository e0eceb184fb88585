"""The controllers that SUMO runs by itself: the own programs, actuated and delay-based."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hetero_phasegen import Junction
from hetero_phasegen.programs import green_stages
from hetero_tsc.config import EnvConfig, unknown
from hetero_tsc.graph import control_graph
from hetero_tsc.metrics import Metrics
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.simulation import Records, Simulation
from hetero_tsc.tools import Row, xml_tree
from hetero_tsc.transitions import plan_transition

REFERENCES = {"own": "", "actuated": "actuated", "delay-based": "delay_based"}  # SUMO's names
_GREEN_S = {"minDur": 5.0, "maxDur": 50.0}


def run_reference(
    name: str, scenario: Scenario, config: EnvConfig, seed: int, records: Records | None = None
) -> Metrics:
    """One episode in this process, on the traffic that an env gets from ``seed``."""
    if name not in REFERENCES:
        raise unknown("reference", name, REFERENCES)
    programs = []
    if logic := REFERENCES[name]:
        graph = control_graph(scenario, replace(config, phases="native", yellow=None, all_red=None))
        programs = [_program(junction, logic, graph.step_length) for junction in graph.junctions]
    taken = [program.get("id") for program in programs]
    records = replace(records, trips=True) if records else Records(monitor=True)
    simulation = Simulation(scenario, config, seed, records, programs=programs, taken=taken)
    try:
        simulation.advance(simulation.end)
        return simulation.finish()
    finally:
        simulation.close()


def _program(junction: Junction, logic: str, step_length: float) -> Any:
    """The own phases and transitions. The logics act only on phases with a range of lengths."""
    is_nema = junction.light.program.kind == "NEMA"
    stages = _nema_stages(junction, step_length) if is_nema else _own_stages(junction)
    return xml_tree("tlLogic", stages, id=junction.id, type=logic, programID="hetero-tsc", offset=0)


def _own_stages(junction: Junction) -> Iterator[Row]:
    program = junction.light.program
    greens = green_stages(program)
    for index, stage in enumerate(program.stages):
        values: dict[str, object] = {"state": stage.state, "duration": stage.duration}
        # A fixed stage of a few seconds staggers a start or an end, and is no green to extend.
        if index in greens and (
            stage.duration >= _GREEN_S["minDur"] or "minDur" in stage.attributes
        ):
            values |= _GREEN_S
        if "next" in stage.attributes:
            values["next"] = stage.attributes["next"]
        yield "phase", values


def _nema_stages(junction: Junction, step_length: float) -> Iterator[Row]:
    """A NEMA program has no transitions to copy. Its right turns on red stay as they are."""
    stages = junction.light.program.stages
    on_red = {i for stage in stages for i, colour in enumerate(stage.state) if colour == "s"}

    def shown(state: str) -> str:
        return "".join("s" if c == "r" and i in on_red else c for i, c in enumerate(state))

    for green, following in zip(junction.phases, junction.phases[1:] + junction.phases[:1]):
        yield "phase", {"state": shown(green), "duration": _GREEN_S["minDur"], **_GREEN_S}
        for state, length in plan_transition(junction, green, following, step_length).stages:
            yield "phase", {"state": shown(state), "duration": length / 1000}
