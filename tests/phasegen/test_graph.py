import math

import pytest

from hetero_phasegen import CROSSING, build_graph, read_net
from hetero_tsc.scenarios.plain import build_net


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    """a - b - c - J - d, one-way at 10 m/s, with a fork at c and a side street at the light J."""
    places = {"a": (0, 0), "b": (100, 0), "c": (200, 0), "J": (400, 0), "d": (500, 0)}
    places |= {"e": (200, 100), "f": (400, 100)}
    rows = [
        ("node", {"id": n, "x": x, "y": y, "type": "traffic_light" if n == "J" else "priority"})
        for n, (x, y) in places.items()
    ]
    for name in ("ab", "bc", "cJ", "Jd", "ce", "fJ"):
        rows.append(("edge", {"id": name, "from": name[0], "to": name[1], "speed": 10}))
    return read_net(build_net(tmp_path_factory.mktemp("corridor"), rows))


def test_segments_are_joined_up_to_a_fork_or_a_signal(corridor):
    groups = {group.edges for group in build_graph(corridor).lane_groups}
    assert groups == {("ab", "bc"), ("cJ",), ("Jd",), ("ce",), ("fJ",)}


def test_connectors_point_downstream_and_decay_with_travel_time(corridor):
    graph = build_graph(corridor)
    groups = graph.lane_groups
    weights = {(groups[c.source].edges[-1], groups[c.target].edges[0]): c for c in graph.connectors}
    assert weights.keys() == {("bc", "cJ"), ("bc", "ce")}
    metres = sum(corridor.edges[name].length for name in ("ab", "bc", "cJ"))
    assert weights["bc", "cJ"].weight == pytest.approx(math.exp(-metres / 10 / 2 / 30))


def test_a_light_that_is_not_controlled_gives_connectors(corridor):
    graph = build_graph(corridor, lights=[])
    assert not graph.movements and len(graph.connectors) == 4


def test_incidence_has_a_column_for_protected_and_one_for_yielding_service(crossroads):
    graph = build_graph(read_net(crossroads))
    (junction,) = graph.junctions
    for state, row in zip(junction.phases, junction.incidence):
        for number, movement in enumerate(graph.movements):
            colour = state[movement.links[0].signal]
            assert list(row[2 * number : 2 * number + 2]) == [colour == "G", colour == "g"]
    assert junction.incidence[:, 1::2].any()


def test_a_crossing_is_a_movement_between_walking_areas(with_crossings):
    graph = build_graph(read_net(with_crossings))
    crossings = [movement for movement in graph.movements if movement.turn == CROSSING]
    assert len(crossings) == 4
    for movement in crossings:
        ends = [graph.lane_groups[group] for group in (movement.source, movement.target)]
        assert all("_w" in end.edges[0] and not end.lanes for end in ends)
        assert movement.links[0].length == pytest.approx(12.8)
