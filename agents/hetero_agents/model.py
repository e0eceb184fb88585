"""The typed-mean GNN. No weight's shape depends on the graph.

Tensors are [nodes, B, features], for B snapshots of one graph. With ‖ for concatenation:

    h_l = ReLU(E_L x_l)
    h_m = ReLU(E_M [x_m ‖ h_i(m) ‖ h_o(m)])
    in each block:
        h_m ← ReLU(U_M [h_m ‖ W_1 h_i(m) ‖ W_2 h_o(m)])
        h_l ← ReLU(U_L [h_l ‖ mean_{i(m)=l} W_3 h_m + mean_{u→l} w W_5 h_u ‖ mean_{o(m)=l} W_4 h_m])
    s_m = MLP(h_m)        V_j = MLP(LayerNorm(mean_{m∈j} h_m))

That is the paper's. ``ModelConfig`` lists what ours adds to it.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from hetero_agents.blocks import Block, LaneUpdate, MovementUpdate
from hetero_agents.layers import Affine, Norm
from hetero_agents.topology import Topology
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


class MovementGNN(nn.Module):
    """``forward`` gives the scores [M, B, 1 or 2] and the values, [J or M, B]."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.reach = config.blocks - 1  # connectors; the last LaneGroup update reaches no output
        if config.standardise:
            self.scale_lanes = Standardiser(config.lane_features)
            self.scale_movements = Standardiser(config.movement_features)
        self.encode_lanes = nn.Linear(config.lane_features, width)
        self.encode_movements = nn.Linear(config.movement_features + 2 * width, width)
        parts = config.junction_mean, config.foe_mean, config.residual
        self.blocks = nn.ModuleList(Block(width, *parts) for _ in range(config.blocks))
        self.actor = nn.Sequential(nn.Linear(width, width), nn.ReLU())
        self.critic = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())
        self.score, self.value = nn.Linear(width, config.scores), nn.Linear(width, 1)

    def forward(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> tuple[Tensor, Tensor]:
        return self.folded()(graph, x_l, x_m)

    def folded(self) -> Folded:
        return Folded(self)


class Folded:
    """The GNN as a function, for as long as its weights do not change. Agents make it only once."""

    def __init__(self, model: MovementGNN) -> None:
        self._model, self._config = model, model.config
        sizes = [model.config.movement_features, model.config.width, model.config.width]
        own, inward, outward = model.encode_movements.weight.split_with_sizes(sizes, 1)
        self._lanes, self._own = Affine.of(model.encode_lanes), Affine(own)
        self._inward, self._outward = Affine(inward, model.encode_movements.bias), Affine(outward)
        blocks = [block for block in model.blocks if isinstance(block, Block)]
        self._rounds = [(MovementUpdate(block), LaneUpdate(block)) for block in blocks[:-1]]
        self._last = MovementUpdate(blocks[-1])
        self._actor, self._score = Affine.of(model.actor[0]), Affine.of(model.score)
        self._norm, self._critic = Norm.of(model.critic[0]), Affine.of(model.critic[1])
        self._value = Affine.of(model.value)

    def __call__(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> tuple[Tensor, Tensor]:
        h_m = self._encode(graph, x_l, x_m)
        valued = h_m if self._config.by_movement else graph.junction.mean(h_m)
        values = _head(self._value, self._critic(self._norm(valued)).relu_()).squeeze(-1)
        return self._scores(h_m, x_m), values

    def scores(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> Tensor:
        """A decision needs no critic."""
        return self._scores(self._encode(graph, x_l, x_m), x_m)

    def _scores(self, h_m: Tensor, x_m: Tensor) -> Tensor:
        scores = _head(self._score, self._actor(h_m).relu_())
        return scores * x_m[..., -1:] if self._config.gated else scores

    def _encode(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> Tensor:
        if self._config.standardise:
            x_l, x_m = self._model.scale_lanes(x_l), self._model.scale_movements(x_m)
        h_l, h_m = self._lanes(x_l).relu_(), self._own(x_m)
        h_m += graph.source.gather(self._inward(h_l))
        h_m += graph.target.gather(self._outward(h_l))
        h_m = h_m.relu_()
        for movements, lanes in self._rounds:
            h_m = movements(graph, h_l, h_m)
            h_l = lanes(graph, h_l, h_m)
        return self._last(graph, h_l, h_m)


def _head(layer: Affine, hidden: Tensor) -> Tensor:
    if hidden.dtype == torch.float32:  # so not under autocast
        return layer(hidden)
    with torch.autocast(hidden.device.type, enabled=False):  # sums of scores need the precision
        return layer(hidden.float())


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

    def folded(self) -> Self:
        return self

    def scores(self, graph: Topology, x_l: Tensor, x_m: Tensor) -> Tensor:
        with torch.autocast(x_m.device.type, enabled=False):
            scores: Tensor = self.actor(graph, x_l, x_m)
        if scores.shape not in ((*x_m.shape[:2], 1), (*x_m.shape[:2], 2)):
            raise InputError(
                f"a module must return [M, B, 1 or 2] scores, not {list(scores.shape)}"
            )
        return scores


type Model = MovementGNN | UsersModel


def build_model(config: ModelConfig, actor: nn.Module | None) -> Model:
    return MovementGNN(config) if actor is None else UsersModel(actor, config)
