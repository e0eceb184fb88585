"""From whatever a user gives as ``net`` to a Scenario."""

import operator
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path

from hetero_phasegen import InputError
from hetero_tsc.maps.importer import map_scenario
from hetero_tsc.maps.osm import is_map
from hetero_tsc.pool import Pool
from hetero_tsc.scenarios.grid import grid_scenario
from hetero_tsc.scenarios.irregular import irregular_scenario
from hetero_tsc.scenarios.scenario import Scenario
from hetero_tsc.scenarios.sumo_files import read_scenario
from hetero_tsc.scenarios.transit import avenue_scenario, transit_scenario
from hetero_tsc.scratch import Scratch

type PathLike = str | os.PathLike[str]
type Routes = PathLike | Sequence[PathLike] | None
_SEEDED = {"random": irregular_scenario, "transit": transit_scenario, "avenue": avenue_scenario}
BUILT_IN = tuple(f"{family}:" for family in ("grid", *_SEEDED))


def load_scenario(
    net: PathLike,
    routes: Routes = None,
    coverage: float | None = None,
    scratch: Scratch | None = None,
) -> Scenario:
    """Load a ``.sumocfg``, a ``.net.xml[.gz]``, an OSM file or a built-in network by its name.

    ``routes`` is a file, a list of files, or files separated by commas. Whatever has to be built
    goes into ``scratch``, by default a new one.
    """
    if not isinstance(net, str | os.PathLike):
        raise InputError(f"net must be a path or a name such as 'grid:4x4', not {net!r}")
    name, files, scratch = os.fspath(net), _paths(routes), scratch or Scratch()
    if found := re.fullmatch(r"grid:(\d+)[x×](\d+)(?::(\d+))?", name):
        layout = int(found[3]) if found[3] else None
        built = grid_scenario(int(found[1]), int(found[2]), layout, coverage, scratch)
    elif found := re.fullmatch(rf"({'|'.join(_SEEDED)}):(\d+)", name):
        built = _SEEDED[found[1]](int(found[2]), coverage, scratch)
    elif name.startswith(BUILT_IN):
        known = ", ".join(f"{family}:SEED" for family in _SEEDED)
        raise InputError(
            f"unknown network '{name}': the built-in ones are grid:RxC[:LAYOUT], {known}"
        )
    elif coverage not in (None, 1):
        raise InputError("coverage applies to built-in networks only; for a file, choose `lights`")
    elif is_map(path := Path(name).expanduser()):
        built = map_scenario(path, scratch, calibrated=not files)
    else:
        return read_scenario(path, files, scratch)
    if not files:
        return built
    return replace(read_scenario(built.net_file, files, scratch), name=name, notes=built.notes[1:])


def load_scenarios(
    pool: Pool, nets: Sequence[PathLike], routes: Routes = None, coverage: float | None = None
) -> Iterator[tuple[int, Scenario]]:
    """Load many on a pool's workers. Yields each one's number and itself as it is ready."""
    scratches = [Scratch() for _ in nets]  # ours, so that the files outlive any worker
    jobs = [
        partial(load_scenario, *given)
        for given in zip(nets, repeat(routes), repeat(coverage), scratches)
    ]
    for number, future in pool.run(operator.call, jobs):
        yield number, replace(future.result(), scratch=scratches[number])


def _paths(routes: Routes) -> list[Path]:
    if isinstance(routes, str) and not Path(routes).exists():
        routes = [name.strip() for name in routes.split(",")]
    if isinstance(routes, str | os.PathLike):
        routes = [routes]
    return [Path(route).expanduser() for route in routes or ()]
