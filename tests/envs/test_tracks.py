"""A single track of 300 m, with one light for both of its ends."""

import pytest

import hetero_tsc
from helpers import run, write_config, write_routes
from hetero_agents import RandomAgent
from hetero_tsc.scenarios.plain import build_net


def single_track(folder, greens, trips):
    """``greens`` are the own program's, each as the approaches that it opens."""
    light = {"type": "traffic_light", "tl": "ends", "radius": 8}
    nodes = [
        ("node", {"id": name, "x": x, "y": 0, **(light if name in "bd" else {})})
        for name, x in zip("abcde", (-200, 0, 150, 300, 500))
    ]
    edges = [
        ("edge", {"id": a + b, "from": a, "to": b, **shared})
        for road in ("ab", "bc", "cd", "de")
        for shared in [{"spreadType": "center", "bidi": "true"} if "c" in road else {}]
        for a, b in (road, road[::-1])
    ]
    net = build_net(folder, nodes + edges, "--no-turnarounds")
    links = hetero_tsc.load_scenario(net).net.lights["ends"].links
    states = ("".join("rG"[link.from_edge in green] for link in links) for green in greens)
    stages = "".join(f'<phase duration="40" state="{state}"/>' for state in states)
    program = f'<tlLogic id="ends" type="static" programID="1">{stages}</tlLogic>'
    (folder / "own.xml").write_text(f"<additional>{program}</additional>")
    write_routes(folder / "r.xml", '<vType id="tram" vClass="tram"/>', *trips)
    files = {"net_file": net, "route_files": "r.xml", "additional_files": "own.xml"}
    return write_config(folder / "s.sumocfg", **files)


PARTED, TOGETHER = ["ab cb cd", "ed cb cd"], ["ab ed cb cd", "cb cd"]
TRAMS = [
    f'<flow id="{a}" type="tram" from="{a}" to="{b}" begin="0" end="600" period="{period}"/>'
    for a, b, period in (("ab", "de", 150), ("ed", "ba", 157))
]


@pytest.mark.parametrize("phases", ["permissive", "protected"])
@pytest.mark.parametrize(("greens", "both"), [(PARTED, False), (TOGETHER, True)])
def test_both_ends_are_green_at_once_only_if_the_own_program_has_that(
    tmp_path, phases, greens, both
):
    scenario = hetero_tsc.load_scenario(single_track(tmp_path, greens, TRAMS))
    (junction,) = hetero_tsc.control_graph(scenario, hetero_tsc.EnvConfig(phases=phases)).junctions
    ends = [link.signal for link in junction.light.links if link.from_edge in ("ab", "ed")]
    assert any(all(state[end] != "r" for end in ends) for state in junction.phases) == both


@pytest.mark.parametrize("interlock", [True, False])
def test_the_interlock_keeps_trams_from_meeting_whatever_the_agent_does(tmp_path, interlock):
    scenario = hetero_tsc.load_scenario(single_track(tmp_path, PARTED, TRAMS))
    runs = [run(scenario, RandomAgent(n), duration=900, interlock=interlock)[1] for n in range(8)]
    assert all(metrics.completion == 1 for metrics in runs) == interlock
