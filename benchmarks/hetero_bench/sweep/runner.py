"""Runs what a sweep has not yet run. Each finished run is a file, named by all that shaped it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import hetero_agents
from hetero_bench.destinations import check_writable, write_json
from hetero_bench.names import check_agent, split_variant
from hetero_bench.runs import Record, Run, execute, versions
from hetero_bench.sweep.figures import Result
from hetero_bench.sweep.plan import Cell, Plan
from hetero_bench.sweep.reader import digest, read_plan
from hetero_bench.sweep.results import write_results
from hetero_bench.terminal import progress_bar, training_progress
from hetero_tsc import (
    Executor,
    HeteroError,
    InputError,
    Pool,
    Records,
    Scenario,
    cores,
    executor,
    import_map,
    load_scenario,
)

_MARK = "sweep.toml"  # a copy of the file, which also marks the folder as a sweep's


@dataclass(frozen=True)
class _Task:
    study: str
    cell: Cell
    agent: str  # as written
    run: Run
    file: Path

    def result(self, record: Record) -> Result:
        return Result(self.study, self.cell, self.agent, record)


def sweep(file: Path, out: Path, workers: int | None = None, ray: str | None = None) -> str:
    """Import, train, evaluate, and write the results into ``out``. Returns them in Markdown."""
    plan = read_plan(file, out)
    check_writable(out)
    if out.exists() and not (out / _MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds other work: choose a new or empty folder")
    for study in plan.studies.values():
        for written, agent in study.agents.items():
            if split_variant(written)[0] not in plan.trainings:
                check_agent(agent)
    with Pool(workers or cores()) as local, executor(ray, local) as pool:
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARK).write_bytes(file.read_bytes())
        _import(plan)
        scenarios = _load(plan)
        _train(plan, workers, ray)
        tasks = list(_tasks(plan, scenarios, out / "runs"))
        failures = _evaluate(pool, tasks)
    done = [task.result(json.loads(task.file.read_bytes())) for task in tasks if task.file.exists()]
    tables = write_results(plan, done, failures, out)
    if failures:
        raise HeteroError(
            f"{len(failures)} runs failed, and {out / 'tables.md'} lists them beside the results "
            f"of the others; the first: {failures[0]}"
        )
    return tables


def _import(plan: Plan) -> None:
    due = {out: r for out, r in plan.imports.items() if not (out / "scenario.sumocfg").exists()}
    with progress_bar() as bar:
        for out, recipe in bar.track(due.items(), description="Importing"):
            import_map(out=out, overwrite=True, **recipe)


def _train(plan: Plan, workers: int | None, ray: str | None) -> None:
    for training in plan.trainings.values():
        with training_progress() as report:
            hetero_agents.train(
                *(training.nets, training.folder, training.config, training.env),
                routes=training.routes,
                workers=workers,
                ray=ray,
                report=report,
            )


def _evaluate(pool: Executor, tasks: list[_Task]) -> list[str]:
    """Returns a line for each run that failed."""
    due = list({task.file: task for task in tasks if not task.file.exists()}.values())
    failures = []
    with progress_bar() as bar:
        progress = bar.add_task(f"{len(due)} of {len(tasks)} runs to do", total=len(due))
        for number, future in pool.run(execute, [task.run for task in due]):
            task = due[number]
            bar.advance(progress)
            if error := future.exception():
                place = f"{task.study}, {task.cell.label}, {task.agent}, seed {task.run.seed}"
                failures.append(f"{place}: {error}")
            else:
                write_json(task.file, future.result())
    return failures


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
    content = cache(digest)
    for name, study in plan.studies.items():
        records = Records(trips=True, monitor=study.monitor)
        for cell, (written, agent) in product(study.cells, study.agents.items()):
            scenario = scenarios[_source(cell)]
            run = Run(scenario, cell.config, agent, 0, preset=cell.preset, records=records)
            inputs = Path(cell.net), scenario.net_file, *scenario.routes, *scenario.additionals
            files = [content(path) for path in inputs if path.parent != scenario.scratch.path]
            files += [content(run.source.path)] if run.source else []
            for seed in range(study.seeds):
                shape = cell.net, files, cell.preset, cell.config, written, study.monitor, seed
                mark = hashlib.sha256(repr((shape, versions())).encode()).hexdigest()[:20]
                yield _Task(name, cell, written, replace(run, seed=seed), folder / f"{mark}.json")
