"""A map in, a SUMO scenario out."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from hetero_phasegen import InputError, read_net
from hetero_tsc.config import EnvConfig, unknown
from hetero_tsc.maps.calibration import calibrate
from hetero_tsc.maps.clusters import join_tight_clusters
from hetero_tsc.maps.counts import fit_counts
from hetero_tsc.maps.folder import NET_FILE, ROUTES_FILE, check_folder, export
from hetero_tsc.maps.osm import ROAD_CLASSES, Box, StreetMap, read_map, write_map
from hetero_tsc.maps.overpass import OVERPASS_URL, download
from hetero_tsc.maps.side import is_left_hand
from hetero_tsc.scenarios.demand import RandomTrips, generate_demand
from hetero_tsc.scenarios.flows import RouteFlows
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND, GUESSED_PROGRAMS, Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import run_tool

ATTRIBUTION = (
    "Map data © OpenStreetMap contributors, ODbL 1.0: https://www.openstreetmap.org/copyright"
)
_EVERY_PASS = "--output.street-names", "--no-warnings", "--xml-validation", "never"
_NETCONVERT = (
    *("--geometry.remove", "--junctions.join", "--tls.guess-signals", "--tls.discard-simple"),
    *("--keep-edges.by-vclass", "passenger", "--keep-edges.components", 1, *_EVERY_PASS),
)
_RAMPS = ",".join(f"highway.{name}" for name in ROAD_CLASSES if name.endswith("_link"))
_JUNCTIONS = "--no-turnarounds.except-deadend", "--tls.join", "--tls.join-dist", 25
_PRESETS = {
    "default": ("--roundabouts.guess", "--osm.turn-lanes", *_JUNCTIONS),
    "paper": ("--no-turnarounds", "--remove-edges.by-type", _RAMPS),
}
_JOIN_M = 20.0


@dataclass(frozen=True)
class ImportSummary:
    """What was kept and what dropped. ``import.json`` holds the same."""

    roads_read: int
    roads_in_box: int
    roads_kept: int
    signal_nodes: int
    signals: int
    edges: int
    lane_km: float
    left_hand: bool
    demand: str

    def __str__(self) -> str:
        return (
            f"Roads: kept {self.roads_kept:,} of {self.roads_read:,} ways for cars. "
            f"{max(0, self.roads_read - self.roads_in_box):,} lie outside the box or lack nodes; "
            f"{self.roads_in_box - self.roads_kept:,} are fragments, closed to cars, or merged "
            f"into a junction or another road.\n"
            f"Network: {self.edges:,} edges, {self.lane_km:,.0f} lane-km, driving on the "
            f"{'left' if self.left_hand else 'right'}.\n"
            f"Signals: {self.signals:,}, from {self.signal_nodes:,} signal nodes; those at no "
            f"junction are dropped, and {GUESSED_PROGRAMS}.\n"
            f"Demand: {self.demand}.\n{ATTRIBUTION}"
        )


def map_scenario(path: Path, scratch: Scratch, calibrated: bool = True) -> Scenario:
    """What ``import_map`` makes of a file, but with new traffic for each seed."""
    streets = read_map(path)
    scenario = _build(streets, str(path), is_left_hand(streets), scratch)
    demand = generate_demand(scenario.net, scenario.net_file)
    scale = calibrate(replace(scenario, demand=demand))[0] if calibrated else 1.0
    return replace(scenario, demand=replace(demand, rate=demand.rate * scale), goals=demand.goals)


def import_map(
    file: str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    *,
    bbox: str | None = None,
    driving_side: str | None = None,
    demand_scale: float = 1.0,
    duration: float | None = None,
    counts: str | os.PathLike[str] | None = None,
    overpass_url: str = OVERPASS_URL,
    overwrite: bool = False,
    preset: str = "default",
    join: float = _JOIN_M,
    rate: float | None = None,
) -> ImportSummary:
    """Write ``scenario.sumocfg`` and its files into ``out``. Without a file, download ``bbox``.

    Junctions up to ``join`` m apart become one. ``rate`` fixes the demand, in veh/h.
    """
    out, box, scratch = Path(out), Box.parse(bbox) if bbox else None, Scratch()
    EnvConfig(demand_scale=demand_scale, duration=duration)  # checks them
    if driving_side not in (None, "left", "right"):
        raise InputError(f"driving_side must be left or right, not '{driving_side}'")
    _check_recipe(preset, join, rate, counts)
    check_folder(out, overwrite)
    if file:
        streets = read_map(Path(file), box)
    elif box:
        streets = read_map(download(box, scratch.path / "download.osm", overpass_url), box)
    else:
        raise InputError("give a map file, or --bbox to download one")
    left_hand = driving_side == "left" if driving_side else is_left_hand(streets)
    scenario = _build(streets, str(file or "the box"), left_hand, scratch, preset, join)
    routes, begin, end = scratch.path / ROUTES_FILE, 0.0, duration or scenario.end
    if counts:
        begin, end, fit = fit_counts(
            Path(counts), scenario.net, scenario.net_file, demand_scale, routes
        )
        end, how = begin + duration if duration else end, f"fitted to the counts, with {fit}"
    else:
        how = _write_generated(scenario, preset, rate, demand_scale, end, routes)
    summary = _summary(streets, scenario, how)
    export(scratch.path, out, begin, end, asdict(summary), ATTRIBUTION)
    return summary


def _write_generated(
    scenario: Scenario, preset: str, rate: float | None, scale: float, end: float, out: Path
) -> str:
    """Returns what the summary says of the demand."""
    demand: RouteFlows | RandomTrips
    if rate and preset == "paper":
        demand = RouteFlows.on(scenario.net, scenario.net_file, rate / 3600)
    else:
        demand = generate_demand(scenario.net, scenario.net_file)
    if rate:
        demand.write(out, np.random.default_rng(0), 0.0, end, scale * rate / 3600 / demand.rate)
        return f"generated, {rate * scale:,.0f} veh/h"
    level, trial = calibrate(replace(scenario, demand=demand))
    demand.write(out, np.random.default_rng(0), 0.0, end, level * scale)
    return (
        f"generated, {3600 * demand.rate * level * scale:,.0f} veh/h; at a scale of 1, "
        f"actuated control completes {trial.completion:.0%} of trips in a trial of 20 min"
    )


def _check_recipe(preset: str, join: object, rate: object, counts: object) -> None:
    if preset not in _PRESETS:
        raise unknown("preset", preset, _PRESETS)
    if not (isinstance(join, int | float) and 0 <= join <= 200):
        raise InputError(f"join must be from 0 to 200 m, not {join!r}")
    if rate is not None and not (isinstance(rate, int | float) and 1 <= rate <= 1e6):
        raise InputError(f"rate must be from 1 to 1,000,000 veh/h, not {rate!r}")
    if rate and counts:
        raise InputError("give either a rate or counts, not both")
    if preset == "paper" and not (rate or counts):
        raise InputError("the paper's import needs a rate, in veh/h")


def _build(
    streets: StreetMap,
    name: str,
    left_hand: bool,
    scratch: Scratch,
    preset: str = "default",
    join: float = _JOIN_M,
) -> Scenario:
    """The network, still without demand."""
    source, net_file = write_map(streets, scratch.path / "map.osm"), scratch.path / NET_FILE
    options = *_NETCONVERT, *_PRESETS[preset], "--junctions.join-dist", join
    options += "--lefthand", str(left_hand).lower()
    run_tool("netconvert", "--osm-files", source.name, "-o", NET_FILE, *options, cwd=scratch.path)
    if join and preset == "default":
        join_tight_clusters(net_file, *_JUNCTIONS, *_EVERY_PASS)
    net = read_net(net_file)
    if not net.lights:
        raise InputError(f"{name} has no traffic signals at any junction of its connected roads")
    notes = GENERATED_DEMAND, GUESSED_PROGRAMS, ATTRIBUTION
    return Scenario(name, net, net_file, scratch, end=1800.0, notes=notes)


def _summary(streets: StreetMap, scenario: Scenario, demand: str) -> ImportSummary:
    edges = scenario.net.edges
    return ImportSummary(
        roads_read=streets.roads_read,
        roads_in_box=len(streets.ways),
        roads_kept=len({name.lstrip("-").partition("#")[0] for name in edges}),
        signal_nodes=streets.signal_nodes,
        signals=len(scenario.net.lights),
        edges=len(edges),
        lane_km=round(sum(edge.length * len(edge.lanes) for edge in edges.values()) / 1000, 1),
        left_hand=scenario.net.left_hand,
        demand=demand,
    )
