"""Real scenarios. The quick tests run a few minutes of each; the slow ones, the whole."""

import json
from statistics import fmean

import pytest

from helpers import cli, data, run
from hetero_agents import RandomAgent
from hetero_bench import audit_signals
from hetero_bench.names import AGENTS
from hetero_tsc import EnvConfig, load_scenario, run_reference

RESCO = {
    **{"cologne1": 2015, "cologne3": 2856, "cologne8": 2046, "grid4x4": 1473},
    **{"ingolstadt1": 1716, "ingolstadt7": 3031, "ingolstadt21": 4281, "arterial4x4": 2484},
}
OTHERS = (
    *("berlin_doerpfeldstr", "bologna_acosta", "bologna_acosta_persons", "bologna_pasubio"),
    *("chattanooga_nema", "chiangmai_lefthand", "hamburg_tavf", "monaco", "realtwin_no_internal"),
)


def compared(tmp_path, name, *options):
    done = cli("compare", data(f"*/{name}/*.sumocfg"), "--json", tmp_path / "runs.json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads((tmp_path / "runs.json").read_text())


@pytest.mark.parametrize("name", [*RESCO, *OTHERS])
def test_a_scenario_runs_unchanged_with_legal_signals(name, tmp_path):
    config = data(f"*/{name}/*.sumocfg")
    before = sorted(config.parent.iterdir())
    scenario = load_scenario(config)
    graph, metrics = run(scenario, RandomAgent(), duration=200, outputs=tmp_path)
    assert audit_signals(tmp_path / "tls_states.xml", graph) == []
    assert not any(junction.fallback for junction in graph.junctions)
    actuated = run_reference("actuated", scenario, EnvConfig(duration=200), 0)
    assert actuated.vehicles == metrics.vehicles > 0
    assert sorted(config.parent.iterdir()) == before


def test_the_main_job(tmp_path):
    records = compared(
        tmp_path, "ingolstadt7", "--seeds", 2, "--agents", "own,max-pressure,pretrained"
    )
    own, pressure, policy = (fmean(r["delay_s"] for r in records[n : n + 2]) for n in (0, 2, 4))
    assert policy < min(own / 2, pressure)


@pytest.mark.slow
@pytest.mark.parametrize("name", RESCO)
def test_resco_runs_its_hour_under_every_agent(name, tmp_path):
    records = compared(tmp_path, name, "--seeds", 1, "--agents", ",".join(AGENTS))
    assert [(r["duration_s"], r["vehicles"]) for r in records] == [(3600, RESCO[name])] * len(
        AGENTS
    )
