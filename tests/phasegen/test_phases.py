"""Phases against brute force, with conflicts read from sumolib by a route of their own."""

from itertools import combinations, product

import numpy as np
import pytest
import sumolib

import hetero_tsc
from helpers import netgenerate
from hetero_phasegen import MAX_PHASES, build_graph, build_phases, read_net
from hetero_phasegen.cliques import maximal_cliques, members
from hetero_tsc.scenarios.plain import build_net


class Reference:
    """The rules for one unjoined light, link by link."""

    def __init__(self, net, light):
        node = net.getNode(light)
        self.links = {c.getTLLinkIndex(): c for c in node.getConnections() if c.getTLSID()}
        self.request = {i: node.getLinkIndex(c) for i, c in self.links.items()}
        self.node = node
        self.own = [p.state for p in net.getTLS(light).getPrograms()["0"].getPhases()]

    def foes(self, a, b):
        a, b = self.request[a], self.request[b]
        return self.node.areFoes(a, b) or self.node.areFoes(b, a)

    def yields(self, a, b):
        return self.node.forbids(self.links[b], self.links[a])

    def conflict(self, a, b):
        one, other = self.links[a], self.links[b]
        if one.getFrom() is other.getFrom():
            return False
        return self.foes(a, b) or one.getTo() is other.getTo()

    def licensed(self, a, b):
        if not self.foes(a, b):
            return any(state[a] in "Gg" and state[b] in "Gg" for state in self.own)
        return any(
            self.yields(x, y) and not self.yields(y, x) and state[x] == "g" and state[y] in "Gg"
            for x, y in ((a, b), (b, a))
            for state in self.own
        )

    def groups(self):
        groups = [{index} for index in self.links]
        for (a, one), (b, other) in combinations(self.links.items(), 2):
            same_way = one.getFrom() is other.getFrom() and one.getToLane() is other.getToLane()
            if one.getFromLane() is other.getFromLane() or same_way:
                tied = set().union(*(g for g in groups if a in g or b in g))
                groups = [g for g in groups if not g & tied] + [tied]
        return groups

    def maximal_sets(self, permissive):
        barred = {
            pair
            for pair in combinations(sorted(self.links), 2)
            if self.conflict(*pair) and not (permissive and self.licensed(*pair))
        }
        legal = [frozenset()]
        for group in self.groups():
            grown = (green | group for green in legal)
            legal += [g for g in grown if barred.isdisjoint(combinations(sorted(g), 2))]
        return {green for green in legal if not any(green < other for other in legal)}

    def has_cycle(self, green):
        waits = np.array([[self.yields(a, b) for b in green] for a in green], float)
        return np.linalg.matrix_power(waits * (1 - waits.T), len(green)).any()


def greens(states):
    return {frozenset(i for i, colour in enumerate(state) if colour != "r") for state in states}


@pytest.fixture(scope="module", params=range(8))
def generated(request, tmp_path_factory):
    seed = request.param
    path = netgenerate(
        tmp_path_factory.mktemp("net") / "random.net.xml",
        *("--rand", "--rand.iterations", 14, "--seed", seed, "-j", "traffic_light"),
        *("-L", 1 + seed % 3, "--random-lanenumber", "--turn-lanes", seed % 2),
        *("--lefthand", seed % 4 == 3, "--no-turnarounds", seed < 4),
    )
    reference = sumolib.net.readNet(str(path), withPrograms=True)
    return [(light, Reference(reference, name)) for name, light in read_net(path).lights.items()]


def test_protected_phases_are_the_maximal_conflict_free_sets(generated):
    for light, reference in generated:
        assert greens(build_phases(light, "protected").states) == reference.maximal_sets(False)


def test_permissive_phases_add_the_maximal_licensed_sets(generated):
    checked = 0
    for light, reference in generated:
        built = greens(build_phases(light, "permissive").states)
        for green in built:
            for pair in combinations(green, 2):
                assert not reference.conflict(*pair) or reference.licensed(*pair)
        if not light.unseen.any():  # there a licence is void, which sumolib cannot tell
            sets = reference.maximal_sets(False) | reference.maximal_sets(True)
            assert built == {green for green in sets if not reference.has_cycle(green)}
            checked += 1
    assert checked


@pytest.mark.parametrize("kind", ["protected", "permissive", "native"])
def test_every_link_is_served_and_g_marks_who_must_give_way(generated, kind):
    for light, reference in generated:
        states = build_phases(light, kind).states
        assert set().union(*greens(states)) == set(reference.links)
        for state, a in product(states, reference.links):
            others = [b for b in reference.links if b != a and state[b] != "r"]
            is_free = not any(
                reference.yields(a, b) or (reference.foes(a, b) and not reference.yields(b, a))
                for b in others
            )
            assert state[a] in ("r", "G" if is_free else "g")


@pytest.mark.parametrize("seed", range(20))
def test_cliques_match_brute_force(seed):
    upper = np.triu(np.random.default_rng(seed).random((8, 8)) < 0.55, 1)
    adjacent = upper | upper.T
    cliques = [
        mask for mask in range(256) if all(adjacent[p] for p in combinations(members(mask), 2))
    ]
    maximal = [a for a in cliques if not any(a != b and a & b == a for b in cliques)]
    neighbours = [sum(1 << int(v) for v in np.flatnonzero(row)) for row in adjacent]
    assert sorted(maximal_cliques(neighbours, 255)) == maximal
    assert sorted(maximal_cliques(neighbours, 255, 0b101)) == [m for m in maximal if m & 5 == 5]


def test_the_papers_check_values():
    net = hetero_tsc.load_scenario("grid:6x6").net
    graph = build_graph(net, "protected")
    shapes = [(len(j.light.links), len(j.movements), len(j.phases)) for j in graph.junctions]
    assert sorted(shapes) == [(12, 12, 17)] * 16 + [(14, 12, 5)] * 16
    assert len(graph.lane_groups) == 168
    assert sum(len(edge.lanes) for edge in net.edges.values()) == 400
    assert sum(group.lane_metres for group in graph.lane_groups) == pytest.approx(61_696)
    assert not any(junction.incidence[:, 1::2].any() for junction in graph.junctions)


def test_a_joined_light_is_capped_and_still_serves_every_link(tmp_path):
    path = netgenerate(
        tmp_path / "joined.net.xml",
        *("--grid", "--grid.number", 2, "--grid.length", 40, "--grid.attach-length", 80, "-L", 3),
        *("--tls.set", "A0,A1,B0,B1", "--tls.join", "--tls.join-dist", 60, "--no-turnarounds"),
    )
    (light,) = read_net(path).lights.values()
    phases = build_phases(light, "permissive")
    assert len(phases.states) == MAX_PHASES and not phases.fallback
    assert set().union(*greens(phases.states)) == {link.signal for link in light.links}


def test_an_unregulated_junction_keeps_its_own_phases_and_says_why(tmp_path):
    path = netgenerate(
        tmp_path / "free.net.xml", "--grid", "--grid.number", 3, "-j", "traffic_light_unregulated"
    )
    light = read_net(path).lights["B1"]
    phases = build_phases(light, "permissive")
    assert "right-of-way" in phases.fallback
    assert set(phases.states) <= {stage.state for stage in light.program.stages}


@pytest.mark.parametrize(
    ("own", "expected"), [(["gg", "rr"], {(0, 1)}), (["Gr", "rG"], {(0,), (1,)})]
)
def test_the_two_ways_of_a_two_way_lane_are_parted_only_where_the_own_program_does(
    tmp_path, own, expected
):
    nodes = ("node", {"id": "a", "x": -99, "y": 0}), ("node", {"id": "c", "x": 99, "y": 0})
    light = "node", {"id": "b", "x": 0, "y": 0, "type": "traffic_light", "radius": 4}
    shared = {"spreadType": "center", "bidi": "true"}
    edges = [
        ("edge", {"id": a + b, "from": a, "to": b, **shared}) for a, b in ("ab", "ba", "bc", "cb")
    ]
    path = build_net(tmp_path, [*nodes, light, *edges], "--no-turnarounds")
    stages = "".join(f'<phase duration="9" state="{state}"/>' for state in own)
    program = tmp_path / "own.add.xml"
    program.write_text(f'<additional><tlLogic id="b" programID="1">{stages}</tlLogic></additional>')
    light = read_net(path, [program]).lights["b"]
    assert light.head_on[0, 1]
    for kind in "protected", "permissive":
        assert greens(build_phases(light, kind).states) == set(map(frozenset, expected))
