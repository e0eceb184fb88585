"""The data that the page's scripts draw from."""

import base64
import gzip
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from hetero_bench.audit import read_states
from hetero_bench.phase_listing import describe
from hetero_bench.runs import SCORES_FILE
from hetero_tsc import CROSSING, ControlGraph
from hetero_tsc.geometry import Geometry, Points
from hetero_tsc.tracer import REPLAY_FILE, SWITCHES_FILE

type Json = dict[str, Any]
_REACH_M = 14.0  # of road drawn on each side of a junction
_MAX_SCORES = 1_000_000  # beyond this, only every n-th decision is kept


def pack(payload: Json) -> str:
    """As gzipped JSON in base64, which also keeps users' text out of the markup."""
    text = json.dumps(payload, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6)).decode()


def junctions(graph: ControlGraph, geometry: Geometry) -> list[Json]:
    listed = describe(graph)
    for entry, junction in zip(listed, graph.junctions):
        links = junction.light.links
        names = (geometry.streets.get(link.from_edge) for link in links)
        entry["streets"] = list(dict.fromkeys(filter(None, names)))
        entry["first"] = junction.movements.start
        entry["links"] = [
            {
                "signal": link.signal,
                "crossing": link.turn == CROSSING,
                "path": _flat(geometry.path(link, _REACH_M)),
            }
            for link in links
        ]
    return listed


def roads(geometry: Geometry) -> Json:
    return {
        "bounds": _flat(geometry.bounds),
        "lanes": [_flat(geometry.lanes[lane]) for lane in geometry.widths],
        "outlines": list(map(_flat, geometry.outlines)),
    }


def replay(agent: str, trace: Path, graph: ControlGraph, geometry: Geometry) -> Json:
    """One run. Places are 16-bit steps across the network's bounds, to keep the page small."""
    low, high = geometry.bounds
    low, step = low - 20, ((high - low).max() + 40) / 65535
    states = read_states(trace / SWITCHES_FILE)
    with np.load(trace / REPLAY_FILE) as saved:
        numbers, x, y, angle, speed, length = saved["poses"].T
        return {
            "agent": agent,
            "times": saved["times"].tolist(),
            "sizes": saved["sizes"].tolist(),
            "origin": low.tolist(),
            "step": step,
            "number": _bytes(numbers % 65536, "<u2"),
            "x": _bytes(((x - low[0]) / step).clip(0, 65535), "<u2"),
            "y": _bytes(((y - low[1]) / step).clip(0, 65535), "<u2"),
            "angle": _bytes(angle % 360 / 2, "u1"),
            "speed": _bytes(np.ceil(speed - 0.1).clip(0, 255), "u1"),
            "length": _bytes(np.ceil(length).clip(0, 255), "u1"),
            "states": [states[name] for name in graph.ids],
            "decisions": _decisions(trace / SCORES_FILE),
        }


def _decisions(path: Path) -> Json | None:
    if not path.exists():
        return None
    with np.load(path) as saved:
        every = math.ceil(saved["scores"].size / _MAX_SCORES)
        times, scores, actions, masks = (
            saved[k][::every] for k in ("times", "scores", "actions", "masks")
        )
    return {
        "times": times.tolist(),
        "columns": scores.shape[2],
        "scores": _bytes((100 * scores).clip(-32768, 32767), "<i2"),
        "actions": _bytes(actions, "<u2"),
        "masks": _bytes(masks, "u1"),
    }


def _bytes(values: Any, kind: str) -> str:
    return base64.b64encode(np.round(values).astype(kind).tobytes()).decode()


def _flat(points: Points) -> list[float]:
    return list(points.round(1).ravel().tolist())
