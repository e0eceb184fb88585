"""Fits demand to traffic counts, with SUMO's routeSampler."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hetero_phasegen import InputError, Net
from hetero_phasegen.files import seconds, top_elements
from hetero_tsc.scenarios.demand import direct_routes, generate_demand
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import run_tool, write_xml, xml_tree

type Place = tuple[str, ...]  # an edge, or a turn's two
_KINDS = {"edge": (("id",), "--edgedata-files"), "edgeRelation": (("from", "to"), "--turn-files")}
_GOOD_GEH = 5


class _Interval(NamedTuple):
    begin: float
    end: float
    counts: list[tuple[Place, int]]


def fit_counts(
    counts: Path, net: Net, net_file: Path, scale: float, out: Path
) -> tuple[float, float, str]:
    """Write vehicles that pass as counted to ``out``. Returns the begin, the end and the fit."""
    scratch, intervals = Scratch(), _read(counts, net, scale)
    places = {place for interval in intervals for place, count in interval.counts if count}
    if not places:
        raise InputError(
            f"{counts} holds no <interval> with <edge> or <edgeRelation> counts over 0"
        )
    routes = enumerate(map(" ".join, _candidates(net, net_file, sorted(places))))
    candidates = xml_tree("routes", (("route", {"id": n, "edges": r}) for n, r in routes))
    arguments: list[object] = ["-r", write_xml(scratch.path / "routes.xml", candidates).name]
    for tag, (keys, flag) in _KINDS.items():
        tree = xml_tree("data", [])
        for begin, end, counted in intervals:
            own = ((place, count) for place, count in counted if len(place) == len(keys))
            if rows := [(tag, {**dict(zip(keys, place)), "count": count}) for place, count in own]:
                tree.append(xml_tree("interval", rows, begin=begin, end=end))
        if len(tree):
            arguments += [flag, write_xml(scratch.path / f"{tag}.xml", tree).name]
    run_tool(
        "routeSampler.py",
        *(*arguments, "-o", out, "--edgedata-attribute", "count", "--seed", 0),
        *("--attributes", 'departLane="best" departSpeed="max"', "--mismatch-output", "fit.xml"),
        cwd=scratch.path,
    )
    if not any(element.tag == "vehicle" for element in top_elements(out)):
        raise InputError(f"no route passes the places that {counts} counts")
    begins, ends, _ = zip(*intervals)
    return min(begins), max(ends), _fit(scratch.path / "fit.xml")


def _read(counts: Path, net: Net, scale: float) -> list[_Interval]:
    turns = {(turn.from_edge, turn.to_edge) for turn in net.turns if turn.takes_cars}

    def read(values: dict[str, str], keys: tuple[str, ...]) -> tuple[Place, int]:
        place = tuple(values[key] for key in keys)
        for edge in place:
            if edge not in net.edges:
                raise ValueError(f"edge '{edge}' is not in the imported network")
        count = float(values.get("entered") or values["count"])
        if not 0 <= count < 1e7:
            raise ValueError(f"{count:g} is not a count")
        if count and len(place) == 2 and place not in turns:
            raise ValueError("the imported network has no turn from '{}' to '{}'".format(*place))
        return place, round(count * scale)

    intervals = []
    for element in top_elements(counts):
        if element.tag != "interval":
            continue
        try:
            begin, end = (seconds(element.attrib[key]) for key in ("begin", "end"))
            if end <= begin:
                raise ValueError("it does not end after it begins")
            if rows := [read(dict(e.attrib), _KINDS[e.tag][0]) for e in element.iter(*_KINDS)]:
                intervals.append(_Interval(begin, end, rows))
        except (KeyError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{counts}, interval at line {element.sourceline}: {cause}") from None
    return intervals


def _candidates(net: Net, net_file: Path, places: Iterable[Place]) -> list[list[str]]:
    """Generated routes that do not double back, and one for each place that none of them passes."""
    generated = [route.split() for route in generate_demand(net, net_file, whole=True).routes]
    routes = list(direct_routes(net, net_file, generated))
    passed = {place for route in routes for place in (*zip(route), *pairwise(route))}
    ways_in, ways_out = defaultdict(list), defaultdict(list)
    missed = [place for place in places if place not in passed]
    wanted = {edge for place in missed for edge in place}
    for route in generated:
        for at, edge in enumerate(route):
            if edge in wanted:
                ways_in[edge].append(route[:at])
                ways_out[edge].append(route[at + 1 :])
    for place in missed:
        before = min(ways_in[place[0]], key=len, default=[])
        routes.append([*before, *place, *min(ways_out[place[-1]], key=len, default=[])])
    return routes


def _fit(mismatch: Path) -> str:
    """Over all intervals."""
    rows = [dict(row.attrib) for interval in top_elements(mismatch) for row in interval]
    counted, missing = (
        sum(float(row[key]) for row in rows) for key in ("measuredCount", "deficit")
    )
    good = sum(float(row["GEH"]) < _GOOD_GEH for row in rows)
    return (
        f"{counted - missing:,.0f} of {counted:,.0f} passages, "
        f"and a GEH under {_GOOD_GEH} for {good:,} of {len(rows):,} counts"
    )
