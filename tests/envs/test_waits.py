"""The maximum red at a yielding green, against a stream that leaves no gap."""

import pytest

from helpers import Always, netgenerate, run, write_routes
from hetero_bench import audit_signals
from hetero_bench.audit import read_states

STREAM = (
    '<vType id="even" sigma="0" speedDev="0"/>'
    '<flow id="oncoming" type="even" end="400" period="{}" from="top0A0" to="A0bottom0" '
    'departSpeed="max" departLane="free"/>'
)
TURNERS = '<flow id="left" begin="10" end="{}" number="{}" from="bottom0A0" to="A0left0"/>'


def crossroads_with(tmp_path, *options):
    return netgenerate(
        tmp_path / "a.net.xml",
        *("--grid", "--grid.number", 1, "--grid.attach-length", 200, "-L", 2),
        *("--tls.set", "A0", "--no-turnarounds", *options),
    )


@pytest.mark.parametrize(
    ("phases", "options"),
    [
        pytest.param("permissive", (), id="it waits inside, and gets G"),
        pytest.param("native", (), id="no phase gives G, so its green ends"),
        pytest.param("permissive", ("--default.connection.cont-pos", 0), id="it waits at the line"),
    ],
)
@pytest.mark.parametrize("turners", [1, 4])
def test_a_turner_that_finds_no_gap_is_let_through(phases, options, turners, tmp_path):
    net = crossroads_with(tmp_path, *options)
    routes = write_routes(tmp_path / "r.xml", STREAM.format(1), TURNERS.format(20, turners))
    settings = {"routes": routes, "phases": phases, "duration": 300}
    _, starved = run(net, Always(), max_red=float("inf"), **settings)
    graph, served = run(net, Always(), max_red=60, outputs=tmp_path, **settings)
    assert starved.longest_halt_s > 250 and 55 <= served.longest_halt_s <= 75
    assert audit_signals(tmp_path / "tls_states.xml", graph) == []


def test_turners_that_find_gaps_force_no_change(tmp_path):
    routes = write_routes(tmp_path / "r.xml", STREAM.format(9), TURNERS.format(300, 90))
    run(
        crossroads_with(tmp_path),
        Always(),
        routes=routes,
        max_red=30,
        duration=300,
        outputs=tmp_path,
    )
    assert [state for _, state in read_states(tmp_path / "tls_states.xml")["A0"]] == [
        "GGGgrrrrGGGgrrrr"
    ]
