"""The ``hetero-tsc`` command."""

import signal
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import click

import hetero_agents
from hetero_agents import TrainConfig
from hetero_bench import comparison, options
from hetero_bench.destinations import check_file, check_writable, write_json
from hetero_bench.names import AGENTS, expand_nets
from hetero_bench.options import COUNT, PATH, env_config, settings_of, stacked, take
from hetero_bench.phase_listing import describe, print_phases
from hetero_bench.sweep.runner import sweep
from hetero_bench.terminal import progress_bar, training_progress
from hetero_tsc import (
    OVERPASS_URL,
    EnvConfig,
    HeteroError,
    InputError,
    control_graph,
    import_cityflow,
    import_map,
    load_scenario,
)

_comparing = stacked(
    click.option(
        "--agents",
        default="own,actuated,max-pressure,pretrained",
        show_default=True,
        help=f"Any of {', '.join(AGENTS)}, a checkpoint's path, or module:Class.",
    ),
    click.option("--seeds", type=COUNT, default=3, show_default=True, help="Run seeds 0 to N-1."),
    click.option("--sample", is_flag=True, help="Policies sample their phase, as in the paper."),
    click.option("--json", type=PATH, help="Write each run's figures to this file."),
    click.option("--outputs", type=PATH, help="Keep SUMO's records of each run in this folder."),
    click.option("--report", type=PATH, help="Write a page with a map and a replay to this file."),
    click.option("--gui", is_flag=True, help="Show the runs in sumo-gui, one after the other."),
    click.option("--overwrite", is_flag=True, help="Replace earlier records in --outputs."),
    options.workers,
    options.environment,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="hetero-tsc")
def cli() -> None:
    """Learned traffic-signal control for any SUMO network.

    NET is a .sumocfg, a .net.xml[.gz], an OpenStreetMap file, grid:RxC, random:SEED,
    transit:SEED or avenue:SEED.
    """


@cli.command()
@_comparing
def demo(**given: Any) -> None:
    """Compare controllers on a built-in grid, and write hetero-tsc-demo.html."""
    given["report"] = given["report"] or Path("hetero-tsc-demo.html")
    given["demand_scale"] = 0.7 if given["demand_scale"] is None else given["demand_scale"]
    _compare("grid:4x4", None, given)


@cli.command()
@click.argument("net")
@options.routes
@_comparing
def compare(net: str, routes: str | None, **given: Any) -> None:
    """Run each agent on the same seeds, and print a table."""
    _compare(net, routes, given)


def _compare(net: str, routes: str | None, given: dict[str, Any]) -> None:
    sys.path.append(str(Path.cwd()))  # where a user's module:Class is likely to be
    config = env_config(given)
    comparison.compare(net, routes, config, comparison.Comparison(**given))


@cli.command()
@click.argument("net")
@options.routes
@click.option("--json", type=PATH, help="Write the same to this file.")
@click.option("--report", type=PATH, help="Write a page with drawings of the phases to this file.")
@options.preset
@settings_of(EnvConfig, only=("phases", "yellow", "all_red", "coverage"))
def phases(
    net: str, routes: str | None, json: Path | None, report: Path | None, **given: Any
) -> None:
    """Show each junction's movements, phases and timing."""
    config = env_config(given)
    check_file(json, ".json")
    check_file(report, ".html")
    scenario = load_scenario(net, routes, config.coverage)
    graph = control_graph(scenario, config)
    write_json(json, describe(graph))
    print_phases(scenario, graph)
    if report:
        from hetero_bench.report.page import write_phases_page  # matplotlib is slow to import

        write_phases_page(report, scenario, graph)


@cli.command()
@click.argument("nets", metavar="NET...", nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="The run's folder; it then names an agent.")
@options.routes
@click.option("--device", default="auto", help="The learner's: cpu, cuda, ... (default: the best).")
@options.workers
@settings_of(TrainConfig)
@options.environment
def train(nets: tuple[str, ...], out: Path, **given: Any) -> None:
    """Train a policy by PPO. Run it again to carry on.

    random:0-99 stands for a hundred generated networks.
    """
    env, preset = env_config(given), given.pop("preset")
    config = TrainConfig.of(preset, **take(TrainConfig, given))
    check_writable(out)
    with training_progress() as report:
        samples = hetero_agents.train(expand_nets(nets), out, config, env, report=report, **given)
    outcome = f"{out} holds a policy trained on {samples:,} decisions."
    if config.init and config.keep_best:
        outcome = f"After {samples:,} decisions, {out} holds {_best_of(out)}."
    click.echo(f"{outcome} Its budget is spent: raise --minutes or --iterations to go on.")


def _best_of(run: Path) -> str:
    from hetero_agents.checkpoint import load_checkpoint  # it needs torch

    record = load_checkpoint(run).training["validation"]
    start, best = fmean(record["start"]), fmean(record["best"])
    if not record["iteration"]:
        return f"the weights it began with: none clearly beat their validation delay, {start:.1f} s"
    return (
        f"the best weights, of iteration {record['iteration']}: "
        f"the validation delay fell from {start:.1f} to {best:.1f} s"
    )


@cli.command("sweep")
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, help="The folder for its results (default: runs/ and its name).")
@options.workers
def sweep_(file: Path, out: Path | None, workers: int | None, ray: str | None) -> None:
    """Run the studies of a .toml file. Run it again to carry on."""
    sys.path.append(str(Path.cwd()))
    out = out or Path("runs", file.stem)
    click.echo(f"{sweep(file, out, workers, ray)}\nThe results are in {out}.")


@cli.command("import")
@click.argument("file", type=PATH, required=False)
@click.option("--out", type=PATH, required=True, help="The folder for scenario.sumocfg.")
@click.option("--routes", type=PATH, help="The flow file, where FILE is a CityFlow road network.")
@click.option("--bbox", metavar="S,W,N,E", help="Cut to this box; with no FILE, download it.")
@click.option("--driving-side", type=click.Choice(["left", "right"]), help="Default: found out.")
@click.option("--counts", type=PATH, help="Fit the demand to these edge or turn counts.")
@click.option("--rate", type=float, help="The demand in veh/h (default: busy but flowing).")
@settings_of(EnvConfig, only=("demand_scale", "duration"))
@click.option("--join", type=float, help="Junctions up to so many m apart become one. [20]")
@click.option("--preset", help="`paper` builds roads and demand as the paper does.")
@click.option("--overpass-url", help=f"For downloads (default: {OVERPASS_URL}).")
@click.option("--overwrite", is_flag=True, help="Write into a folder that is not empty.")
def import_(file: Path | None, out: Path, routes: Path | None, **given: Any) -> None:
    """Turn OpenStreetMap (.osm, .gz, .bz2, .pbf) or CityFlow (.json) into a SUMO scenario."""
    check_writable(out)
    given = {name: value for name, value in given.items() if value is not None}
    summary: object
    with progress_bar() as bar:
        bar.add_task("Importing", total=None)
        if not routes and not (file and file.suffix == ".json"):
            summary = import_map(file, out, **given)
        elif not (file and routes):
            raise InputError("a CityFlow scenario takes its road network and --routes FLOW.json")
        elif others := given.keys() - {"duration", "overwrite"}:
            raise InputError(f"--{min(others).replace('_', '-')} is for OpenStreetMap only")
        else:
            summary = import_cityflow(file, routes, out, **given)
    click.echo(f"{summary}\nWrote {out / 'scenario.sumocfg'}")


def main() -> None:
    """Whatever the user can mend ends in one line, with no traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go too
    try:
        sys.exit(cli.main(prog_name="hetero-tsc", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except (HeteroError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> None:
    click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
