"""Reads the roads of an OpenStreetMap file, in any order and packing, and writes them sorted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from hetero_phasegen import InputError
from hetero_phasegen.files import open_input, root_tag
from hetero_tsc.tools import Row, write_xml, xml_tree

MAX_ROADS = 200_000
MAX_PBF_BYTES = 2**28  # about as much as the limit on unpacked XML
ROAD_CLASSES = (
    *(
        f"{main}{link}"
        for main in ("motorway", "trunk", "primary", "secondary", "tertiary")
        for link in ("", "_link")
    ),
    *("residential", "unclassified", "living_street"),
)
type Tags = dict[str, str]


class Box(NamedTuple):
    south: float
    west: float
    north: float
    east: float

    @classmethod
    def parse(cls, text: str) -> Box:
        try:
            box = cls(*map(float, text.split(",")))
            if -90 <= box.south < box.north <= 90 and -180 <= box.west < box.east <= 180:
                return box
        except TypeError, ValueError:
            pass
        raise InputError(f"bbox must be south,west,north,east in degrees, not '{text}'")

    def holds(self, lat: float, lon: float) -> bool:
        return self.south <= lat <= self.north and self.west <= lon <= self.east


class Node(NamedTuple):
    lat: float
    lon: float
    tags: Tags


class Way(NamedTuple):
    nodes: list[int]
    tags: Tags


@dataclass
class StreetMap:
    nodes: dict[int, Node] = field(default_factory=dict)
    ways: dict[int, Way] = field(default_factory=dict)
    restrictions: dict[int, tuple[list[tuple[str, int, str]], Tags]] = field(default_factory=dict)
    roads_read: int = 0  # before the cut

    @property
    def signal_nodes(self) -> int:
        return sum(node.tags.get("highway") == "traffic_signals" for node in self.nodes.values())


def is_map(path: Path) -> bool:
    return path.suffix.lower() == ".pbf" or root_tag(path) == "osm"


def read_map(path: Path, box: Box | None = None) -> StreetMap:
    """The roads for cars, cut where they leave ``box`` or where the file lacks their nodes."""
    if not is_map(path):
        raise InputError(f"{path} is not an OpenStreetMap file: it holds <{root_tag(path)}>")
    with open_input(path):
        if path.suffix.lower() == ".pbf" and path.stat().st_size > MAX_PBF_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_PBF_BYTES >> 20} MiB for a .pbf")
    try:
        whole = _read(path)
    except (RuntimeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} is cut off or damaged: {error}") from None
    cut = _cut(whole, box)
    if not cut.ways and box and whole.nodes:
        lats, lons, _ = zip(*whole.nodes.values())
        raise InputError(
            f"no road of {path} lies in the box; as south,west,north,east its roads span "
            f"{min(lats):.4f},{min(lons):.4f},{max(lats):.4f},{max(lons):.4f}"
        )
    if not cut.ways:
        raise InputError(f"{path} holds no road for cars")
    if len(cut.ways) > MAX_ROADS:
        raise InputError(f"{path} is over the limit of {MAX_ROADS:,} roads: cut it with --bbox")
    return cut


def write_map(streets: StreetMap, path: Path) -> Path:
    """netconvert needs nodes before ways, and ways before relations."""

    def tags(values: Tags) -> Iterator[Row]:
        return (("tag", {"k": key, "v": value}) for key, value in values.items())

    tree = xml_tree("osm", [], version="0.6")
    for number, node in sorted(streets.nodes.items()):
        tree.append(xml_tree("node", tags(node.tags), id=number, lat=node.lat, lon=node.lon))
    for number, way in sorted(streets.ways.items()):
        refs: list[Row] = [("nd", {"ref": ref}) for ref in way.nodes]
        tree.append(xml_tree("way", [*refs, *tags(way.tags)], id=number))
    for number, (members, values) in sorted(streets.restrictions.items()):
        parts: list[Row] = [("member", {"type": t, "ref": n, "role": r}) for t, n, r in members]
        tree.append(xml_tree("relation", [*parts, *tags(values)], id=number))
    return write_xml(path, tree)


def _read(path: Path) -> StreetMap:
    """Two passes, since nodes may come after the ways that use them."""
    import osmium  # slow to import

    suffix = path.suffix.lower()
    packing = {".pbf": "pbf", ".gz": "osm.gz", ".bz2": "osm.bz2"}.get(suffix, "osm")
    file = osmium.io.File(str(path.absolute()), packing)
    streets = StreetMap()
    wanted = [*(("highway", name) for name in ROAD_CLASSES), ("type", "restriction")]
    item: Any
    first_pass = osmium.FileProcessor(file, osmium.osm.WAY | osmium.osm.RELATION)
    for item in first_pass.with_filter(osmium.filter.TagFilter(*wanted)):
        if item.is_way() and item.tags.get("area") != "yes" and "highway" in item.tags:
            streets.ways[item.id] = Way([node.ref for node in item.nodes], dict(item.tags))
        elif item.is_relation() and item.tags.get("type") == "restriction":
            kinds = {"n": "node", "w": "way", "r": "relation"}
            members = [(kinds[member.type], member.ref, member.role) for member in item.members]
            streets.restrictions[item.id] = members, dict(item.tags)
    used = {ref for way in streets.ways.values() for ref in way.nodes}
    for item in osmium.FileProcessor(file, osmium.osm.NODE):
        if item.id in used and item.location.valid():
            streets.nodes[item.id] = Node(
                item.lat, item.lon, dict(item.tags) if len(item.tags) else {}
            )
    return streets


def _cut(whole: StreetMap, box: Box | None) -> StreetMap:
    inside = {n for n, node in whole.nodes.items() if not box or box.holds(node.lat, node.lon)}
    cut = StreetMap(restrictions=whole.restrictions, roads_read=len(whole.ways))
    spare = max(whole.ways, default=0)  # ids for the later pieces of a way
    for number, way in sorted(whole.ways.items()):
        runs = (list(run) for is_in, run in groupby(way.nodes, inside.__contains__) if is_in)
        for piece, run in enumerate(run for run in runs if len(run) > 1):
            spare += piece > 0
            cut.ways[spare if piece else number] = Way(run, way.tags)
            cut.nodes.update((ref, whole.nodes[ref]) for ref in run)
    return cut
