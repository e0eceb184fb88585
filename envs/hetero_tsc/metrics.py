"""An episode's figures, from SUMO's own trip records."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

MODES = {
    "bus": "bus",
    "coach": "bus",
    "bicycle": "bicycle",
    **dict.fromkeys(("tram", "rail", "rail_urban", "rail_electric", "rail_fast", "subway"), "rail"),
}


@dataclass(frozen=True)
class Metrics:
    """Every vehicle that was due counts, also those still driving and those never inserted."""

    delay_s: float  # mean of timeLoss + departDelay
    delay_p95_s: float
    delay_by_mode_s: dict[str, float]  # car (all other motor traffic), bus, bicycle, rail, walk
    throughput_veh_h: float  # trips that ended after the warm-up
    completion: float  # those as a share of all due
    completion_inserted: float  # as a share of those inserted, as in the paper
    stops: float  # per vehicle
    vehicles: int
    never_inserted: int
    duration_s: float
    # Only from an env with ``monitor=True``:
    wait_density: float | None = None  # s/m
    longest_red_s: float | None = None
    longest_halt_s: float | None = None  # at any colour: minutes here mean a deadlock
    collisions: int | None = None  # within a signalised junction, or on a lane that enters one
    collisions_elsewhere: int | None = None
    emergency_brakings: int | None = None


def read_metrics(
    tripinfo: Path,
    classes: Mapping[str, str],
    start: float,
    end: float,
    monitored: Mapping[str, Any],
) -> Metrics:
    """``classes`` maps vehicle types to SUMO's classes. ``start`` (s) is the warm-up's end."""
    rows = []
    by_mode: dict[str, list[float]] = defaultdict(list)
    for _, trip in etree.iterparse(tripinfo, tag=("tripinfo", "personinfo")):
        get = trip.get
        if trip.tag == "tripinfo":
            delay = float(get("timeLoss")) + float(get("departDelay"))
            rows.append(
                (delay, float(get("depart")), float(get("arrival")), int(get("waitingCount")))
            )
            by_mode[MODES.get(classes.get(get("vType").partition("@")[0], ""), "car")].append(delay)
        elif walks := [walk for walk in trip.iter("walk") if float(walk.get("depart")) >= 0]:
            by_mode["walk"].append(sum(map(_walk_delay, walks)))
        trip.clear()
    delays, departures, arrivals, stops = np.array(rows).reshape(-1, 4).T
    arrived = int((arrivals >= start).sum())
    due = len(rows) - int(((arrivals >= 0) & (arrivals < start)).sum())
    never_inserted = int((departures < 0).sum())
    return Metrics(
        delay_s=float(delays.sum() / max(1, len(rows))),
        delay_p95_s=float(np.percentile(delays, 95)) if rows else 0.0,
        delay_by_mode_s={mode: float(np.mean(values)) for mode, values in sorted(by_mode.items())},
        throughput_veh_h=3600 * arrived / max(end - start, 1e-9),
        completion=arrived / max(1, due),
        completion_inserted=arrived / max(1, due - never_inserted),
        stops=float(stops.sum() / max(1, len(rows))),
        vehicles=len(rows),
        never_inserted=never_inserted,
        duration_s=end - start,
        **monitored,
    )


def _walk_delay(walk: Any) -> float:
    """SUMO has no time loss for a walk that is unfinished, but it has the time spent standing."""
    return max(float(walk.get("timeLoss")), float(walk.get("waitingTime", 0)))
