"""Every scenario and map in a folder, one row each: ``python -m benchmarks.survey``."""

import operator
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click

import hetero_tsc
from hetero_bench import Run, audit_signals, execute
from hetero_bench.statistics import estimate
from hetero_tsc import EnvConfig, Pool, Records, Scenario
from hetero_tsc.scratch import Scratch

_AGENTS = ("own", "actuated", "max-pressure", "pretrained")
_HEADER = ("Scenario", "Signals", "Synthesised", "Most phases", "Illegal", *_AGENTS)
_MAP_HEADER = ("Map", "Lane-km", "Import (s)", "Completed", "Delay (s)", "At twice the demand")
_TRIPS = Records(trips=True)


@click.command()
@click.option("--data", default="../shared/data", envvar="HETERO_TSC_DATA", type=Path)
@click.option("--duration", default=900.0, help="The most seconds to run of each.")
@click.option("--seeds", default=1)
@click.argument("names", nargs=-1)
def main(data: Path, duration: float, seeds: int, names: tuple[str, ...]) -> None:
    """Print Markdown tables for the folders in DATA/sumo and DATA/osm, or the named ones."""
    scratch, maps = Scratch(), []
    _print(_HEADER, ["---"] * len(_HEADER))
    with Pool(hetero_tsc.cores()) as pool:
        for folder in (*sorted(data.glob("sumo/*/")), *sorted(data.glob("osm/*/"))):
            if names and folder.name not in names:
                continue
            if folder.parent.name == "osm":
                scenario, row = _imported(pool, folder, scratch.path / folder.name)
                maps.append(row)
            else:
                scenario = _scenario(folder)
            _print(
                [f"{folder.parent.name}/{folder.name}", *_cells(pool, scenario, duration, seeds)]
            )
    print()
    _print(_MAP_HEADER, ["---"] * len(_MAP_HEADER), *maps)


def _cells(pool: Pool, scenario: Scenario, duration: float, seeds: int) -> Iterator[str]:
    config = EnvConfig(duration=min(duration, scenario.end - scenario.begin))
    graph, scratch = hetero_tsc.control_graph(scenario, config), Scratch()
    runs = [Run(scenario, config, "random", 0, records=Records(outputs=scratch.path))]
    runs += [
        Run(scenario, config, a, seed, records=_TRIPS) for seed in range(seeds) for a in _AGENTS
    ]
    records = [future.result() for _, future in pool.run(execute, runs)]
    yield str(len(graph.junctions))
    yield str(sum(not junction.fallback for junction in graph.junctions))
    yield str(graph.phase_counts.max())
    yield str(len(audit_signals(scratch.path / "tls_states.xml", graph)))
    for agent in _AGENTS:
        yield f"{estimate([r['delay_s'] for r in records if r['agent'] == agent]):.1f}"


def _scenario(folder: Path) -> Scenario:
    """Its config, or else its network with the first route file."""
    for config in folder.glob("*.sumocfg"):
        return hetero_tsc.load_scenario(config)
    return hetero_tsc.load_scenario(min(folder.glob("*.net.xml*")), min(folder.glob("*.rou.xml*")))


def _imported(pool: Pool, folder: Path, out: Path) -> tuple[Scenario, list[str]]:
    """The scenario, and how busy it is for its 30 minutes, on a seed new to the import."""
    (file,) = (file for file in folder.iterdir() if file.suffix != ".txt")
    began = time.perf_counter()
    summary = hetero_tsc.import_map(file, out)
    seconds, scenario = time.perf_counter() - began, _scenario(out)
    run = partial(hetero_tsc.run_reference, "actuated", scenario, seed=1, records=_TRIPS)
    done = dict(pool.run(operator.call, [partial(run, EnvConfig(demand_scale=s)) for s in (1, 2)]))
    once, twice = done[0].result(), done[1].result()
    figures = f"{summary.lane_km:.0f} {seconds:.0f} {once.completion:.0%} {once.delay_s:.0f}"
    return scenario, [folder.name, *figures.split(), f"{twice.delay_s / once.delay_s:.1f}×"]


def _print(*rows: Sequence[str]) -> None:
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


main()
