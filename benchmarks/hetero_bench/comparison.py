"""``compare``: every agent on the same seeds, and the table of how they did."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from hetero_bench.destinations import check_file, run_folders, write_json
from hetero_bench.names import check_agent
from hetero_bench.runs import Run, run_all
from hetero_bench.summary import Summary
from hetero_bench.terminal import print_table, progress_bar
from hetero_tsc import (
    OUTPUT_FILES,
    EnvConfig,
    InputError,
    Pool,
    Records,
    SimulationError,
    control_graph,
    cores,
    executor,
    load_scenario,
)
from hetero_tsc.scratch import Scratch


@dataclass(frozen=True)
class Comparison:
    """The options of ``compare`` and ``demo``, other than the env's settings."""

    agents: str
    seeds: int
    sample: bool
    preset: str
    workers: int | None
    ray: str | None
    json: Path | None
    outputs: Path | None
    report: Path | None
    gui: bool
    overwrite: bool


def compare(net: str, routes: str | None, config: EnvConfig, options: Comparison) -> None:
    agents = list(dict.fromkeys(filter(None, map(str.strip, options.agents.split(",")))))
    if not agents:
        raise InputError("--agents names no agent")
    if options.gui and options.ray:
        raise InputError("--gui shows runs on this machine, so it does not go with --ray")
    check_file(options.json, ".json")
    check_file(options.report, ".html")
    scratch, wanted = Scratch(), Records(monitor=True, gui=options.gui)
    traces = {agent: scratch.path / str(n) for n, agent in enumerate(agents) if options.report}
    folders = {}
    if options.outputs:
        folders = run_folders(options.outputs, agents, options.seeds, options.overwrite)
    size = 1 if options.gui else min(options.workers or cores(), len(agents) * options.seeds)
    with Pool(size) as local, executor(options.ray, local) as pool, progress_bar() as bar:
        task = bar.add_task("Loading", total=None)
        checks = local.run(check_agent, agents)
        scenario = load_scenario(net, routes, config.coverage)
        graph = control_graph(scenario, config)
        for _, check in checks:
            check.result()
        for folder, name in product(folders.values(), OUTPUT_FILES):  # only with --overwrite
            (folder / name).unlink(missing_ok=True)
        runs = []
        for seed, agent in product(range(options.seeds), agents):
            trace = None if seed else traces.get(agent)
            kept = replace(wanted, outputs=folders.get((agent, seed)), trace=trace)
            runs.append(Run(scenario, config, agent, seed, options.sample, options.preset, kept))
        bar.update(task, description=f"{len(runs)} runs", total=len(runs))
        records, failures = [], []
        for run, outcome in run_all(pool, runs):
            bar.advance(task)
            if isinstance(outcome, SimulationError):
                failures.append(f"{run.agent}, seed {run.seed}: {outcome}")
            else:
                records.append(outcome)
                records.sort(key=lambda record: (agents.index(record["agent"]), record["seed"]))
                write_json(options.json, records)  # as they come, so an interrupt loses none
    if records:
        summary = Summary(records, graph)
        try:  # the report first, since a closed pipe ends the printing
            if options.report:
                from hetero_bench.report.page import write_report  # matplotlib is slow to import

                write_report(options.report, scenario, graph, summary, traces)
        finally:
            _print(summary)
        if options.report:
            print(f"The report is in {options.report}.")
    if failures:
        raise SimulationError(f"{len(failures)} of {len(runs)} runs failed; {failures[0]}")


def _print(summary: Summary) -> None:
    print(summary.title(), end="\n\n")
    for header, rows in summary.tables():
        print_table(header, rows)
        print()
    print(*summary.notes(), sep="\n")
