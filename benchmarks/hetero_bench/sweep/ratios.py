"""One agent against the best of some others, summed up over many cases."""

import math
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from hetero_bench.statistics import estimate
from hetero_bench.sweep.figures import Case
from hetero_bench.sweep.plan import MEDIAN, METRICS, Plan, Ratio


@dataclass(frozen=True)
class Verdict:
    by_case: list[tuple[float, str]]  # each ratio and its case, the lowest first
    mean: float  # geometric
    spread: float | None  # the 95% interval is the mean over this, to the mean times this
    is_met: bool | None  # None without an aim, or where a run failed


def judge(ratio: Ratio, plan: Plan, studies: dict[str, list[Case]]) -> Verdict | None:
    """Ratios are of means over seeds. A case without the metric, such as buses, is left out.

    The interval is Student's over seeds, of the log ratio to first order. The cases of one study
    share their seeds, and studies count as independent.
    """
    by_case, margins, is_whole = [], [], True
    for name in ratio.studies:
        study, errors = plan.studies[name], []
        for cell, case in zip(study.cells, studies[name]):
            for agent in {ratio.agent, *ratio.over} & study.agents.keys():
                is_whole &= len(case.get(agent, {}).get("delay_s", ())) == study.seeds
            if found := _of_case(ratio, case, study.seeds):
                by_case.append((found[0], cell.label))
                errors.append(found[1])
        if errors:
            margins.append(estimate(np.sum(errors, axis=0).tolist()).margin)
    if not by_case:
        return None
    by_case.sort()
    values = [value for value, _ in by_case]
    mean = float(np.prod(np.power(values, 1 / len(values))))
    margin = math.hypot(*filter(None, margins)) / len(values) if all(margins) else None
    aims = (
        [] if ratio.mean_at_most is None else [mean <= ratio.mean_at_most],
        [] if ratio.each_at_most is None else [values[-1] <= ratio.each_at_most],
        [] if ratio.each_at_least is None else [values[0] >= ratio.each_at_least],
    )
    is_met = all(map(all, aims)) if is_whole and any(aims) else None
    return Verdict(by_case, mean, margin and math.exp(margin), is_met)


def _of_case(ratio: Ratio, case: Case, seeds: int) -> tuple[float, list[float]] | None:
    """The ratio, and how far each seed departs from it, as a share."""
    ours = case.get(ratio.agent, {}).get(ratio.metric)
    if ours and ratio.over == [MEDIAN]:
        middle = median(ours.values())
        return (max(ours.values()) / middle, [0.0] * seeds) if middle else None
    rivals = [found for name in ratio.over if (found := case.get(name, {}).get(ratio.metric))]
    if not (ours and rivals):
        return None
    pick = max if METRICS[ratio.metric].more_is_better else min
    best = pick(rivals, key=lambda figures: fmean(figures.values()))
    top, bottom = fmean(ours.values()), fmean(best.values())
    if not (top and bottom):
        return None
    return top / bottom, [
        ours.get(s, top) / top - best.get(s, bottom) / bottom for s in range(seeds)
    ]
