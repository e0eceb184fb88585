"""A study's runs and published figures, sorted by case."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hetero_bench.runs import Record
from hetero_bench.sweep.plan import METRICS, Cell, Study

type Case = dict[str, dict[str, dict[int, float]]]  # by agent, then metric, then seed


@dataclass(frozen=True)
class Result:
    study: str
    cell: Cell
    agent: str
    record: Record

    def row(self) -> dict[str, Any]:
        """Nested figures and settings get a column each."""
        row = {"study": self.study, **self.record, **self.cell.axes, "agent": self.agent}
        nested = {"delay_by_mode_s": "delay_{}_s", "settings": "{}", "versions": "{}"}
        for name, column in nested.items():
            row |= {column.format(key): value for key, value in row.pop(name).items()}
        return row


def cases(study: Study, results: Iterable[Result]) -> list[Case]:
    """One for each of the study's cells. A published figure stands as seed 0."""
    found: dict[int, Case] = {id(cell): {} for cell in study.cells}
    for result in results:
        if (case := found.get(id(result.cell))) is not None:
            row, figures = result.row(), case.setdefault(result.agent, {})
            for metric in METRICS:
                if row.get(metric) is not None:
                    figures.setdefault(metric, {})[row["seed"]] = row[metric]
    for name, published in study.published.items():
        for number, case in enumerate(found.values()):
            case[name] = {metric: {0: values[number]} for metric, values in published.items()}
    return list(found.values())
