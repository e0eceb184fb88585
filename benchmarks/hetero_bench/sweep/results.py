"""A sweep's results as tidy CSV, Markdown tables and plots."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hetero_bench.runs import versions
from hetero_bench.statistics import estimate, paired_change
from hetero_bench.sweep.figures import Case, Result, cases
from hetero_bench.sweep.plan import METRICS, Plan, Study
from hetero_bench.sweep.plots import plot
from hetero_bench.sweep.ratios import judge
from hetero_tsc import write_whole

_RATIO_COLUMNS = "Ratio", "Cases", "Geometric mean", "Lowest", "Highest", "Aim", "Met"


def write_results(plan: Plan, results: Sequence[Result], failures: list[str], out: Path) -> str:
    studies = {name: cases(study, results) for name, study in plan.studies.items()}
    lines = []
    for name, study in plan.studies.items():
        if own := [result for result in results if result.study == name]:
            plot(study, studies[name], out / f"{name}.png")
            notes = dict.fromkeys(note for result in own for note in result.record["notes"])
            lines += [f"## {name}", "", *_markdown(_study_rows(study, studies[name])), ""]
            lines += [*(f"Note: {note}." for note in notes), "", f"![{name}]({name}.png)", ""]
    if plan.ratios:
        lines += ["## Ratios", "", *_markdown(_ratio_rows(plan, studies)), ""]
    lines += [f"- Failed: {_text(failure)}" for failure in failures]
    made_with = ", ".join(f"{name} {number}" for name, number in versions().items())
    lines += ["", f"Intervals are 95%, over seeds; changes are paired by seed. {made_with}.", ""]
    write_whole(out / "results.csv", _csv(results).encode())
    write_whole(out / "tables.md", (tables := "\n".join(lines)).encode())
    return tables


def _study_rows(study: Study, found: list[Case]) -> Iterator[Sequence[str]]:
    paired, header = study.metrics[:2], ["Case", "Agent", "Seeds"]
    for metric in study.metrics:
        header += [METRICS[metric].title, f"vs {study.base}"][: 1 + (metric in paired)]
    yield header
    for cell, case in zip(study.cells, found):
        for agent, figures in case.items():
            is_run = agent in study.agents
            row = [cell.label, agent, str(len(figures["delay_s"])) if is_run else "published"]
            for metric in study.metrics:
                ours, theirs = figures.get(metric, {}), case.get(study.base, {}).get(metric, {})
                row.append(
                    format(estimate([*ours.values()]), METRICS[metric].format) if ours else ""
                )
                if metric in paired:
                    change = is_run and agent != study.base and paired_change(ours, theirs)
                    row.append(f"{change:+.1%}" if change else "")
            yield row


def _ratio_rows(plan: Plan, studies: dict[str, list[Case]]) -> Iterator[Sequence[str]]:
    yield _RATIO_COLUMNS
    for name, ratio in plan.ratios.items():
        limits = {
            "mean ≤": ratio.mean_at_most,
            "each ≤": ratio.each_at_most,
            "each ≥": ratio.each_at_least,
        }
        aim = ", ".join(f"{kind} {limit:g}" for kind, limit in limits.items() if limit is not None)
        if not (verdict := judge(ratio, plan, studies)):
            yield name, "0", "", "", "", aim, ""
            continue
        mean, spread = verdict.mean, verdict.spread
        interval = f" ({mean / spread:.3f} to {mean * spread:.3f})" if spread else ""
        ends = (f"{v:.3f} ({case})" for v, case in (verdict.by_case[0], verdict.by_case[-1]))
        met = {True: "yes", False: "no", None: ""}[verdict.is_met]
        yield name, str(len(verdict.by_case)), f"{mean:.3f}{interval}", *ends, aim, met


def _markdown(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        yield f"| {' | '.join(map(_text, row))} |"
        if not number:
            yield "|---" * len(row) + "|"


def _text(text: str) -> str:
    return re.sub(r"([\\|*`<>\[\]])", r"\\\1", " ".join(text.split()))


def _csv(results: Sequence[Result]) -> str:
    """One row per run."""
    rows = [{key: _cell(value) for key, value in result.row().items()} for result in results]
    text = io.StringIO()
    table = csv.DictWriter(text, dict.fromkeys(key for row in rows for key in row))
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula."""
    value = "; ".join(map(str, value)) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value
