"""Reads a user's SUMO files as they are, and writes nothing beside them."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from lxml import etree

from hetero_phasegen import InputError, Net, read_net
from hetero_phasegen.files import Element, open_input, root_tag, seconds, top_elements
from hetero_tsc.scenarios.demand import generate_demand
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND, GUESSED_PROGRAMS, Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import run_tool

_NOT_TRAFFIC = {"configuration", "output", "report", "traci_server", "gui_only"}  # config sections
FILE_OPTION = re.compile(r"([-.]files?|-path|^load-state|-distances)$")
_SINGLE = {"vehicle", "trip", "person", "container"}
_FLOWS = {"flow", "personFlow", "containerFlow"}
_WRONG_ROOTS = {"net", "osm", "configuration", "sumoConfiguration", "tripinfos", "html"}
_FLOW_SPAN_S = 86400.0  # SUMO's, for a flow without an end
_TAIL_S = 600.0  # without an end time, the last to depart get this long


def read_scenario(path: Path, routes: Sequence[Path], scratch: Scratch) -> Scenario:
    """The scenario of a ``.sumocfg`` or a network. ``routes`` replace those of a config."""
    tag = root_tag(path)
    if tag == "net":
        options, net_files = {}, [path.absolute()]
    elif tag.lower().endswith("configuration"):
        options = _read_options(path)
        net_files = _files(options.pop("net-file", ""), path)
        if len(net_files) != 1:
            raise InputError(f"{path} must name one net-file")
    else:
        raise InputError(f"{path} is not a SUMO network, a config or a map: it holds <{tag}>")
    listed = _files(options.pop("route-files", ""), path)
    routes = [route.absolute() for route in routes] or listed
    additionals = _files(options.pop("additional-files", ""), path)
    for name in filter(FILE_OPTION.search, options):
        options[name] = ",".join(str(_safe(f, scratch)) for f in _files(options[name], path))
    net = read_net(net_files[0], additionals)
    if not net.lights:
        raise InputError(f"{path} has no traffic signals to control")

    trips = _Trips(
        net, options.get("begin", "0"), lenient=options.get("ignore-route-errors") == "true"
    )
    for file in (*additionals, *routes):
        trips.read(file)
    if routes and not trips.count:
        raise InputError(f"there is no vehicle, trip or flow in {', '.join(map(str, routes))}")
    demand = None if trips.count else generate_demand(net, _safe(net_files[0], scratch))
    try:
        begin, end = _window(options.pop("begin", None), options.pop("end", "-1"), trips)
        step_length = seconds(options.pop("step-length", "1"))
        if not 0.001 <= step_length <= 60:
            raise ValueError(f"the step length is {step_length:g} s")
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    notes = [GENERATED_DEMAND] if demand or any(map(_is_generated, routes)) else []
    if _is_guessed(net_files[0]) and not trips.has_programs:
        notes.append(GUESSED_PROGRAMS)
    safe = {file: _safe(file, scratch) for file in (*routes, *additionals)}
    return Scenario(
        name=str(path),
        net=net,
        net_file=_safe(net_files[0], scratch),
        scratch=scratch,
        routes=tuple(safe[file] for file in routes),
        additionals=tuple(safe[file] for file in additionals),
        timetables=frozenset(safe[file] for file in trips.timetables),
        demand=demand,
        begin=begin,
        end=end,
        step_length=step_length,
        options=options,
        goals=demand.goals if demand else tuple(sorted(trips.goals & net.edges.keys())),
        notes=tuple(notes),
    )


def _read_options(path: Path) -> dict[str, str]:
    """The options that shape traffic. SUMO itself resolves their synonyms, and sorts them."""
    for _ in top_elements(path):  # for the clear error, if the file is broken
        pass
    saved = run_tool("sumo", "-c", path.name, "-C", "stdout", cwd=path.parent)
    options = {
        option.tag: unquote(option.get("value"))
        for section in etree.fromstring(saved.encode()).iterchildren("*")
        if section.tag not in _NOT_TRAFFIC
        for option in section.iterchildren("*")
    }
    if options.get("mesosim") == "true":
        raise InputError(f"{path} is mesoscopic, and signal control needs lanes and queues")
    return options


def _files(value: str, config: Path) -> list[Path]:
    return [config.absolute().parent / name.strip() for name in value.split(",") if name.strip()]


def _safe(path: Path, scratch: Scratch) -> Path:
    """SUMO splits paths at commas, decodes percent signs and takes a colon for a socket."""
    special = re.compile("[,;%$:]")
    alias = scratch.path / f"link{len(list(scratch.path.iterdir()))}"
    if special.search(os.path.splitdrive(path.parent)[1]):
        alias.symlink_to(path.parent, target_is_directory=True)
        return _safe(alias / path.name, scratch)
    if special.search(path.name):
        alias = alias.with_suffix(path.suffix)
        alias.symlink_to(path)
        return alias
    return path


@dataclass
class _Trips:
    """What the demand files hold. SUMO reads them as time passes, and would find faults late."""

    net: Net
    begin: str  # the config's, at which a flow begins unless it says otherwise
    lenient: bool
    count: int = 0
    first: float = math.inf  # s
    last: float = 0.0  # s
    goals: set[str] = field(default_factory=set)
    has_programs: bool = False
    timetables: set[Path] = field(default_factory=set)

    def read(self, path: Path) -> None:
        if (tag := root_tag(path)) in _WRONG_ROOTS:
            raise InputError(f"{path} is not a route or additional file: it holds <{tag}>")
        for top in top_elements(path):
            self.has_programs |= top.tag == "tlLogic"
            if top.tag == "wautJunction":
                self.timetables.add(path)
            for element in top.iter("route", *_SINGLE, *_FLOWS):
                try:
                    self._take(element, top)
                except ValueError as error:
                    raise InputError(f"{path}, line {element.sourceline}: {error}") from None

    def _take(self, element: Element, top: Element) -> None:
        get = element.get
        if element.tag in ("route", "trip", "flow"):
            edges = f"{get('from', '')} {get('via', '')} {get('edges', '')} {get('to', '')}".split()
            self.goals.update(edges[-1:])
            for edge in () if self.lenient else edges:
                if edge not in self.net.edges and edge not in self.net.other_edges:
                    raise ValueError(f"the route of '{top.get('id')}' uses unknown edge '{edge}'")
        if element.tag == "route":
            return
        self.count += 1
        start = get("depart") or get("begin") or top.get("begin", self.begin)
        if start[:1].isalpha():  # "triggered" and the like
            return
        first = last = seconds(start)
        if element.tag in _FLOWS:
            end = get("end") or top.get("end")
            last = seconds(end) if end else first + _flow_span(element)
        self.first, self.last = min(self.first, first), max(self.last, last)


def _flow_span(flow: Element) -> float:
    """How long a flow without an end takes to emit its number."""
    if period := flow.get("period"):
        rate = float(period[4:-1]) if period.startswith("exp(") else 1 / max(seconds(period), 1e-9)
    else:
        hourly = flow.get("vehsPerHour") or flow.get("perHour") or flow.get("personsPerHour") or 0
        rate = float(flow.get("probability", 0)) or float(hourly) / 3600
    return float(flow.get("number")) / rate if rate and flow.get("number") else _FLOW_SPAN_S


def _window(begin_text: str | None, end_text: str, trips: _Trips) -> tuple[float, float]:
    """The config's times. Where it has none, the episode spans the demand."""
    begin, end = seconds(begin_text or "0"), seconds(end_text)
    has_times = trips.first < math.inf
    if end < 0:
        if begin_text is None and has_times:
            begin = trips.first // 60 * 60
        end = math.ceil(trips.last + _TAIL_S) if has_times else begin + 3600
    if has_times and (trips.last < begin or trips.first >= end):
        raise ValueError(
            f"nothing departs while it runs: it begins at {begin:g} s, "
            f"and the demand spans {trips.first:g} to {trips.last:g} s"
        )
    if end <= begin:
        raise ValueError(f"it ends at {end:g} s, before it begins at {begin:g} s")
    return begin, end


def _header(path: Path) -> str:
    """The comment in which SUMO's programs record how they made a file."""
    with open_input(path) as stream:
        event, first = next(etree.iterparse(stream, events=("start", "comment")))
        return str(first.text) if event == "comment" else ""


def _is_guessed(net_file: Path) -> bool:
    header = _header(net_file)
    return ("<osm-files" in header or "netgenerate" in header) and "<tllogic-files" not in header


def _is_generated(route_file: Path) -> bool:
    header = _header(route_file)
    return "randomTrips" in header or GENERATED_DEMAND in header
