"""``phases``: each junction's movements, phases and timing."""

from collections.abc import Iterator
from typing import Any

from hetero_bench.terminal import print_table
from hetero_tsc import CROSSING, ControlGraph, Junction, Scenario

_TURNS = {
    "s": "straight",
    "l": "left",
    "L": "half left",
    "r": "right",
    "R": "half right",
    "t": "U-turn",
    CROSSING: "crossing",
}


def describe(graph: ControlGraph) -> list[dict[str, Any]]:
    """What ``--json`` writes: one object per junction."""
    return [
        {
            "id": junction.id,
            "yellow_s": junction.yellow,
            "all_red_s": junction.all_red,
            "phases": list(junction.phases),
            "fallback": junction.fallback or None,
            "movements": list(_movements(graph, junction)),
            "format_version": 1,
        }
        for junction in graph.junctions
    ]


def print_phases(scenario: Scenario, graph: ControlGraph) -> None:
    for junction in describe(graph):
        movements, phases = junction["movements"], junction["phases"]
        print(
            f"{junction['id']}: {len(movements)} movements, {len(phases)} phases, "
            f"yellow {junction['yellow_s']:g} s, all-red {junction['all_red_s']:g} s"
        )
        if junction["fallback"]:
            print(f"Native phases, because {junction['fallback']}.")
        rows = [
            [
                m["from"],
                m["to"],
                m["turn"],
                ",".join(map(str, m["signals"])),
                *m["service"].replace("r", "."),
            ]
            for m in movements
        ]
        print_table(["from", "to", "turn", "signals", *map(str, range(len(phases)))], rows, text=4)
        print()
    for light, why in scenario.net.skipped.items():
        print(f"{light} is left to SUMO: {why}.")
    print(
        f"{len(graph.junctions)} junctions, {len(graph.movements)} movements, "
        f"{len(graph.lane_groups)} lane groups. Columns are phases: G protected, g yielding, . red."
    )
    for note in scenario.notes:
        print(f"Note: {note}.")


def _movements(graph: ControlGraph, junction: Junction) -> Iterator[dict[str, Any]]:
    for column, row in enumerate(junction.movements):
        movement = graph.movements[row]
        service = junction.incidence[:, 2 * column : 2 * column + 2]
        yield {
            "from": movement.links[0].from_edge,
            "to": movement.links[0].to_edge,
            "turn": _TURNS.get(movement.turn, movement.turn),
            "signals": sorted({link.signal for link in movement.links}),
            "service": "".join(
                "G" if first else "g" if second else "r" for first, second in service
            ),
        }
