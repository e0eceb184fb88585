"""A study's plot: a row for each case, and a panel for each of its first two metrics."""

from pathlib import Path
from typing import Any

from hetero_bench.statistics import estimate
from hetero_bench.sweep.figures import Case
from hetero_bench.sweep.plan import METRICS, Study


def plot(study: Study, cases: list[Case], path: Path) -> None:
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    agents, metrics = [*study.agents, *study.published], study.metrics[:2]
    with rc_context({"text.parse_math": False}):
        figure = Figure((11, 1.6 + len(cases) * (0.12 + 0.09 * len(agents))), layout="constrained")
        panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
        for axes, metric in zip(panels, metrics):
            _panel(axes, study, cases, agents, metric)
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=min(5, len(agents)))
        figure.savefig(path, dpi=100)


def _panel(axes: Any, study: Study, cases: list[Case], agents: list[str], metric: str) -> None:
    values = []
    for number, agent in enumerate(agents):
        offset = 0.7 * ((number + 0.5) / len(agents) - 0.5)
        runs = {
            row + offset: list(figures.values())
            for row, case in enumerate(cases)
            if (figures := case.get(agent, {}).get(metric))
        }
        values += [value for seeds in runs.values() for value in seeds]
        points = list(map(estimate, runs.values()))
        axes.errorbar(
            [point.mean for point in points],
            list(runs),
            xerr=[point.margin or 0 for point in points],
            fmt="x" if agent in study.published else "os"[number // 10 % 2],
            ms=7 if agent in study.published else 4,
            label=agent,
        )
    labels = [cell.label for cell in study.cells]
    axes.set(xlabel=METRICS[metric].title, yticks=range(len(cases)), yticklabels=labels)
    axes.set_ylim(len(cases) - 0.5, -0.5)
    low, high = min(values, default=0), max(values, default=0)
    if high > 20 * low > 0:  # one jam must not squeeze all else into a corner
        axes.set(xscale="log", xlim=(0.7 * low, 1.5 * high))
        axes.xaxis.get_major_locator().set_params(subs=(1, 3))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    elif high > 3 * low:
        axes.set_xlim(left=0)
    for row in range(1, len(cases)):
        axes.axhline(row - 0.5, color="0.85", lw=0.6)
