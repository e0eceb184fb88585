from collections import defaultdict
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch

import hetero_tsc
from hetero_agents import Incidence, segments
from hetero_agents.model import ModelConfig, MovementGNN
from hetero_agents.topology import Buckets, Relation, Topology, Wiring

PAPER = ModelConfig(29, 4, scores=1, residual=False, junction_mean=False)
OURS = ModelConfig(foe_mean=True, by_movement=True, gated=True)


@pytest.fixture(scope="module")
def graph():
    """It has connectors, and LaneGroups too far from any signal to matter."""
    scenario = hetero_tsc.load_scenario("grid:5x5", coverage=0.15)
    return hetero_tsc.control_graph(scenario, hetero_tsc.EnvConfig())


def random_inputs(graph, config):
    torch.manual_seed(0)
    x_l = torch.randn(len(graph.lane_groups), config.lane_features)
    return MovementGNN(config), x_l, torch.randn(len(graph.movements), config.movement_features)


def sparse(model, graph, x_l, x_m):
    wiring = Wiring.of(graph, model.reach)
    scores, values = model(Topology([wiring]), x_l[wiring.kept, None], x_m[:, None])
    return scores[:, 0], values[:, 0]


def dense(model, graph, x_l, x_m):
    """The paper's formulas as they stand, with adjacency matrices over the whole graph."""
    groups = len(graph.lane_groups)
    leaves, enters = torch.eye(groups)[graph.source], torch.eye(groups)[graph.target]  # [M, L]
    member = torch.eye(len(graph.junctions))[graph.junction_of]  # [M, J]
    connectors = torch.zeros(groups, groups)
    for connector in graph.connectors:
        connectors[connector.target, connector.source] = connector.weight
    foes = torch.zeros(len(x_m), len(x_m))
    for junction in graph.junctions:
        for a, b in permutations(junction.movements, 2):
            links = (
                [junction.light.links.index(x) for x in graph.movements[m].links] for m in (a, b)
            )
            foes[a, b] = float(junction.light.foes[np.ix_(*links)].any())

    def mean(adjacency, values):
        return adjacency @ values / (adjacency > 0).sum(1, keepdim=True).clamp(min=1)

    h_l = model.encode_lanes(x_l).relu()
    h_m = model.encode_movements(torch.cat([x_m, leaves @ h_l, enters @ h_l], 1)).relu()
    for block in model.blocks:
        w = block.messages
        parts = [h_m, leaves @ w[0](h_l), enters @ w[1](h_l)]
        parts += [member @ mean(member.T, h_m)] * model.config.junction_mean
        parts += [mean(foes, block.to_foes(h_m).relu())] if model.config.foe_mean else []
        update = block.update_movements(torch.cat(parts, 1)).relu()
        h_m = block.norms[0](h_m + update) if model.config.residual else update
        inward = mean(leaves.T, w[2](h_m)) + mean(connectors, w[4](h_l))
        update = block.update_lanes(torch.cat([h_l, inward, mean(enters.T, w[3](h_m))], 1)).relu()
        h_l = block.norms[1](h_l + update) if model.config.residual else update
    scores = model.score(model.actor(h_m)) * (x_m[:, -1:] if model.config.gated else 1)
    valued = h_m if model.config.by_movement else mean(member.T, h_m)
    return scores, model.value(model.critic(valued))[:, 0]


@pytest.mark.parametrize("config", [PAPER, OURS, ModelConfig(), replace(OURS, blocks=3, width=6)])
def test_the_model_matches_the_dense_formulas(graph, config):
    model, *inputs = random_inputs(graph, config)
    assert len(Wiring.of(graph, 1).kept) < len(graph.lane_groups)
    torch.testing.assert_close(sparse(model, graph, *inputs), dense(model, graph, *inputs))


def test_a_large_graph_scores_the_same_without_gradients(graph):
    torch.manual_seed(0)
    model = MovementGNN(OURS)
    wirings = [Wiring.of(graph, model.reach)] * 50
    x_l = torch.randn(50 * len(wirings[0].kept), 2, OURS.lane_features)
    x_m = torch.randn(50 * len(graph.movements), 2, OURS.movement_features)
    with torch.inference_mode(), torch.profiler.profile(acc_events=True) as profile:
        quick = model(Topology(wirings), x_l, x_m)
    assert "aten::conv2d" in {event.name for event in profile.events()}
    torch.testing.assert_close(quick, model(Topology(wirings), x_l, x_m))


@pytest.mark.parametrize("edges", [0, 1, 40])
def test_a_weighted_mean_is_the_same_without_gradients(edges):
    torch.manual_seed(0)
    index, weights, values = (
        torch.randint(30, (edges,)),
        torch.rand(edges),
        torch.randn(edges, 2, 3),
    )
    relation = Relation(index, 30, weights)
    member = (index == torch.arange(30)[:, None]).float()
    shares = member * weights / member.sum(1, keepdim=True).clamp(min=1)
    for is_learning in True, False:
        with torch.set_grad_enabled(is_learning):
            mean = relation.mean(values)
        torch.testing.assert_close(mean, torch.einsum("ne,ebf->nbf", shares, values))


def test_the_papers_model_has_the_papers_size():
    assert sum(parameter.numel() for parameter in MovementGNN(PAPER).parameters()) == 110_018


def test_the_order_of_nodes_does_not_matter(graph):
    model, x_l, x_m = random_inputs(graph, ModelConfig())
    wiring, rng = Wiring.of(graph, 1), np.random.default_rng(0)
    lanes, moves = rng.permutation(len(wiring.kept)), rng.permutation(len(x_m))
    row = lanes.argsort()
    shuffled = replace(
        wiring,
        source=row[wiring.source[moves]],
        target=row[wiring.target[moves]],
        junction=wiring.junction[moves],
        connectors=row[wiring.connectors],
    )
    scores, values = model(Topology([shuffled]), x_l[wiring.kept[lanes], None], x_m[moves, None])
    expected = sparse(model, graph, x_l, x_m)
    torch.testing.assert_close((scores[:, 0], values[:, 0]), (expected[0][moves], expected[1]))


def test_joined_graphs_do_not_mix(graph, grid):
    other = hetero_tsc.control_graph(grid, hetero_tsc.EnvConfig())
    model, *first = random_inputs(graph, OURS)
    _, *second = random_inputs(other, OURS)
    wirings = Wiring.of(graph, 1), Wiring.of(other, 1)
    x_l = torch.cat([first[0][wirings[0].kept], second[0][wirings[1].kept]])
    scores, _ = model(Topology(wirings), x_l[:, None], torch.cat([first[1], second[1]])[:, None])
    apart = torch.cat([sparse(model, graph, *first)[0], sparse(model, other, *second)[0]])
    torch.testing.assert_close(scores[:, 0], apart)


@pytest.mark.parametrize("columns", [1, 2])
def test_both_ways_to_logits_are_the_incidence_product(grid, columns):
    graph = hetero_tsc.control_graph(grid, hetero_tsc.EnvConfig())
    scores = np.random.default_rng(0).normal(size=(len(graph.movements), columns))
    expected = np.concatenate(
        [
            (j.incidence if columns == 2 else j.serves) @ scores[j.movements].ravel()
            for j in graph.junctions
        ]
    )
    buckets = Buckets([junction.incidence for junction in graph.junctions])
    batched = buckets.logits(torch.tensor(scores).float()[:, None])[:, 0]
    assert Incidence(graph).logits(scores) == pytest.approx(expected)
    assert batched.numpy() == pytest.approx(expected, abs=1e-5)


def test_a_weighted_logit_counts_each_lane_for_its_share():
    scenario = hetero_tsc.load_scenario("random:2")
    graph = hetero_tsc.control_graph(scenario, hetero_tsc.EnvConfig())
    scores = np.random.default_rng(0).normal(size=(len(graph.movements), 2))

    def worth(row, state):
        lanes = defaultdict(set)
        for link in graph.movements[row].links:
            lanes[link.lane].add(state[link.signal])
        return np.mean([scores[row, int("G" not in s)] * (s != {"r"}) for s in lanes.values()])

    expected = [sum(worth(m, s) for m in j.movements) for j in graph.junctions for s in j.phases]
    weighted = Incidence(graph, weighted=True)
    assert weighted.logits(scores) == pytest.approx(expected, abs=1e-5)
    assert Incidence(graph).logits(scores) != pytest.approx(expected, abs=1e-5)
    counts = np.zeros((len(graph.movements), len(hetero_tsc.Count)))
    counts[:, hetero_tsc.Count.PHASE] = graph.phase_counts[graph.junction_of] - 1
    last = np.concatenate([junction.shares[-1] for junction in graph.junctions])
    assert weighted.service({"counts": counts}).ravel().tolist() == last.tolist()


def test_segment_reductions_by_hand():
    values, index = torch.tensor([[1.0], [-5.0], [3.0]]), torch.tensor([2, 0, 2])
    assert segments.segment_sum(values, index, 3).ravel().tolist() == [-5, 0, 4]
    assert segments.segment_max(values, index, 3).ravel().tolist() == [-5, 0, 3]
    shares = segments.segment_log_softmax(values, index, 3).exp().ravel()
    assert shares.tolist() == pytest.approx([0.1192, 1, 0.8808], abs=1e-4)


@pytest.mark.parametrize("reduce", [segments.segment_sum, segments.segment_max])
def test_torch_scatter_agrees_with_torch(reduce, monkeypatch):
    scatter = pytest.importorskip("torch_scatter", reason="the scatter extra is not installed")
    torch.manual_seed(0)
    values, index = torch.randn(200, 3, 8, requires_grad=True), torch.randint(90, (200,))
    results = []
    for backend in (scatter, None):
        monkeypatch.setattr(segments, "scatter", backend)
        reduced = reduce(values, index, 100)
        results.append((reduced, torch.autograd.grad(reduced.square().sum(), values)))
    torch.testing.assert_close(*results)
