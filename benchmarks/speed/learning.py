"""How fast training runs, how soon it pays, and the two backends of the segment reductions."""

import csv
import json
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median

import numpy as np
from benchmarks.local_cluster import ADDRESS, isolated, two_nodes
from benchmarks.speed.common import Row, afresh, timed

from hetero_tsc import EnvConfig, Pool, load_scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.shipping import Shipper

_COMMAND = (sys.executable, "-m", "hetero_bench")
_PAPERS_MIX = ("grid:5x2", "grid:3x3", "grid:4x4", "grid:5x3", "grid:5x5")


def _train(out: Path, *arguments: str) -> float:
    """Run the command, and return the peak of its and its workers' resident memory, in GB."""
    peak = 0
    command = [*_COMMAND, "train", *arguments, "--demand-scale", "0.7", "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):
                lists = Path(f"/proc/{process.pid}/task").glob("*/children")
                pids = [process.pid, *(pid for file in lists for pid in file.read_text().split())]
                pages = (Path(f"/proc/{pid}/statm").read_text().split()[1] for pid in pids)
                peak = max(peak, sum(map(int, pages)))
            time.sleep(0.25)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return peak * 4096 / 1e9


def train() -> Iterator[Row]:
    scratch = Scratch()
    memory = _train(scratch.path, *_PAPERS_MIX, "--iterations", "20")
    *_, last = _curves(scratch.path)
    rate = last["samples"] / last["seconds"]
    yield "training on the paper's grid mix, from the start", f"{rate:,.0f} decisions/s", "≥ 3,000"
    yield "its peak memory, workers included", f"{memory:.2f} GB", "< 3 GB"


def learn() -> Iterator[Row]:
    scratch = Scratch()
    run, results = scratch.path / "run", scratch.path / "results.json"
    _train(run, "grid:3x3", "grid:4x4", "grid:5x2", "--minutes", "5")
    options = ("--demand-scale", "0.7", "--agents", f"{run},max-pressure", "--json", str(results))
    subprocess.run([*_COMMAND, "compare", "grid:6x6", *options], check=True, capture_output=True)
    delays = [record["delay_s"] for record in json.loads(results.read_text())]
    result = f"{fmean(delays[:3]):.1f} s against {fmean(delays[3:]):.1f} s"
    yield "delay on grid:6x6 after 5 min, against max pressure", result, "less"


def cluster() -> Iterator[Row]:
    """Both nodes share this machine's cores."""
    program = "from benchmarks.speed.learning import rates; print(*rates())"
    printed = subprocess.check_output(isolated(sys.executable, "-c", program), text=True)
    local, remote = map(float, printed.split())
    result = f"{remote / local:.0%} ({remote:,.0f} against {local:,.0f} decisions/s)"
    yield "training on two Ray nodes over the local pool", result, "≥ 85%"


def rates() -> Iterator[float]:
    yield _steady_rate("--workers", "2")
    with two_nodes(hidden=(empty := Scratch()).path):
        yield _steady_rate("--workers", "2", "--ray", ADDRESS)
    empty.remove()


def gpu() -> Iterator[Row]:
    import torch

    if not torch.cuda.is_available():
        yield "training on a GPU", "not measured: there is none", ""
        return
    for device in "cpu", "cuda":
        rate = _steady_rate("--device", device)
        yield f"training with --device {device}", f"{rate:,.0f} decisions/s", ""


def _steady_rate(*options: str) -> float:
    """The first iteration, which starts up, is left out."""
    scratch = Scratch()
    _train(scratch.path, *_PAPERS_MIX, "--iterations", "9", *options)
    first, *_, last = _curves(scratch.path)
    return (last["samples"] - first["samples"]) / (last["seconds"] - first["seconds"])


def costs() -> Iterator[Row]:
    """Of one default iteration on the paper's grid mix, with the shipped weights."""
    from hetero_agents import TrainConfig, load_policy
    from hetero_agents.episodes import plan_episodes
    from hetero_agents.optimiser import Optimiser
    from hetero_agents.ppo import update
    from hetero_agents.rollout import Job, collect

    model, config, rng = load_policy().model, TrainConfig(max_kl=1e9), np.random.default_rng(0)
    scenarios, env = list(map(load_scenario, _PAPERS_MIX)), EnvConfig(demand_scale=0.7)
    episodes = plan_episodes(scenarios, env, config, rng)
    jobs = [Job(episode, model, config) for episode in episodes]
    with Pool(1) as pool:
        dict(pool.run(collect, jobs[-1:]))  # it has to start
        began = time.perf_counter()
        rollouts = [future.result() for _, future in pool.run(collect, jobs)]
        collecting = time.perf_counter() - began
    optimiser, shipper = Optimiser(model, config.muon, {}), Shipper(id)
    updating = min(
        timed(lambda: update(model, optimiser, rollouts, config, False, rng)) for _ in range(3)
    )
    packing = min(timed(lambda: [shipper.pack(collect, job) for job in jobs]) for _ in range(3))
    samples = sum(rollout.actions.size for rollout in rollouts)
    size = len(pickle.dumps(rollouts)) / samples
    yield "a worker, per decision", f"{1e6 * collecting / samples:.0f} µs", ""
    yield "the learner, per decision", f"{1e6 * updating / samples:.0f} µs", ""
    yield "packing a job", f"{1e3 * packing / len(jobs):.1f} ms", ""
    yield f"{len(jobs)} rollouts with {samples:,} decisions, each", f"{size / 1e3:.1f} kB", ""


def _curves(run: Path) -> list[dict[str, float]]:
    with (run / "curves.csv").open() as stream:
        return [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(stream)]


def scatter() -> Iterator[Row]:
    for backend, seconds in afresh(_segment_times).items():
        yield (
            f"segment sum of 60,000 × 64, forward and back, {backend}",
            f"{1e3 * seconds:.1f} ms",
            "",
        )


def _segment_times() -> dict[str, float]:
    import torch

    from hetero_agents import segments

    values = torch.randn(60_000, 1, 64, requires_grad=True)
    index = torch.arange(60_000) // 3

    def once() -> None:
        torch.autograd.grad(segments.segment_sum(values, index, 20_000).sum(), values)

    times = {}
    for backend in dict.fromkeys((segments.scatter, None)):
        segments.scatter = backend
        times["torch-scatter" if backend else "torch"] = median(timed(once) for _ in range(30))
    return times
