"""Fits demand to traffic counts, with SUMO's routeSampler."""

from collections.abc import Sequence
from pathlib import Path

from hetero_phasegen import InputError, Net
from hetero_phasegen.files import seconds, top_elements
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import Row, run_tool, write_xml, xml_tree


def fit_counts(
    counts: Path, net: Net, routes: Sequence[str], scale: float, out: Path
) -> tuple[float, float, str]:
    """Write vehicles on ``routes`` to ``out``. Returns the counts' begin, end, and the fit."""
    scratch = Scratch()
    kinds = {"edge": xml_tree("data", []), "edgeRelation": xml_tree("data", [])}
    times: list[float] = []
    for interval in top_elements(counts):
        if interval.tag != "interval":
            continue
        try:
            span = {end: seconds(interval.attrib[end]) for end in ("begin", "end")}
            for tag, tree in kinds.items():
                if rows := [_count(dict(e.attrib), tag, net, scale) for e in interval.iter(tag)]:
                    tree.append(xml_tree("interval", rows, **span))
                    times += span.values()
        except (KeyError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{counts}, interval at line {interval.sourceline}: {cause}") from None
    if not times:
        raise InputError(f"{counts} holds no <interval> with <edge> or <edgeRelation> counts")
    candidates = xml_tree(
        "routes", (("route", {"id": n, "edges": r}) for n, r in enumerate(routes))
    )
    arguments: list[object] = ["-r", write_xml(scratch.path / "routes.xml", candidates).name]
    for flag, (tag, tree) in zip(("--edgedata-files", "--turn-files"), kinds.items()):
        if len(tree):
            arguments += [flag, write_xml(scratch.path / f"{tag}.xml", tree).name]
    printed = run_tool(
        "routeSampler.py",
        *(*arguments, "-o", out, "--edgedata-attribute", "count", "--seed", 0),
        *("--attributes", 'departLane="best" departSpeed="max"'),
        cwd=scratch.path,
    )
    fits = [line.partition("achieving ")[2] for line in printed.splitlines() if "achieving" in line]
    if not any(element.tag == "vehicle" for element in top_elements(out)):
        raise InputError(f"no route passes the places that {counts} counts")
    return min(times), max(times), fits[-1] if fits else ""


def _count(values: dict[str, str], tag: str, net: Net, scale: float) -> Row:
    place = {key: values[key] for key in (("id",) if tag == "edge" else ("from", "to"))}
    for edge in place.values():
        if edge not in net.edges:
            raise ValueError(f"edge '{edge}' is not in the imported network")
    count = float(values.get("entered") or values["count"])
    if not 0 <= count < 1e7:
        raise ValueError(f"{count:g} is not a count")
    return tag, {**place, "count": round(count * scale)}
