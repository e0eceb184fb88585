"""One round of message passing: its weights, and its two updates. ``model`` has the formulas.

Affine maps commute with means and look-ups. So each W is folded into the U that follows it, and
applied where there are fewest rows.
"""

import torch
from torch import Tensor, nn

from hetero_agents.layers import Affine, Norm
from hetero_agents.topology import Topology


class Block(nn.Module):
    def __init__(self, width: int, junction_mean: bool, foe_mean: bool, residual: bool) -> None:
        super().__init__()
        self.width = width
        self.messages = nn.ModuleList(nn.Linear(width, width) for _ in range(5))  # W_1 to W_5
        narrow = -(-width // 4) * foe_mean  # a movement has many foes
        self.to_foes = nn.Linear(width, narrow) if narrow else None
        self.update_movements = nn.Linear((3 + junction_mean) * width + narrow, width)
        self.update_lanes = nn.Linear(3 * width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 * residual))


class MovementUpdate:
    def __init__(self, block: Block) -> None:
        update, (w_1, w_2, *_) = block.update_movements, block.messages
        own, inward, outward, *around = torch.split(update.weight, block.width, 1)
        (inward, first), (outward, second) = _after(w_1, inward), _after(w_2, outward)
        self._own, self._outward = Affine(own), Affine(outward)
        self._inward = Affine(inward, update.bias + first + second)
        self._foes = (Affine.of(block.to_foes), Affine(around.pop())) if block.to_foes else None
        self._junction = Affine(around[0]) if around else None
        self._norm = Norm.of(block.norms[0]) if block.norms else None

    def __call__(self, graph: Topology, h_l: Tensor, h_m: Tensor) -> Tensor:
        total = self._own(h_m)
        total += graph.source.gather(self._inward(h_l))
        total += graph.target.gather(self._outward(h_l))
        if self._foes:
            narrow, widen = self._foes
            total += widen(graph.foe_mean(narrow(h_m).relu_()))
        if self._junction:
            total += graph.junction.gather(self._junction(graph.junction.mean(h_m)))
        return _next(h_m, total, self._norm)


class LaneUpdate:
    def __init__(self, block: Block) -> None:
        update, (*_, w_3, w_4, w_5) = block.update_lanes, block.messages
        own, inward, outward = torch.split(update.weight, block.width, 1)
        weights, biases = zip(_after(w_3, inward), _after(w_4, outward))
        self._joined = Affine(torch.cat([own, *weights], dim=1))
        self._biases = Affine(torch.stack(biases, dim=1), update.bias)
        self._upstream = Affine(*_after(w_5, inward))
        self._norm = Norm.of(block.norms[1]) if block.norms else None

    def __call__(self, graph: Topology, h_l: Tensor, h_m: Tensor) -> Tensor:
        total = self._joined(torch.cat([h_l, graph.source.mean(h_m), graph.target.mean(h_m)], -1))
        total += self._biases(graph.has_movements)  # a mean over no messages holds no bias
        if len(graph.upstream):
            total += graph.connector.mean(self._upstream(h_l).index_select(0, graph.upstream))
        return _next(h_l, total, self._norm)


def _after(message: nn.Module, outer: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias of ``outer`` after an affine map."""
    assert isinstance(message, nn.Linear)
    return outer @ message.weight, outer @ message.bias


def _next(state: Tensor, total: Tensor, norm: Norm | None) -> Tensor:
    update = total.relu_()
    if not norm:
        return update
    return norm(state + update if update.requires_grad else update.add_(state))
