"""A sweep's ratios, by hand."""

import math

import pytest

from hetero_bench.sweep.ratios import judge
from hetero_bench.sweep.reader import read_plan

FILE = """
[study.s]
scenarios = ["grid:2x3", "grid:3x3"]
agents = ["pretrained", "own", "queue"]
published.them = {{ delay_s = [40, 20] }}

[ratio.r]
studies = ["s"]
agent = "pretrained"
{}
"""


def case(**agents):
    seeds = {name: dict(enumerate(values)) for name, values in agents.items()}
    return {name: {"delay_s": by, "throughput_veh_h": by} for name, by in seeds.items()}


def verdict(tmp_path, keys, lost=False):
    (tmp_path / "s.toml").write_text(FILE.format(keys))
    plan = read_plan(tmp_path / "s.toml", tmp_path)
    cases = [
        case(pretrained=[9, 10, 11], own=[20] * 3, queue=[40] * 3, them=[40]),
        case(pretrained=[20] * (3 - lost), own=[80] * 3, queue=[10] * 3, them=[20]),
    ]
    return judge(plan.ratios["r"], plan, {"s": cases})


def test_each_case_is_set_against_its_own_best_rival(tmp_path):
    found = verdict(tmp_path, 'over = ["own", "queue"]\nmean_at_most = 1.1')
    assert found.by_case == [(0.5, "grid:2x3"), (2.0, "grid:3x3")]
    assert found.mean == pytest.approx(1) and found.is_met is True
    assert math.log(found.spread) == pytest.approx(4.303 * 0.05 / 3**0.5, 1e-3)


@pytest.mark.parametrize(
    ("keys", "ratios", "is_met"),
    [
        ('over = ["own", "queue"]\nmean_at_most = 1.1\neach_at_most = 1.9', [0.5, 2], False),
        (
            'over = ["own", "queue"]\nmetric = "throughput_veh_h"\neach_at_least = 1',
            [0.25] * 2,
            False,
        ),
        ('over = ["them"]', [0.25, 1], None),
        ('over = ["median"]\neach_at_most = 1.5', [1, 1.1], True),
    ],
)
def test_kinds_of_ratio(tmp_path, keys, ratios, is_met):
    found = verdict(tmp_path, keys)
    assert [value for value, _ in found.by_case] == ratios and found.is_met is is_met


def test_no_aim_is_met_with_a_run_missing(tmp_path):
    assert verdict(tmp_path, 'over = ["own"]\nmean_at_most = 9', lost=True).is_met is None
    assert verdict(tmp_path, 'over = ["own"]\nmetric = "delay_bus_s"') is None
