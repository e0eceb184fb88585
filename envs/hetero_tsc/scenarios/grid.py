"""The paper's grid and its demand: ``grid:RxC``."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hetero_phasegen import InputError, read_net
from hetero_tsc.scenarios.plain import build_net
from hetero_tsc.scenarios.scenario import GENERATED_DEMAND, GUESSED_PROGRAMS, Scenario
from hetero_tsc.scratch import Scratch
from hetero_tsc.tools import Row, write_xml, xml_tree

MAX_SIDE = 64
_LAYOUT_DRAWS = 300
_BLOCK_M, _STUB_M, _SPEED = 200, 100, 13.89
_HEADINGS = ((-1, 0), (0, 1), (1, 0), (0, -1))  # clockwise from north, as (row, column)

type Cell = tuple[int, int]  # a row or column just outside the grid is the far end of a stub


@dataclass(frozen=True)
class GridFlows:
    """One flow from each entry to the exit opposite; SUMO picks the path."""

    ends: tuple[tuple[str, str], ...]
    probability: float  # per flow and second

    def write(
        self, path: Path, rng: np.random.Generator, begin: float, end: float, scale: float
    ) -> None:
        probability = self.probability * scale
        if probability > 1:
            raise InputError(f"demand_scale {scale:g} asks more than one car a second of an entry")
        car = {"length": 5, "accel": 2.6, "decel": 4.5, "maxSpeed": _SPEED}
        span = {"begin": begin, "end": end, "probability": probability}
        rows: list[Row] = [("vType", {"id": "DEFAULT_VEHTYPE", **car})]
        for number, (start, goal) in enumerate(self.ends):
            rows.append(("flow", {"id": f"flow{number}", "from": start, "to": goal, **span}))
        write_xml(path, xml_tree("routes", rows))


@dataclass(frozen=True)
class _Grid:
    rows: int
    columns: int

    @property
    def cells(self) -> list[Cell]:
        return list(product(range(self.rows), range(self.columns)))

    def holds(self, cell: Cell) -> bool:
        return 0 <= cell[0] < self.rows and 0 <= cell[1] < self.columns

    def outer_sides(self, cell: Cell) -> int:
        return sum(not self.holds(other) for other in _around(cell))

    def lanes_into(self, cell: Cell) -> int:
        return 3 if self.holds(cell) and not self.outer_sides(cell) else 2

    def mirrored(self, cell: Cell) -> Cell:
        return self.rows - 1 - cell[0], self.columns - 1 - cell[1]

    def roads(self) -> list[tuple[Cell, Cell]]:
        inward = [(other, cell) for cell in self.cells for other in _around(cell)]
        return inward + [(cell, other) for other, cell in inward if not self.holds(other)]

    def position(self, cell: Cell) -> dict[str, int]:
        def along(index: int, count: int) -> int:
            inside = min(max(index, 0), count - 1)
            return inside * _BLOCK_M + (index - inside) * _STUB_M

        return {"x": along(cell[1], self.columns), "y": -along(cell[0], self.rows)}


def grid_scenario(
    rows: int, columns: int, layout: int | None, coverage: float | None, scratch: Scratch
) -> Scenario:
    """Blocks of 200 m, with signals everywhere but at the corners, or at ``coverage`` of those."""
    if not (min(rows, columns) >= 2 and 3 <= max(rows, columns) <= MAX_SIDE):
        raise InputError(f"a grid must be from 2x3 to {MAX_SIDE}x{MAX_SIDE}, not {rows}x{columns}")
    grid = _Grid(rows, columns)
    signals = set(signal_layout(rows, columns, coverage or 1.0, layout))
    plain: list[Row] = []
    for cell in dict.fromkeys(cell for road in grid.roads() for cell in road):
        kind = "traffic_light" if cell in signals else "priority"
        plain.append(("node", {"id": _name(cell), "type": kind, **grid.position(cell)}))
    for start, end in grid.roads():
        ends = {"id": _road(start, end), "from": _name(start), "to": _name(end)}
        plain.append(("edge", {**ends, "numLanes": grid.lanes_into(end), "speed": _SPEED}))
    plain += (row for cell in grid.cells for row in _connections(grid, cell))
    net_file = build_net(scratch.path, plain, "--no-turnarounds")
    demand = _flows(grid)
    return Scenario(
        name=f"grid:{rows}x{columns}" + ("" if layout is None else f":{layout}"),
        net=read_net(net_file),
        net_file=net_file,
        scratch=scratch,
        demand=demand,
        end=1800.0,
        goals=tuple(goal for _, goal in demand.ends),
        notes=(GENERATED_DEMAND, GUESSED_PROGRAMS),
    )


def signal_layout(
    rows: int, columns: int, coverage: float, layout: int | None = None
) -> list[Cell]:
    """A prefix of the farthest-point order from the centre, so that layouts are nested.

    A numbered ``layout`` has a random start and random tie-breaks, and differs from all others.
    """
    grid = _Grid(rows, columns)
    cells = np.array([cell for cell in grid.cells if grid.outer_sides(cell) < 2])
    count = max(1, round(coverage * len(cells)))
    if layout is None:
        off_centre = np.abs(cells - (np.array([rows, columns]) - 1) / 2).sum(axis=1)
        return _farthest(cells[off_centre.argsort(kind="stable")], count)
    rng, found = np.random.default_rng(0), set()
    for _ in range(_LAYOUT_DRAWS if count < len(cells) else 1):
        chosen = _farthest(rng.permutation(cells), count)
        found.add(frozenset(chosen))
        if len(found) > layout:
            return chosen
    raise InputError(
        f"grid:{rows}x{columns} at a coverage of {coverage:g} has layouts 0 to {len(found) - 1}"
    )


def _farthest(cells: NDArray[np.intp], count: int) -> list[Cell]:
    """Each next cell is the farthest from those before. The start and ties go to the first."""
    gaps = np.full(len(cells), np.inf)
    chosen = []
    for _ in range(count):
        cell = cells[gaps.argmax()]
        gaps = np.minimum(gaps, ((cells - cell) ** 2).sum(axis=1))
        chosen.append((int(cell[0]), int(cell[1])))
    return chosen


def _connections(grid: _Grid, cell: Cell) -> Iterator[Row]:
    arms = _around(cell)
    for side, start in enumerate(arms):
        right, straight, left = (arms[(side - turn) % 4] for turn in (1, 2, 3))
        lanes = [(0, right, 0), (1, straight, 1)]
        if grid.outer_sides(cell) == 1:
            lanes += [(lane, end, 2) for lane, end, _ in lanes if grid.lanes_into(end) == 3]
        lanes.append((grid.lanes_into(cell) - 1, left, grid.lanes_into(left) - 1))
        for lane, end, target in lanes:
            edges = {"from": _road(start, cell), "to": _road(cell, end)}
            yield "connection", {**edges, "fromLane": lane, "toLane": target}


def _flows(grid: _Grid) -> GridFlows:
    """The rate that would keep 8% of the road full if trips took three times free flow."""
    entries = [(start, end) for start, end in grid.roads() if not grid.holds(start)]
    room = sum(
        (_BLOCK_M if grid.holds(start) and grid.holds(end) else _STUB_M) * grid.lanes_into(end) / 8
        for start, end in grid.roads()
    )
    blocks = np.mean([np.abs(np.subtract(cell, grid.mirrored(cell))).sum() for _, cell in entries])
    hourly = round(3600 * 0.08 * room / (3 * (blocks * _BLOCK_M + 2 * _STUB_M) / _SPEED))
    ends = [(_road(a, b), _road(grid.mirrored(b), grid.mirrored(a))) for a, b in entries]
    return GridFlows(tuple(ends), round(hourly / (3600 * len(entries)), 4))


def _around(cell: Cell) -> list[Cell]:
    return [(cell[0] + down, cell[1] + right) for down, right in _HEADINGS]


def _name(cell: Cell) -> str:
    return f"r{cell[0]}c{cell[1]}"


def _road(start: Cell, end: Cell) -> str:
    return f"{_name(start)}_{_name(end)}"
