"""The typed-mean GNN. No weight's shape depends on the graph.

Tensors are [nodes, B, features], for B snapshots of one graph. With ‖ for concatenation:

    h_l = ReLU(E_L x_l)
    h_m = ReLU(E_M [x_m ‖ h_i(m) ‖ h_o(m)])
    in each block:
        h_m ← ReLU(U_M [h_m ‖ W_1 h_i(m) ‖ W_2 h_o(m)])
        h_l ← ReLU(U_L [h_l ‖ mean_{i(m)=l} W_3 h_m + mean_{u→l} w W_5 h_u ‖ mean_{o(m)=l} W_4 h_m])
    s_m = MLP(h_m)        V_j = MLP(LayerNorm(mean_{m∈j} h_m))

That is the paper's. ``ModelConfig`` lists what ours adds to it.

Affine maps commute with means and look-ups, so each is applied where there are fewest rows.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hetero_agents.products import Linear, linear
from hetero_agents.topology import Relation, Topology
from hetero_tsc import InputError, check_ranges, setting


@dataclass(frozen=True)
class ModelConfig:
    lane_features: int = setting(8, "F_L", 1, 4096)
    movement_features: int = setting(44, "F_M", 1, 4096)
    width: int = setting(64, "Of every hidden state.", 1, 2048)
    blocks: int = setting(2, "Rounds of message passing.", 1, 16)
    scores: int = setting(2, "1, or 2 for protected and yielding service.", 1, 2)
    residual: bool = setting(True, "Blocks give LayerNorm(h + update), not the update.")
    junction_mean: bool = setting(True, "U_M also sees the mean h_m of the movement's junction.")
    standardise: bool = setting(False, "Each input column passes through a fitted (x − μ) / σ.")
    counts: int = setting(0, "So many of F_M come from the counts after PHASE.", 0)
    foe_mean: bool = setting(False, "U_M also sees a narrow mean over the movement's foes.")
    by_movement: bool = setting(False, "The critic values each movement, not each junction.")
    gated: bool = setting(False, "The last of F_M is a factor on the movement's scores.")
    bus_gate: float = setting(0.0, "That factor grows by so much × log1p(buses).", 0, 100)
    spill_gate: float = setting(0.0, "And by so much × √(SPILLED − 10).", 0, 100)
    weighted: bool = setting(False, "A_j holds shares of lanes; 2 of F_M are the current phase's.")

    def __post_init__(self) -> None:
        check_ranges(self)


class Standardiser(nn.Module):
    """(x − μ) / σ for each column. One that was constant in the fit keeps σ = 1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("deviation", torch.ones(columns))

    def fit(self, rows: Tensor) -> None:
        deviation, mean = torch.std_mean(rows.double(), dim=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.where(deviation > 1e-6, 1.0))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation


class Block(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.messages = nn.ModuleList(Linear(width, width) for _ in range(5))  # W_1 to W_5
        narrow = -(-width // 4) * config.foe_mean  # a movement has many foes
        self.to_foes = Linear(width, narrow) if narrow else None
        self.update_movements = Linear((3 + config.junction_mean) * width + narrow, width)
        self.update_lanes = Linear(3 * width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 * config.residual))

    def movements(self, graph: Topology, h_l: Tensor, h_m: Tensor) -> Tensor:
        update, (w_1, w_2, *_) = self.update_movements, self.messages
        own, inward, outward, *around = torch.split(update.weight, self.config.width, 1)
        total = linear(h_m, own, update.bias)
        total += graph.source.gather(_then(w_1, inward, h_l))
        total += graph.target.gather(_then(w_2, outward, h_l))
        if self.to_foes:
            total += linear(graph.foe_mean(self.to_foes(h_m).relu_()), around.pop())
        if around:
            total += graph.junction.gather(linear(graph.junction.mean(h_m), around[0]))
        return self._next(h_m, total, 0)

    def lanes(self, graph: Topology, h_l: Tensor, h_m: Tensor) -> Tensor:
        *_, w_3, w_4, w_5 = self.messages
        inward = _mean(w_3, graph.source, h_m)
        if len(graph.upstream):
            inward = inward + _mean(w_5, graph.connector, h_l.index_select(0, graph.upstream))
        joined = torch.cat([h_l, inward, _mean(w_4, graph.target, h_m)], dim=-1)
        return self._next(h_l, self.update_lanes(joined), 1)

    def _next(self, state: Tensor, total: Tensor, norm: int) -> Tensor:
        update = total.relu_()
        return self.norms[norm](state + update) if self.config.residual else update


def _then(message: Any, outer: Tensor, values: Tensor) -> Tensor:
    """``outer`` after an affine map; for many nodes, folded into one product over them."""
    if values.numel() < outer.numel():
        return linear(linear(values, message.weight, message.bias), outer)
    return linear(values, outer @ message.weight, outer @ message.bias)


def _mean(message: Any, relation: Relation, values: Tensor) -> Tensor:
    mapped = linear(relation.mean(values), message.weight)
    return mapped.addcmul_(relation.total.to(mapped.dtype), message.bias.to(mapped.dtype))


class MovementGNN(nn.Module):
    """``forward`` gives the scores [M, B, 1 or 2] and the values, [J or M, B]."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.reach = config.blocks - 1  # connectors; the last LaneGroup update reaches no output
        if config.standardise:
            self.scale_lanes = Standardiser(config.lane_features)
            self.scale_movements = Standardiser(config.movement_features)
        self.encode_lanes = Linear(config.lane_features, width)
        self.encode_movements = Linear(config.movement_features + 2 * width, width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.blocks))
        self.actor = nn.Sequential(Linear(width, width), nn.ReLU(inplace=True))
        self.critic = nn.Sequential(nn.LayerNorm(width), Linear(width, width), nn.ReLU(True))
        self.score, self.value = Linear(width, config.scores), Linear(width, 1)

    def forward(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> tuple[Tensor, Tensor]:
        h_m = self._encode(graph, x_l, x_m)
        valued = h_m if self.config.by_movement else graph.junction.mean(h_m)
        return self._score(h_m, x_m), _head(self.value, self.critic(valued)).squeeze(-1)

    def scores(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> Tensor:
        """A decision needs no critic."""
        return self._score(self._encode(graph, x_l, x_m), x_m)

    def _score(self, h_m: Tensor, x_m: Tensor) -> Tensor:
        scores = _head(self.score, self.actor(h_m))
        return scores * x_m[..., -1:] if self.config.gated else scores

    def _encode(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> Tensor:
        if self.config.standardise:
            x_l, x_m = self.scale_lanes(x_l), self.scale_movements(x_m)
        sizes = [self.config.movement_features, self.config.width, self.config.width]
        own, inward, outward = self.encode_movements.weight.split_with_sizes(sizes, 1)
        h_l = self.encode_lanes(x_l).relu_()
        h_m = linear(x_m, own, self.encode_movements.bias)
        h_m += graph.source.gather(linear(h_l, inward))
        h_m += graph.target.gather(linear(h_l, outward))
        h_m = h_m.relu_()
        for number, block in enumerate(self.blocks, 1):
            assert isinstance(block, Block)
            h_m = block.movements(graph, h_l, h_m)
            if number < len(self.blocks):
                h_l = block.lanes(graph, h_l, h_m)
        return h_m


def _head(layer: Linear, hidden: Tensor) -> Tensor:
    with torch.autocast(hidden.device.type, enabled=False):  # sums of scores need the precision
        return linear(hidden.float(), layer.weight, layer.bias)


class UsersModel(nn.Module):
    """A user's module as the actor, with a GNN of ours as the critic.

    It is called as ``MovementGNN`` is, and returns only the scores, [M, B, 1 or 2].
    """

    def __init__(self, actor: nn.Module, config: ModelConfig) -> None:
        super().__init__()
        self.config, self.actor, self.critic = config, actor, MovementGNN(config)
        self.reach = None  # it may look anywhere

    def forward(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> tuple[Tensor, Tensor]:
        return self.scores(graph, x_l, x_m), self.critic(graph, x_l, x_m)[1]

    def scores(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> Tensor:
        with torch.autocast(x_m.device.type, enabled=False):
            scores: Tensor = self.actor(graph, x_l, x_m)
        if scores.shape not in ((*x_m.shape[:2], 1), (*x_m.shape[:2], 2)):
            raise InputError(
                f"a module must return [M, B, 1 or 2] scores, not {list(scores.shape)}"
            )
        return scores


Model = MovementGNN | UsersModel


def build_model(config: ModelConfig, actor: nn.Module | None) -> Model:
    return MovementGNN(config) if actor is None else UsersModel(actor, config)
