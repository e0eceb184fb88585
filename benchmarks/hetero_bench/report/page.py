"""Puts the page together."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from lxml import etree

from hetero_bench.report import charts, payload
from hetero_bench.summary import Summary
from hetero_tsc import ControlGraph, Scenario, write_whole
from hetero_tsc.geometry import Geometry, read_geometry
from hetero_tsc.tracer import EDGES_FILE, REPLAY_FILE

_LISTED = 5  # roads that gain most, and as many that lose most


def write_phases_page(path: Path, scenario: Scenario, graph: ControlGraph) -> None:
    """The junction drawings alone."""
    data = {"junctions": payload.junctions(graph, read_geometry(scenario.net_file)), "runs": []}
    _write(path, scenario, data, summary=None)


def write_report(
    path: Path,
    scenario: Scenario,
    graph: ControlGraph,
    summary: Summary,
    traces: Mapping[str, Path],
) -> None:
    """``traces`` holds, by agent, the folder of its run on the first seed."""
    geometry = read_geometry(scenario.net_file)
    traces = {agent: folder for agent, folder in traces.items() if (folder / REPLAY_FILE).exists()}
    pair = [agent for agent in dict.fromkeys((summary.base, summary.subject)) if agent in traces]
    data = {
        "junctions": payload.junctions(graph, geometry),
        "roads": payload.roads(geometry),
        "runs": [payload.replay(agent, traces[agent], graph, geometry) for agent in pair],
    }
    queues = {}
    for agent, folder in traces.items():
        with np.load(folder / REPLAY_FILE) as saved:
            queues[agent] = saved["times"], saved["queued"]
    _write(
        path,
        scenario,
        data,
        summary=summary,
        bars=charts.delay_bars(summary.delays()),
        queues=charts.queue_lines(queues) if queues else None,
        change=_change(scenario, graph, geometry, *map(traces.__getitem__, pair))
        if len(pair) == 2
        else None,
    )


def _change(
    scenario: Scenario, graph: ControlGraph, geometry: Geometry, before: Path, after: Path
) -> dict[str, Any]:
    edges, lost = scenario.net.edges, [_minutes_lost(folder) for folder in (before, after)]
    minutes = np.array([lost[1].get(name, 0) - lost[0].get(name, 0) for name in edges])
    lines = [geometry.lanes[edge.lanes[0]] for edge in edges.values()]
    signals = [
        np.mean([geometry.path(x, 0.1)[1] for x in j.light.links], axis=0) for j in graph.junctions
    ]
    by_street: dict[str, float] = defaultdict(float)
    for name, change in zip(edges, minutes):
        by_street[geometry.streets.get(name, name)] += change
    ranked = sorted(by_street.items(), key=lambda street: street[1])
    return {
        "map": charts.change_map(lines, minutes, np.array(signals)),
        "gains": [street for street in ranked[:_LISTED] if street[1] <= -0.05],
        "losses": [street for street in ranked[::-1][:_LISTED] if street[1] >= 0.05],
    }


def _minutes_lost(trace: Path) -> dict[str, float]:
    edges = etree.parse(trace / EDGES_FILE).iter("edge")
    return {edge.get("id"): float(edge.get("timeLoss", 0)) / 60 for edge in edges}


def _write(path: Path, scenario: Scenario, data: payload.Json, **values: Any) -> None:
    loader = PackageLoader(__package__, "web")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("page.html").render(
        scenario=scenario, data=payload.pack(data), **values
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, page.encode())
