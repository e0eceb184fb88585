"""The report's charts, drawn with matplotlib, as data URLs."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.collections import LineCollection
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hetero_bench.statistics import Estimate

type Array = NDArray[np.float64]
_STYLE = rc_context(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)


@_STYLE
def delay_bars(delays: Mapping[str, Estimate]) -> str:
    figure = Figure((9, 0.8 + 0.36 * len(delays)), layout="constrained")
    axes = figure.subplots()
    means, margins = zip(*((e.mean, e.margin or np.nan) for e in delays.values()))
    axes.barh(
        list(delays), means, xerr=margins, color=[f"C{n}" for n in range(len(delays))], capsize=3
    )
    axes.set(xlabel="delay per vehicle (s)", xlim=(0, None))
    axes.invert_yaxis()
    return _url(figure, "svg")


@_STYLE
def queue_lines(queues: Mapping[str, tuple[Array, Array]]) -> str:
    """``queues`` holds times (s) and the vehicles queued at each."""
    figure = Figure((9, 3), layout="constrained")
    axes = figure.subplots()
    for agent, (times, queued) in queues.items():
        minute = ((times - times[0]) // 60).astype(int)
        seen = np.bincount(minute)
        means = np.bincount(minute, queued)[seen > 0] / seen[seen > 0]
        axes.plot(
            np.flatnonzero(seen) + 0.5, means, label=agent, marker="." if len(means) < 5 else ""
        )
    axes.set(
        xlabel="minutes from the start", ylabel="vehicles halted or not let in", ylim=(0, None)
    )
    figure.legend(loc="outside upper center", ncols=min(5, len(queues)), frameon=False)
    return _url(figure, "svg")


@_STYLE
def change_map(lines: Sequence[Array], minutes: Array, signals: Array) -> str:
    """Each line coloured by its change in time lost, with a dot on each signal."""
    width, height = np.ptp(np.concatenate(lines), axis=0)
    figure = Figure((9, float(np.clip(7.5 * height / max(width, 1), 3, 8))), layout="constrained")
    axes = figure.subplots()
    limit, order = max(1.0, np.abs(minutes).max()), np.abs(minutes).argsort()
    thick = 3.0 if len(lines) < 1500 else 1.4
    axes.add_collection(LineCollection(lines, colors="0.75", linewidths=thick / 3))
    changed = order[np.abs(minutes[order]) >= limit / 200]
    roads = LineCollection(
        [lines[index] for index in changed],
        array=minutes[changed],
        cmap="coolwarm",
        norm=SymLogNorm(limit / 10, vmin=-limit, vmax=limit),
        linewidths=thick,
    )
    axes.add_collection(roads)
    axes.scatter(signals[:, 0], signals[:, 1], s=3 * thick, color="black", zorder=3)
    axes.set_aspect("equal", "datalim")
    axes.autoscale()
    axes.set_axis_off()
    ticks = [float(f"{limit * share:.1g}") for share in (-0.7, -0.1, 0, 0.1, 0.7)]
    label = "change in time lost (vehicle-minutes)"
    figure.colorbar(
        roads, ax=axes, label=label, ticks=ticks, format="%g", shrink=0.8
    ).minorticks_off()
    return _url(figure, "png")


def _url(figure: Figure, kind: str) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=170)
    mime = "svg+xml" if kind == "svg" else kind
    return f"data:image/{mime};base64,{base64.b64encode(stream.getvalue()).decode()}"
