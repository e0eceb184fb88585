"""Runs what a sweep has not yet run. Each finished run is a file, named by all that shaped it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import hetero_agents
from hetero_agents import checkpoint_file
from hetero_bench.destinations import check_writable, write_json
from hetero_bench.names import check_agent, split_variant
from hetero_bench.runs import Record, Run, execute, versions
from hetero_bench.sweep.plan import Cell, Plan, read_plan
from hetero_bench.sweep.results import Result, write_results
from hetero_bench.terminal import progress_bar, training_progress
from hetero_tsc import HeteroError, InputError, Pool, Scenario, cores, load_scenario

_MARK = "sweep.toml"  # a copy of the file, which also marks the folder as a sweep's


@dataclass(frozen=True)
class _Task:
    study: str
    cell: Cell
    agent: str  # as written
    run: Run
    file: Path

    def result(self, record: Record) -> Result:
        return Result(self.study, self.cell.axes, self.agent, record)


def sweep(file: Path, out: Path, workers: int | None = None) -> str:
    """Train, evaluate, and write the results into ``out``. Returns the tables, in Markdown."""
    plan = read_plan(file, out.absolute() / "policies")
    check_writable(out)
    if out.exists() and not (out / _MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds other work: choose a new or empty folder")
    for study in plan.studies.values():
        for written, agent in study.agents.items():
            if split_variant(written)[0] not in plan.trainings:
                check_agent(agent)
    scenarios = _load(plan)
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).write_bytes(file.read_bytes())
    for name, training in plan.trainings.items():
        with training_progress() as report:
            folder, settings = out / "policies" / name, (training.config, training.env)
            hetero_agents.train(training.nets, folder, *settings, workers=workers, report=report)

    tasks = list(_tasks(plan, scenarios, out / "runs"))
    due = list({task.file: task for task in tasks if not task.file.exists()}.values())
    failures = []
    with Pool(workers or cores()) as pool, progress_bar() as bar:
        progress = bar.add_task(f"{len(due)} of {len(tasks)} runs to do", total=len(due))
        for number, future in pool.run(execute, [task.run for task in due]):
            task = due[number]
            bar.advance(progress)
            if error := future.exception():
                place = ", ".join(map(str, task.cell.axes.values()))
                failures.append(
                    f"{task.study}, {place}, {task.agent}, seed {task.run.seed}: {error}"
                )
            else:
                write_json(task.file, future.result())
    done = [task.result(json.loads(task.file.read_bytes())) for task in tasks if task.file.exists()]
    tables = write_results(plan, done, failures, out)
    if failures:
        raise HeteroError(
            f"{len(failures)} runs failed, and {out / 'tables.md'} lists them beside the results "
            f"of the others; the first: {failures[0]}"
        )
    return tables


def _source(cell: Cell) -> tuple[str, str | None, float | None]:
    return cell.net, cell.routes, cell.config.coverage


def _load(plan: Plan) -> dict[object, Scenario]:
    sources = dict.fromkeys(
        _source(cell) for study in plan.studies.values() for cell in study.cells
    )
    with progress_bar() as bar:
        return {
            source: load_scenario(*source) for source in bar.track(sources, description="Loading")
        }


def _tasks(plan: Plan, scenarios: dict[object, Scenario], folder: Path) -> Iterator[_Task]:
    digest = cache(_digest)
    for name, study in plan.studies.items():
        for cell in study.cells:
            scenario = scenarios[_source(cell)]
            inputs = (Path(cell.net), scenario.net_file, *scenario.routes, *scenario.additionals)
            own = [digest(path) for path in inputs if path.parent != scenario.scratch.path]
            for written, agent in study.agents.items():
                weights = digest(checkpoint_file(split_variant(agent)[0]))
                for seed in range(study.seeds):
                    shape = (
                        cell.net,
                        own,
                        cell.preset,
                        cell.config,
                        written,
                        weights,
                        seed,
                        versions(),
                    )
                    file = folder / f"{hashlib.sha256(repr(shape).encode()).hexdigest()[:20]}.json"
                    run = Run(scenario, cell.config, agent, seed, preset=cell.preset)
                    yield _Task(name, cell, written, run, file)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
