"""Fitting an import's demand to traffic counts."""

import re
from itertools import pairwise

import pytest
from lxml import etree

from hetero_tsc import InputError, import_map, load_scenario


@pytest.mark.parametrize(
    "count", ['<edge id="3#1" entered="60"/>', '<edgeRelation from="3#1" to="3#2" count="60"/>']
)
def test_counts_set_the_demand(town_file, tmp_path, count):
    counts = tmp_path / "counts.xml"
    counts.write_text(f'<data><interval begin="7:00:00" end="25800">{count}</interval></data>')
    summary = import_map(town_file, tmp_path / "out", counts=counts, driving_side="left")
    routes = [
        r.get("edges").split() for r in etree.parse(tmp_path / "out/demand.rou.xml").iter("route")
    ]
    assert len(routes) == 60 and all("3#1" in route for route in routes) and summary.left_hand
    scenario = load_scenario(tmp_path / "out/scenario.sumocfg")
    assert (scenario.begin, scenario.end) == (25200, 25800)
    counts.write_text(counts.read_text().replace("3#1", "elsewhere"))
    with pytest.raises(InputError, match="edge 'elsewhere' is not in"):
        import_map(town_file, tmp_path / "other", counts=counts)


def fitted(town_file, folder, *intervals):
    """The summary and the routes of an import with those counts, each for ten minutes."""
    rows = (
        f'<interval begin="{600 * n}" end="{600 * n + 600}">{counts}</interval>'
        for n, counts in enumerate(intervals)
    )
    (folder / "counts.xml").write_text(f"<data>{''.join(rows)}</data>")
    summary = import_map(town_file, folder / "out", counts=folder / "counts.xml")
    routes = etree.parse(folder / "out/demand.rou.xml").iter("route")
    return summary, [route.get("edges").split() for route in routes]


def test_fitted_trips_turn_round_only_where_that_is_counted(town_file, imported, tmp_path):
    net = load_scenario(imported[0] / "scenario.sumocfg").net
    u_turns = sorted((turn.from_edge, turn.to_edge) for turn in net.turns if turn.is_turnaround)
    counted = next(turn for turn in u_turns if not turn[0].lstrip("-").startswith("3#"))
    counts = '<edge id="3#1" entered="300"/><edgeRelation from="{}" to="{}" count="7"/>'
    _, routes = fitted(town_file, tmp_path, counts.format(*counted))
    assert sum("3#1" in route for route in routes) == 300
    assert [turn for route in routes for turn in pairwise(route) if turn in u_turns] == [
        counted
    ] * 7


def test_the_fit_is_reported_over_all_intervals(town_file, tmp_path):
    impossible = '<edge id="3#1" entered="10"/><edgeRelation from="3#1" to="3#2" count="90"/>'
    summary, _ = fitted(town_file, tmp_path, impossible, '<edge id="3#1" entered="20"/>')
    found = re.search(r"with (\d+) of 120 passages, and a GEH under 5 for 2 of 3", summary.demand)
    assert 30 <= int(found[1]) <= 40


def test_a_turn_that_does_not_exist_may_only_be_counted_as_0(town_file, tmp_path):
    counts = '<edge id="3#1" entered="5"/><edgeRelation from="3#2" to="3#1" count="{}"/>'
    with pytest.raises(InputError, match="no turn from '3#2' to '3#1'"):
        fitted(town_file, tmp_path, counts.format(4))
    assert len(fitted(town_file, tmp_path, counts.format(0))[1]) == 5
