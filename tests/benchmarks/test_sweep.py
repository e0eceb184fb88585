import csv

import pytest

from helpers import ROOT, cli, write_routes
from hetero_bench.sweep.reader import read_plan
from hetero_tsc import InputError

SWEEP = """
duration = 60

[train.mine]
nets = ["grid:2x3"]
iterations = 1
horizon = 10
batch = 20

[study.first]
scenarios = ["grid:2x3"]
agents = ["max-pressure", "mine@sample"]
demand_scale = [0.5, 1.0]
seeds = {seeds}
"""
FAILING = """
[study.broken]
scenarios = ["=net.xml"]
routes = "r.xml"
agents = ["own", "bad:Bad"]
seeds = 1
"""
BAD = "class Bad:\n    reset = act = lambda self, _: 1 / 0\n"


def rows(folder):
    with (folder / "results.csv").open() as stream:
        return list(csv.DictReader(stream))


def test_a_sweep_trains_evaluates_and_repeats_no_run(tmp_path):
    out = tmp_path / "runs" / "s"
    (tmp_path / "s.toml").write_text(SWEEP.format(seeds=1), "utf-8-sig")
    assert cli("sweep", "s.toml", cwd=tmp_path).returncode == 0
    first = rows(out)
    assert [(r["demand_scale"], r["agent"]) for r in first] == [
        (scale, agent) for scale in ("0.5", "1.0") for agent in ("max-pressure", "mine@sample")
    ]
    (tmp_path / "s.toml").write_text(SWEEP.format(seeds=2))
    done = cli("sweep", "s.toml", cwd=tmp_path)
    assert rows(out)[::2] == first and len(rows(out)) == 8  # wall_s too: they were not run again
    assert (
        "| grid:2x3, demand_scale 0.5 | mine@sample | 2 |" in done.stdout and "% ± " in done.stdout
    )
    assert first[0]["libsumo"] and (out / "first.png").stat().st_size > 5000


def test_a_failed_run_loses_no_other_and_a_changed_file_is_run_again(crossroads, tmp_path):
    (tmp_path / "s.toml").write_text(FAILING)
    (tmp_path / "bad.py").write_text(BAD)
    (tmp_path / "=net.xml").write_bytes(crossroads.read_bytes())
    for cars in (1, 2):
        trip = '<trip id="{}" depart="0" from="left0A0" to="A0top0"/>'
        write_routes(tmp_path / "r.xml", *map(trip.format, range(cars)))
        done = cli("sweep", "s.toml", "--out", "out", cwd=tmp_path)
        assert done.returncode and "bad:Bad, seed 0: division by zero" in done.stderr
        (row,) = rows(tmp_path / "out")
        assert (row["scenario"], row["agent"], row["vehicles"]) == ("'=net.xml", "own", str(cars))


def test_a_group_stands_for_its_networks_and_weighs_double_only_in_training(tmp_path):
    text = SWEEP.format(seeds=1).replace('["grid:2x3"]', '["g", "random:1", "g"]')
    (tmp_path / "s.toml").write_text(text + '[group.g]\nnets = ["random:0-1"]')
    plan = read_plan(tmp_path / "s.toml", tmp_path)
    assert plan.trainings["mine"].nets == [f"random:{seed}" for seed in (0, 1, 1, 0, 1)]
    assert [cell.net for cell in plan.studies["first"].cells[::2]] == ["random:0", "random:1"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("demand_scale", "demand_scal", "unknown key 'demand_scal': did you mean 'demand_scale'"),
        ("horizon = 10", "horizon = 10.5", "horizon must be a whole number"),
        ("[study.first]", "[studies.first]", "unknown key 'studies'"),
        ("[study.first]", "[study]", r"write \[study.NAME\]"),
        ("[0.5, 1.0]", "[0.5, -1]", "demand_scale must be"),
        ("duration = 60", "duration = ", "line 2"),
        ("duration = 60", "import.city.bbx = '1'", "unknown key 'bbx': did you mean 'bbox'"),
        ("seeds = 1", "metrics = ['delay']", "unknown metric 'delay': did you mean 'delay_s'"),
        ("seeds = 1", "published.them.delay_s = [1]", "must list 2 numbers"),
        ("seeds = 1", "[ratio.r]\nstudies = ['first']\nover = ['own']", "unknown agent"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, old, new, message):
    (tmp_path / "s.toml").write_text(SWEEP.format(seeds=1).replace(old, new))
    with pytest.raises(InputError, match=message):
        read_plan(tmp_path / "s.toml", tmp_path)


@pytest.mark.parametrize(
    "file", sorted((ROOT / "benchmarks/sweeps").iterdir()), ids=lambda f: f.stem
)
def test_the_shipped_files_are_valid(file, tmp_path):
    plan = read_plan(file, tmp_path)
    assert plan.studies or plan.trainings
