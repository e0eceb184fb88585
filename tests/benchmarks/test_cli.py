import json
import re

import numpy as np
import pytest
from lxml import etree

from helpers import cli, netgenerate, write_routes
from hetero_bench.names import AGENTS
from hetero_bench.statistics import estimate, paired_change

MINE = """
class Mine:
    features = "paper"

    def reset(self, graph):
        assert graph.features == "paper"

    def act(self, observations):
        return dict.fromkeys(observations, 0)
"""


def test_compare_runs_every_agent_and_keeps_what_anyone_can_check(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    agents = [*AGENTS, "mine:Mine"]
    arguments = (
        "compare",
        "grid:2x3",
        "--agents",
        ",".join(agents),
        "--seeds",
        2,
        "--duration",
        150,
    )
    done = cli(*arguments, "--json", "runs.json", "--outputs", "kept", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "demand is generated" in done.stdout and "netconvert's guesses" in done.stdout
    records = json.loads((tmp_path / "runs.json").read_text())
    assert [(r["agent"], r["seed"]) for r in records] == [(a, s) for a in agents for s in (0, 1)]
    for record in records:
        folder = tmp_path / "kept" / f"{record['agent'].replace(':', '_')}-seed{record['seed']}"
        trips = etree.parse(folder / "tripinfo.xml").findall("tripinfo")
        delay = np.mean([float(t.get("timeLoss")) + float(t.get("departDelay")) for t in trips])
        assert record["delay_s"] == pytest.approx(delay) and (folder / "tls_states.xml").exists()
        assert None not in record.values() and record["format_version"] == 1
    own = estimate([record["delay_s"] for record in records[:2]])
    assert re.search(rf"^own +{own:.1f}", done.stdout, re.MULTILINE)
    again = cli(*arguments, "--outputs", "kept", cwd=tmp_path)
    assert again.returncode and "--overwrite" in again.stderr


def test_demo(tmp_path):
    done = cli("demo", "--duration", 100, "--seeds", 1, cwd=tmp_path)
    rows = re.findall(r"^(\S+) +\d+\.\d", done.stdout, re.MULTILINE)
    assert rows == ["own", "actuated", "max-pressure", "pretrained"]
    assert [file.name for file in tmp_path.iterdir()] == ["hetero-tsc-demo.html"]


def test_phases_shows_the_papers_counts(tmp_path):
    done = cli("phases", "grid:3x3", "--preset", "paper", "--json", tmp_path / "phases.json")
    assert "r1c1: 12 movements, 17 phases" in done.stdout
    junctions = json.loads((tmp_path / "phases.json").read_text())
    assert [len(junction["phases"]) for junction in junctions] == [5, 5, 17, 5, 5]


def test_ids_stay_text(crossroads, tmp_path):
    (net := tmp_path / "n.net.xml").write_text(
        crossroads.read_text().replace("left0A0", "[red]a[/b]:dog:")
    )
    assert "[red]a[/b]:dog:" in cli("phases", net).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.sumocfg", "missing.sumocfg does not exist"),
        ("empty.net.xml", "is empty"),
        ("cut.net.xml", "cut off"),
        ("lost.rou.xml", "not a SUMO network"),
        ("good.net.xml --routes lost.rou.xml", "unknown edge 'nowhere'"),
        ("good.net.xml --routes stuck.rou.xml --agents own,queue", "no valid route"),
        ("plain.net.xml", "no traffic signals"),
        ("grid:2x3 --yellow -1", "yellow must be"),
        ("grid:2x3 --interval soon", "--interval"),
        ("grid:2x3 --seeds 0", "--seeds"),
        ("grid:2x3 --agents max-presure", "did you mean 'max-pressure'"),
        ("grid:2x3 --agents cut.net.xml", "not a hetero-tsc checkpoint"),
        ("grid:2x3 --agents nowhere:Mine", "No module named 'nowhere'"),
        ("grid:2x3 --json good.net.xml", "choose another name"),
    ],
)
def test_bad_input_ends_in_one_line(crossroads, tmp_path, arguments, cause):
    (tmp_path / "empty.net.xml").touch()
    (tmp_path / "good.net.xml").write_bytes(crossroads.read_bytes())
    (tmp_path / "cut.net.xml").write_bytes(crossroads.read_bytes()[:4000])
    netgenerate(tmp_path / "plain.net.xml", "--grid", "--grid.number", 2)
    car = '<vehicle id="v" depart="0"><route edges="A0top0 {}"/></vehicle>'
    write_routes(tmp_path / "lost.rou.xml", car.format("nowhere"))
    write_routes(tmp_path / "stuck.rou.xml", car.format("left0A0"))
    done = cli("compare", "--agents", "own", *arguments.split(), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode and cause in line and not done.stdout


def test_intervals_by_hand():
    assert f"{estimate([1, 2, 3]):.2f}" == "2.00 ± 2.48"  # 4.303 / √3
    assert f"{estimate([4]):.0f}" == "4"
    assert f"{paired_change({0: 5, 1: 25, 2: 99}, {0: 10, 1: 30}):+.0%}" == "-25% ± 0%"
