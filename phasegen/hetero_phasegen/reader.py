"""Reads a SUMO network with sumolib, and the programs that additional files put in force."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hetero_phasegen.errors import InputError
from hetero_phasegen.files import Element, top_elements
from hetero_phasegen.net import CROSSING, Edge, Light, Link, Net, Turn
from hetero_phasegen.programs import Program, read_program

MAX_EDGES = 500_000
MAX_LIGHTS = 10_000
MAX_SIGNALS_PER_LIGHT = 512

Connection = Any  # sumolib's objects have no type information
Node = Any


def read_net(path: Path, additionals: Iterable[Path] = ()) -> Net:
    """Read a ``.net.xml[.gz]``. As in SUMO, a light runs the last program loaded for it."""
    parser = _Parser()
    parser.read(path, top_elements(path, {"net"}, "a SUMO network"))
    for additional in additionals:
        parser.read(additional, (e for e in top_elements(additional) if e.tag == "tlLogic"))
    try:
        return parser.finish()
    except (KeyError, IndexError) as error:
        raise InputError(f"{path} is not a consistent SUMO network: it lacks {error}") from None


class _Parser:
    """Feeds sumolib, and keeps what sumolib drops: NEMA's times and the internal junctions."""

    def __init__(self) -> None:
        from sumolib.net import NetReader  # slow to import

        self.reader = NetReader(withInternal=True, withPedestrianConnections=True)
        self.programs: dict[str, Program] = {}
        self.watched: dict[str, set[str]] = {}  # lane after a waiting point -> lanes seen from it
        self.opposite: dict[str, str] = {}  # an edge with a two-way lane -> its other direction
        self.left_hand = False
        self.edge_ids: set[str] = set()

    def read(self, path: Path, elements: Iterator[Element]) -> None:
        for element in elements:
            try:
                self._take(element)
            except (KeyError, IndexError, ValueError, AttributeError, TypeError) as error:
                raise InputError(
                    f"{path}, line {element.sourceline}: cannot use <{element.tag}>: {error}"
                ) from None

    def _take(self, element: Element) -> None:
        if element.tag == "tlLogic":
            if (program := read_program(element)).stages:
                self.programs[element.attrib["id"]] = program
            if len(self.programs) > MAX_LIGHTS:
                raise ValueError(f"the limit is {MAX_LIGHTS:,} traffic lights")
        elif element.tag == "junction" and element.get("type") == "internal":
            lanes = f"{element.get('incLanes', '')} {element.get('intLanes', '')}"
            self.watched[element.get("id")] = set(lanes.split())
        else:
            if element.tag == "location":
                self.left_hand = element.getparent().get("lefthand") in ("true", "1")
            if element.tag == "edge" and not element.attrib["id"].startswith(":"):
                self.edge_ids.add(element.get("id"))
                if opposite := element.get("bidi"):
                    self.opposite[element.get("id")] = opposite
            if len(self.edge_ids) > MAX_EDGES:
                raise ValueError(f"the limit is {MAX_EDGES:,} edges")
            self._feed(element)

    def _feed(self, element: Element) -> None:
        attributes = dict(element.attrib)
        attributes.pop("shape", None)  # unused, and a quarter of the reading time
        self.reader.startElement(element.tag, attributes)
        for child in element:
            self._feed(child)
        self.reader.endElement(element.tag)

    def finish(self) -> Net:
        net = self.reader.getNet()
        edges = {
            edge.getID(): road
            for edge in net.getEdges(withInternal=False)
            if (road := _edge(edge)) is not None
        }
        nodes_of: dict[str, dict[str, Node]] = defaultdict(dict)
        skipped = {}
        for edge in net.getEdges():
            for connections in edge.getOutgoing().values():
                for light in filter(None, (c.getTLSID() for c in connections)):
                    node = edge.getToNode()
                    if node.getType() in ("rail_signal", "rail_crossing"):
                        skipped[light] = "a " + node.getType().replace("_", " ")
                    elif light not in self.programs:
                        skipped[light] = "it has no program"
                    else:
                        nodes_of[light][node.getID()] = node
        lights = {
            name: self._light(net, name, list(nodes_of[name].values())) for name in sorted(nodes_of)
        }
        for name in self.programs.keys() - lights.keys() - skipped.keys():
            skipped[name] = "its program controls no link"
        inner = {
            lane.getID(): _length_onward(net, lane.getID())
            for edge in net.getEdges()
            if edge.getFunction() == "internal"
            for lane in edge.getLanes()
        }
        turns = tuple(_turns(net, edges, lights, inner))
        others = frozenset(self.edge_ids - edges.keys())
        return Net(
            edges, others, turns, inner, lights, self.left_hand, dict(sorted(skipped.items()))
        )

    def _light(self, net: Any, name: str, nodes: list[Node]) -> Light:
        found = [
            (link, node, request, connection)
            for node in nodes
            for request, connection in enumerate(_requests(net, node))
            for link in _links(net, name, connection, self.opposite)
        ]
        program = self.programs[name]
        widths = {len(stage.state) for stage in program.stages}
        if len(widths) > 1 or any(link.signal >= min(widths) for link, *_ in found):
            raise InputError(f"the program of light '{name}' does not have a signal for each link")
        if max(len(found), *widths) > MAX_SIGNALS_PER_LIGHT:
            raise InputError(f"light '{name}' is over the limit of {MAX_SIGNALS_PER_LIGHT} links")
        found.sort(key=lambda entry: entry[0].signal)
        links = tuple(entry[0] for entry in found)
        foes, yields, unseen = np.zeros((3, len(links), len(links)), bool)
        minor = np.zeros(len(links), bool)
        for node in filter(_is_regulated, nodes):
            here = [i for i, entry in enumerate(found) if entry[1] is node]
            requests = [found[i][2] for i in here]
            response = _matrix(node._prohibits)
            foes[np.ix_(here, here)] = _matrix(node._foes)[np.ix_(requests, requests)]
            yields[np.ix_(here, here)] = response[np.ix_(requests, requests)]
            free = [i for i, c in enumerate(_requests(net, node)) if not c.getTLSID()]
            minor[here] = response[np.ix_(requests, free)].any(axis=1)
        for a, b in zip(*np.nonzero(yields)):
            if len(links[a].inside) > 1:
                unseen[a, b] = links[b].lane not in self.watched.get(links[a].inside[1], ())
        foes |= foes.T
        against = np.array([self.opposite.get(link.from_edge, "") for link in links])
        enters = against[:, None] == np.array([link.to_edge for link in links])
        head_on = foes & (enters | enters.T)
        regulated = all(map(_is_regulated, nodes))
        return Light(name, links, program, foes, yields, unseen, head_on, minor, regulated)


def _edge(edge: Any) -> Edge | None:
    lanes = [lane for lane in edge.getLanes() if set(lane.getPermissions()) - {"pedestrian"}]
    if not lanes:
        return None
    return Edge(
        lanes=tuple(lane.getID() for lane in lanes),
        length=lanes[0].getLength(),
        speed=max(0.1, *(lane.getSpeed() for lane in lanes)),
        takes_cars=any(lane.allows("passenger") for lane in lanes),
        kind=edge.getType(),
    )


def _turns(
    net: Any, edges: dict[str, Edge], lights: dict[str, Light], inner: dict[str, float]
) -> Iterator[Turn]:
    for name in edges:
        for target, connections in net.getEdge(name).getOutgoing().items():
            if target.getID() in edges:
                light = next((c.getTLSID() for c in connections if c.getTLSID() in lights), "")
                takes_cars = any(
                    part.allows("passenger")
                    and part.getFromLane().allows("passenger")
                    and part.getToLane().allows("passenger")
                    for part in connections
                )
                is_turnaround = connections[0].getDirection() in "tT"
                length = inner.get(connections[0].getViaLaneID(), 0.0)
                yield Turn(name, target.getID(), light, length, is_turnaround, takes_cars)


def _length_onward(net: Any, name: str) -> float:
    lane = net.getLane(name)
    onward = [_length_onward(net, via) for c in lane.getOutgoing() if (via := c.getViaLaneID())]
    return float(lane.getLength() + sum(onward[:1]))


def _requests(net: Any, node: Node) -> list[Connection]:
    """A junction's connections in the order of its foe matrix, which is not signal order."""
    return [
        connection
        for lane in filter(None, node._incLanes)
        for connection in net.getLane(lane).getOutgoing()
        if connection.getTo().getFunction() != "walkingarea"
        and (
            connection.getFrom().getFunction() != "walkingarea"
            or connection.getTo().getFunction() == "crossing"
        )
    ]


def _links(net: Any, light: str, connection: Connection, opposite: dict[str, str]) -> list[Link]:
    """A link for each signal on the connection: crossings and two-stage turns can have two."""
    start, end = connection.getFromLane(), connection.getToLane()
    is_crossing = connection.getTo().getFunction() == "crossing"
    inside, parts = [], [connection]
    if is_crossing:
        inside, parts = [end], [connection, *end.getOutgoing()]
        start, end = end, parts[-1].getToLane()
    while not is_crossing and parts[-1].getViaLaneID():
        inside.append(net.getLane(parts[-1].getViaLaneID()))
        parts.append(inside[-1].getOutgoing()[0])
    signals = {part.getTLLinkIndex() for part in parts if part.getTLSID() == light}
    return [
        Link(
            signal=signal,
            from_edge=connection.getFrom().getID(),
            to_edge=end.getEdge().getID(),
            lane=start.getID(),
            to_lane=end.getID(),
            turn=CROSSING if is_crossing else connection.getDirection().replace("T", "t"),
            inside=tuple(lane.getID() for lane in inside),
            length=sum(lane.getLength() for lane in inside),
            speed=start.getSpeed(),
            oncoming=tuple(_oncoming(net, connection, opposite)),
        )
        for signal in sorted(signals)
        if signal >= 0
    ]


def _oncoming(net: Any, connection: Connection, opposite: dict[str, str]) -> Iterator[str]:
    """Along a two-way lane up to its end or fork. It is the innermost lane of its edges."""
    edge, seen = connection.getTo(), set()
    if connection.getFrom().getID() in opposite or connection.getToLane() != edge.getLanes()[-1]:
        return
    while (other := opposite.get(edge.getID())) and other not in seen:
        seen.add(other)
        lane = net.getEdge(other).getLanes()[-1]
        yield lane.getID()
        yield from (way.getID() for way in lane.getIncoming() if way.getEdge().isSpecial())
        onward = [e for e in edge.getOutgoing() if e.getID() in opposite and e.getID() != other]
        if len(onward) != 1:
            return
        (edge,) = onward


def _is_regulated(node: Node) -> bool:
    return bool(node._foes) and node.getType() != "traffic_light_unregulated"


def _matrix(rows: dict[int, str]) -> np.ndarray:
    """SUMO writes each row as bits from right to left."""
    return np.array([[bit == "1" for bit in rows[i][::-1]] for i in range(len(rows))])
