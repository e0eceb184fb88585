"""A sweep's results as tidy CSV, Markdown tables and plots."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hetero_bench.runs import Record, versions
from hetero_bench.statistics import estimate, paired_change
from hetero_bench.sweep.plan import Plan
from hetero_tsc import write_whole

# By a cell's label, then agent, then seed.
Grouped = dict[str, dict[str, dict[int, Record]]]
_PAIRED = {"delay_s": ("Delay (s)", ".1f"), "throughput_veh_h": ("Throughput (veh/h)", ".0f")}
_PLAIN = {"completion": ("Completion", ".1%"), "wait_density": ("Wait density (s/m)", ".3f")}


@dataclass(frozen=True)
class Result:
    study: str
    axes: dict[str, Any]
    agent: str
    record: Record

    @property
    def label(self) -> str:
        scenario, *_ = self.axes.values()
        varied = (f"{key} {value}" for key, value in self.axes.items() if key != "scenario")
        return ", ".join([scenario.removeprefix("{data}/").removesuffix(".sumocfg"), *varied])


def write_results(plan: Plan, results: Sequence[Result], failures: list[str], out: Path) -> str:
    lines = []
    for name, study in plan.studies.items():
        grouped: Grouped = defaultdict(lambda: defaultdict(dict))
        notes: dict[str, None] = {}
        for result in results:
            if result.study == name:
                grouped[result.label][result.agent][result.record["seed"]] = result.record
                notes |= dict.fromkeys(result.record["notes"])
        if grouped:
            _plot(grouped, list(study.agents), out / f"{name}.png")
            lines += [f"## {name}", "", *_table(grouped, study.base), ""]
            lines += [*(f"Note: {note}." for note in notes), "", f"![{name}]({name}.png)", ""]
    lines += [f"- Failed: {_text(failure)}" for failure in failures]
    made_with = ", ".join(f"{name} {number}" for name, number in versions().items())
    lines += ["", f"± is a 95% interval over seeds; changes are paired by seed. {made_with}.", ""]
    write_whole(out / "results.csv", _csv(results).encode())
    write_whole(out / "tables.md", (tables := "\n".join(lines)).encode())
    return tables


def _table(grouped: Grouped, base: str) -> Iterator[str]:
    paired = [text for title, _ in _PAIRED.values() for text in (title, f"vs {_text(base)}")]
    header = ["Case", "Agent", "Seeds", *paired, *(title for title, _ in _PLAIN.values())]
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for label, agents in grouped.items():
        for agent, runs in agents.items():
            cells = [_text(label), _text(agent), str(len(runs))]
            for metric, (_, spec) in (_PAIRED | _PLAIN).items():
                ours, theirs = (
                    {s: r[metric] for s, r in side.items()} for side in (runs, agents.get(base, {}))
                )
                cells.append(format(estimate(list(ours.values())), spec))
                if metric in _PAIRED:
                    change = None if agent == base else paired_change(ours, theirs)
                    cells.append(f"{change:+.1%}" if change else "")
            yield f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    return re.sub(r"([\\|*`<>\[\]])", r"\\\1", " ".join(text.split()))


def _csv(results: Sequence[Result]) -> str:
    """One row per run. Nested figures and settings get a column each."""
    rows = []
    for result in results:
        row = {"study": result.study, **result.record, **result.axes, "agent": result.agent}
        for name, part in (
            ("delay_by_mode_s", "delay_{}_s"),
            ("settings", "{}"),
            ("versions", "{}"),
        ):
            row |= {part.format(key): value for key, value in row.pop(name).items()}
        rows.append({key: _cell(value) for key, value in row.items()})
    text = io.StringIO()
    table = csv.DictWriter(text, dict.fromkeys(key for row in rows for key in row))
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula."""
    value = "; ".join(map(str, value)) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


def _plot(grouped: Grouped, agents: list[str], path: Path) -> None:
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):
        figure = Figure((11, 1.6 + len(grouped) * (0.2 + 0.09 * len(agents))), layout="constrained")
        for axes, (metric, (title, _)) in zip(figure.subplots(1, 2, sharey=True), _PAIRED.items()):
            for number, agent in enumerate(agents):
                points = {
                    row + 0.7 * ((number + 0.5) / len(agents) - 0.5): estimate(
                        [r[metric] for r in cell[agent].values()]
                    )
                    for row, cell in enumerate(grouped.values())
                    if agent in cell
                }
                means, margins = (
                    [e.mean for e in points.values()],
                    [e.margin or 0 for e in points.values()],
                )
                axes.errorbar(
                    means, list(points), xerr=margins, fmt="os"[number // 10 % 2], ms=4, label=agent
                )
            axes.set(xlabel=title, yticks=range(len(grouped)), yticklabels=list(grouped))
            axes.set_ylim(len(grouped) - 0.5, -0.5)
            runs = (r for cell in grouped.values() for a in cell.values() for r in a.values())
            low, *_, high = sorted([r[metric] for r in runs] * 2)
            if high > 20 * low > 0:  # one jam must not squeeze all else into a corner
                axes.set(xscale="log", xlim=(0.7 * low, 1.5 * high))
                axes.xaxis.set_major_formatter("{x:g}")
            else:
                axes.set_xlim(left=0)
            axes.hlines(
                [row + 0.5 for row in range(len(grouped))], *axes.get_xlim(), "0.85", lw=0.6
            )
        figure.legend(
            *axes.get_legend_handles_labels(), loc="outside upper center", ncols=min(5, len(agents))
        )
        figure.savefig(path, dpi=110)
