"""Every scenario and map in a folder, one row each: ``python -m benchmarks.survey``."""

from collections.abc import Iterator
from pathlib import Path

import click

from hetero_bench import Run, audit_signals, run_all
from hetero_bench.statistics import estimate
from hetero_tsc import (
    EnvConfig,
    Pool,
    Records,
    SimulationError,
    control_graph,
    cores,
    load_scenario,
)
from hetero_tsc.scratch import Scratch

_AGENTS = ("own", "actuated", "max-pressure", "pretrained")
_HEADER = ("Scenario", "Signals", "Synthesised", "Most phases", "Illegal", "Seconds", *_AGENTS)


@click.command()
@click.option("--data", default="../shared/data", envvar="HETERO_TSC_DATA", type=Path)
@click.option("--duration", default=1800.0, help="The most seconds to run of each.")
@click.option("--seeds", default=1)
@click.argument("names", nargs=-1)
def main(data: Path, duration: float, seeds: int, names: tuple[str, ...]) -> None:
    """Print a Markdown table for the folders in DATA/sumo and DATA/osm, or the named ones."""
    print("|", " | ".join(_HEADER), "|\n" + "|---" * len(_HEADER) + "|")
    with Pool(cores()) as pool:
        for folder in (*sorted(data.glob("sumo/*/")), *sorted(data.glob("osm/*/"))):
            if not names or folder.name in names:
                print("|", " | ".join(_row(pool, folder, duration, seeds)), "|", flush=True)


def _row(pool: Pool, folder: Path, duration: float, seeds: int) -> Iterator[str]:
    scenario, scratch = load_scenario(*_files(folder)), Scratch()
    config = EnvConfig(duration=min(duration, scenario.end - scenario.begin))
    graph = control_graph(scenario, config)
    runs = [Run(scenario, config, "random", 0, records=Records(outputs=scratch.path))]
    runs += [Run(scenario, config, agent, seed) for seed in range(seeds) for agent in _AGENTS]
    records = []
    for _, outcome in run_all(pool, runs):
        if isinstance(outcome, SimulationError):
            raise outcome
        records.append(outcome)
    yield f"{folder.parent.name}/{folder.name}"
    yield str(len(graph.junctions))
    yield str(sum(not junction.fallback for junction in graph.junctions))
    yield str(graph.phase_counts.max())
    yield str(len(audit_signals(scratch.path / "tls_states.xml", graph)))
    yield f"{config.duration:g}"
    for agent in _AGENTS:
        yield f"{estimate([r['delay_s'] for r in records if r['agent'] == agent]):.1f}"


def _files(folder: Path) -> tuple[Path, Path | None]:
    """Its config; or else its network with the first route file; or else its map."""
    for pattern in ("*.sumocfg", "*.net.xml*", "*.pbf", "*.osm*"):
        for found in sorted(folder.glob(pattern)):
            return found, min(folder.glob("*.rou.xml*"), default=None) if "net" in pattern else None
    raise SystemExit(f"{folder} holds no scenario and no map")


main()
