"""What a comparison says, in words and tables, for the terminal and for the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from hetero_bench.runs import Record
from hetero_bench.statistics import Estimate, estimate, paired_change
from hetero_tsc import REFERENCES, ControlGraph

_JAM_S = 600.0
type Table = tuple[list[str], list[list[str]]]  # header, rows


class Summary:
    """All are set against ``base``, the own plan or else the first. ``subject`` is the last."""

    def __init__(self, records: Sequence[Record], graph: ControlGraph) -> None:
        self._graph, self._first = graph, records[0]
        self._seeds = len({record["seed"] for record in records})
        self._runs: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            self._runs[record["agent"]].append(record)
        self.base = "own" if "own" in self._runs else records[0]["agent"]
        self.subject = [self.base, *(agent for agent in self._runs if agent != self.base)][-1]

    def title(self) -> str:
        return (
            f"{self._first['scenario']}: {_count(len(self._graph.junctions), 'signal')}, "
            f"{self._first['duration_s']:g} s, {_count(self._seeds, 'seed')}"
        )

    def headline(self) -> str:
        if change := self._change(self.subject):
            size, word = (
                Estimate(abs(change.mean), change.margin),
                "more" if change.mean > 0 else "less",
            )
            return f"{size:.0%} {word} delay under {self.subject} than under {self.base}"
        return f"Delay under {self.subject} is {self.delays()[self.subject]:.1f} s"

    def delays(self) -> dict[str, Estimate]:
        return {agent: estimate([r["delay_s"] for r in runs]) for agent, runs in self._runs.items()}

    def tables(self) -> Iterator[Table]:
        header = ["agent", "delay\n(s)", f"change vs\n{self.base}", "p95\n(s)", "veh/h", "done"]
        yield [*header, "longest\nred (s)"], [self._row(agent) for agent in self._runs]
        modes = sorted(
            {m for runs in self._runs.values() for r in runs for m in r["delay_by_mode_s"]}
        )
        if len(modes) > 1:
            rows = [[agent, *(_mode(runs, m) for m in modes)] for agent, runs in self._runs.items()]
            yield ["delay (s) by mode", *modes], rows

    def notes(self) -> Iterator[str]:
        graph = self._graph
        interval = (
            "± is a 95% interval over seeds." if self._seeds > 1 else "One seed gives no interval."
        )
        yield f"Delay is time lost per vehicle, over every vehicle due. {interval}"
        if self._runs.keys() - REFERENCES.keys():
            yield (
                f"Agents: {self._first['settings']['phases']} phases, "
                f"a decision every {graph.interval:g} s, "
                f"yellow {_span([j.yellow for j in graph.junctions])} s, "
                f"all-red {_span([j.all_red for j in graph.junctions])} s, "
                f"green at least {graph.min_green:g} s, sensing by {graph.sensing}."
            )
        if references := [agent for agent in self._runs if agent in REFERENCES]:
            yield f"{', '.join(references)}: the scenario's own phases and clearance times."
        if fallen := sum(bool(junction.fallback) for junction in graph.junctions):
            yield f"Note: {_count(fallen, 'signal')} kept native phases; `phases` says why."
        for agent, runs in self._runs.items():
            if jams := sum(run["longest_halt_s"] > _JAM_S for run in runs):
                yield f"Note: under {agent}, a vehicle stood over 10 min in {_count(jams, 'run')}."
        for note in self._first["notes"]:
            yield f"Note: {note}."

    def _change(self, agent: str) -> Estimate | None:
        ours, theirs = (
            {r["seed"]: r["delay_s"] for r in self._runs[a]} for a in (agent, self.base)
        )
        return None if agent == self.base else paired_change(ours, theirs)

    def _row(self, agent: str) -> list[str]:
        runs, change = self._runs[agent], self._change(agent)
        return [
            agent,
            f"{self.delays()[agent]:.1f}",
            f"{change:+.0%}" if change else "",
            f"{fmean(run['delay_p95_s'] for run in runs):.0f}",
            f"{fmean(run['throughput_veh_h'] for run in runs):.0f}",
            f"{fmean(run['completion'] for run in runs):.0%}",
            f"{max(run['longest_red_s'] for run in runs):.0f}",
        ]


def _mode(runs: list[Record], mode: str) -> str:
    delays = [run["delay_by_mode_s"][mode] for run in runs if mode in run["delay_by_mode_s"]]
    return f"{estimate(delays):.1f}" if delays else ""


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
