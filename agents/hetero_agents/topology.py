"""The index arrays of one network, or of several joined as one disconnected graph."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hetero_agents.incidence import Matrix, matrices_of
from hetero_agents.segments import Bags, segment_sum
from hetero_tsc import ControlGraph, Junction

type Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Wiring:
    """What the model needs of a graph. It is small, and travels with each rollout."""

    kept: Indices  # [L] the graph's LaneGroups that can reach a score; the others are left out
    source: Indices  # [M] into ``kept``
    target: Indices  # [M]
    junction: Indices  # [M]
    connectors: Indices  # [2, C] from, to
    weights: NDArray[np.float64]  # [C]
    foes: Indices  # [2, K] movements whose ways cross or merge, in both orders, sorted
    incidences: tuple[Matrix, ...]  # per junction

    @classmethod
    def of(cls, graph: ControlGraph, reach: int | None, weighted: bool = False) -> Wiring:
        """``reach`` is over how many connectors a model looks upstream; None keeps everything."""
        ends = np.array([(c.source, c.target) for c in graph.connectors], np.intp).reshape(-1, 2).T
        is_kept = np.full(len(graph.lane_groups), reach is None)
        is_kept[graph.source] = is_kept[graph.target] = True
        is_used = np.full(ends.shape[1], reach is None)
        for _ in range(reach or 0):
            is_used = is_kept[ends[1]]
            is_kept[ends[0, is_used]] = True
        row = np.cumsum(is_kept) - 1
        return cls(
            np.flatnonzero(is_kept),
            row[graph.source],
            row[graph.target],
            graph.junction_of,
            row[ends[:, is_used]],
            np.array([connector.weight for connector in graph.connectors])[is_used],
            np.concatenate([_foes(junction) for junction in graph.junctions], axis=1),
            matrices_of(graph, weighted),
        )


def _foes(junction: Junction) -> Indices:
    member = np.array(junction.movement_of) == np.array(junction.movements)[:, None]
    foes = (member @ junction.light.foes @ member.T) & ~np.eye(len(member), dtype=bool)
    return np.array(np.add(foes.nonzero(), junction.movements.start), np.intp)


def _share(index: Tensor, size: int) -> Tensor:
    """[size, 1, 1]: each edge's part in the mean of its node."""
    return 1 / torch.bincount(index, minlength=size).view(-1, 1, 1).clamp(min=1)


class Relation:
    """Edges into ``size`` nodes. ``mean`` divides by the number of neighbours, not by weight."""

    def __init__(self, index: Tensor, size: int, weights: Tensor | None = None) -> None:
        self.index, self.size = index, size
        self._share = _share(index, size)
        self._weights = None if weights is None else weights.view(-1, 1, 1)

    def mean(self, values: Tensor) -> Tensor:
        """[edges, B, F] to [size, B, F]."""
        if not torch.is_grad_enabled():  # backwards, bags are no faster
            return self._bags.sum(values)
        if self._weights is not None:
            values = values * self._weights.to(values.dtype)
        return segment_sum(values, self.index, self.size) * self._share.to(values.dtype)

    def gather(self, values: Tensor) -> Tensor:
        """[size, B, F] to [edges, B, F]: each edge gets its node's row."""
        return values.index_select(0, self.index)

    @cached_property
    def _bags(self) -> Bags:
        index, edges = self.index.sort(stable=True)
        weights = self._share[index] * (1 if self._weights is None else self._weights[edges])
        return Bags(edges, index, self.size, weights.flatten())


class Topology:
    """The relations of the joined graph. Nodes keep the order of ``wirings``."""

    def __init__(self, wirings: Sequence[Wiring], device: str = "cpu") -> None:
        groups = np.cumsum([0] + [len(wiring.kept) for wiring in wirings])
        movements = np.cumsum([0] + [len(wiring.source) for wiring in wirings])
        junctions = np.cumsum([0] + [len(wiring.incidences) for wiring in wirings])

        def joined(name: str, offsets: Indices) -> Tensor:
            parts = [getattr(wiring, name) + offset for wiring, offset in zip(wirings, offsets)]
            return torch.as_tensor(np.concatenate(parts, axis=-1), device=device)

        self.source = Relation(joined("source", groups), int(groups[-1]))
        self.target = Relation(joined("target", groups), int(groups[-1]))
        ones = torch.ones(int(movements[-1]), 1, 1, device=device)
        self.has_movements = torch.cat([self.source.mean(ones), self.target.mean(ones)], -1)
        self.junction = Relation(joined("junction", junctions), int(junctions[-1]))
        self.upstream, downstream = joined("connectors", groups)
        weights = joined("weights", 0 * groups).float()
        self.connector = Relation(downstream, int(groups[-1]), weights)
        opposed, foes = joined("foes", movements)
        self._foes, self._foe_share = Bags(foes, opposed, len(ones)), _share(opposed, len(ones))

    def foe_mean(self, values: Tensor) -> Tensor:
        """[M, B, F] to the same. Fused, since a row for each pair of foes would be many."""
        return self._foes.sum(values) * self._foe_share.to(values.dtype)


class Buckets:
    """``A_j · s`` in torch: one batched product for the junctions of each (|P|, |M|), unpadded."""

    def __init__(self, incidences: Sequence[Matrix], device: str = "cpu") -> None:
        by_shape = defaultdict(list)
        for junction, incidence in enumerate(incidences):
            by_shape[incidence.shape].append(junction)
        order = [junction for bucket in by_shape.values() for junction in bucket]
        phases, columns = np.array([incidence.shape for incidence in incidences], np.intp).T

        def in_order(sizes: Indices) -> Tensor:
            runs = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
            return torch.as_tensor(np.concatenate([runs[j] for j in order]), device=device)

        self._matrices = [
            torch.as_tensor(np.stack([incidences[j] for j in bucket]), device=device).float()
            for bucket in by_shape.values()
        ]
        self._columns, self._rows = in_order(columns), in_order(phases).argsort()
        self.junction = torch.as_tensor(np.repeat(np.arange(len(phases)), phases), device=device)
        self.starts = torch.as_tensor(np.cumsum(phases) - phases, device=device)

    def logits(self, scores: Tensor) -> Tensor:
        """[M, B, 1 or 2] to [sum of |P_j|, B], in the order of the joined action mask."""
        batch = scores.shape[1]
        columns = scores.expand(-1, -1, 2).transpose(1, 2).reshape(-1, batch)
        sizes = [matrix.shape[0] * matrix.shape[2] for matrix in self._matrices]
        products = [
            torch.bmm(matrix, part.view(len(matrix), -1, batch)).view(-1, batch)
            for matrix, part in zip(
                self._matrices, columns.index_select(0, self._columns).split_with_sizes(sizes)
            )
        ]
        return torch.cat(products).index_select(0, self._rows)
