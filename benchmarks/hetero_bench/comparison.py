"""``compare``: every agent on the same seeds, and the table of how they did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

from hetero_bench.destinations import check_json, run_folders, write_json
from hetero_bench.names import check_agent
from hetero_bench.runs import Record, Run, run_all
from hetero_bench.statistics import estimate, paired_change
from hetero_bench.terminal import print_table, progress_bar
from hetero_tsc import (
    OUTPUT_FILES,
    REFERENCES,
    ControlGraph,
    EnvConfig,
    InputError,
    Pool,
    SimulationError,
    control_graph,
    cores,
    load_scenario,
)

_JAM_S = 600.0


@dataclass(frozen=True)
class Comparison:
    """The options of ``compare`` and ``demo``, other than the env's settings."""

    agents: str
    seeds: int
    sample: bool
    preset: str
    workers: int | None
    json: Path | None
    outputs: Path | None
    overwrite: bool


def compare(net: str, routes: str | None, config: EnvConfig, options: Comparison) -> None:
    agents = list(dict.fromkeys(filter(None, map(str.strip, options.agents.split(",")))))
    if not agents:
        raise InputError("--agents names no agent")
    check_json(options.json)
    folders = {}
    if options.outputs:
        folders = run_folders(options.outputs, agents, options.seeds, options.overwrite)
    records, failures = [], []
    size = min(options.workers or cores(), len(agents) * options.seeds)
    with Pool(size) as pool, progress_bar() as bar:
        task = bar.add_task("Loading", total=None)
        checks = pool.run(check_agent, agents)
        scenario = load_scenario(net, routes, config.coverage)
        graph = control_graph(scenario, config)
        for _, check in checks:
            check.result()
        for folder, name in product(folders.values(), OUTPUT_FILES):  # only with --overwrite
            (folder / name).unlink(missing_ok=True)
        runs = [
            Run(
                scenario,
                config,
                agent,
                seed,
                options.sample,
                folders.get((agent, seed)),
                options.preset,
            )
            for seed in range(options.seeds)
            for agent in agents
        ]
        bar.update(task, description=f"{len(runs)} runs", total=len(runs))
        for run, outcome in run_all(pool, runs):
            bar.advance(task)
            if isinstance(outcome, SimulationError):
                failures.append(f"{run.agent}, seed {run.seed}: {outcome}")
            else:
                records.append(outcome)
                records.sort(key=lambda record: (agents.index(record["agent"]), record["seed"]))
                write_json(options.json, records)  # as they come, so an interrupt loses none
    if records:
        _report(records, graph, options.seeds)
    if failures:
        raise SimulationError(f"{len(failures)} of {len(runs)} runs failed; {failures[0]}")


def _report(records: Sequence[Record], graph: ControlGraph, seeds: int) -> None:
    by_agent: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_agent[record["agent"]].append(record)
    first, base = records[0], "own" if "own" in by_agent else records[0]["agent"]
    print(
        f"{first['scenario']}: {_count(len(graph.junctions), 'signal')}, "
        f"{first['duration_s']:g} s, {_count(seeds, 'seed')}\n"
    )
    header = ["agent", "delay\n(s)", f"change vs\n{base[-12:]}", "p95\n(s)", "veh/h", "done"]
    rows = [[agent, *_cells(runs, by_agent[base])] for agent, runs in by_agent.items()]
    print_table([*header, "longest\nred (s)"], rows)
    modes = sorted({mode for record in records for mode in record["delay_by_mode_s"]})
    if len(modes) > 1:
        print()
        rows = [[agent, *(_mode(runs, m) for m in modes)] for agent, runs in by_agent.items()]
        print_table(["delay (s) by mode", *modes], rows)
    print()
    print(*_notes(by_agent, graph, seeds), sep="\n")


def _cells(runs: list[Record], base: list[Record]) -> list[str]:
    delays, base_delays = ({run["seed"]: run["delay_s"] for run in side} for side in (runs, base))
    change = None if runs is base else paired_change(delays, base_delays)
    return [
        f"{estimate(list(delays.values())):.1f}",
        f"{change:+.0%}" if change else "",
        f"{fmean(run['delay_p95_s'] for run in runs):.0f}",
        f"{fmean(run['throughput_veh_h'] for run in runs):.0f}",
        f"{fmean(run['completion'] for run in runs):.0%}",
        f"{max(run['longest_red_s'] for run in runs):.0f}",
    ]


def _mode(runs: list[Record], mode: str) -> str:
    delays = [run["delay_by_mode_s"][mode] for run in runs if mode in run["delay_by_mode_s"]]
    return f"{estimate(delays):.1f}" if delays else ""


def _notes(by_agent: dict[str, list[Record]], graph: ControlGraph, seeds: int) -> Iterator[str]:
    first = next(iter(by_agent.values()))[0]
    interval = "± is a 95% interval over seeds." if seeds > 1 else "One seed gives no interval."
    yield f"Delay is time lost per vehicle, over every vehicle due. {interval}"
    if by_agent.keys() - REFERENCES.keys():
        yield (
            f"Agents: {first['settings']['phases']} phases, a decision every {graph.interval:g} s, "
            f"yellow {_span([j.yellow for j in graph.junctions])} s, "
            f"all-red {_span([j.all_red for j in graph.junctions])} s, "
            f"green at least {graph.min_green:g} s."
        )
    if references := [agent for agent in by_agent if agent in REFERENCES]:
        yield f"{', '.join(references)}: the scenario's own phases and clearance times."
    if fallen := [junction.id for junction in graph.junctions if junction.fallback]:
        yield f"Note: {_count(len(fallen), 'signal')} kept native phases; `phases` says why."
    for agent, runs in by_agent.items():
        if jams := sum(run["longest_halt_s"] > _JAM_S for run in runs):
            yield f"Note: under {agent}, a vehicle stood for over 10 min in {_count(jams, 'run')}."
    for note in first["notes"]:
        yield f"Note: {note}."


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
