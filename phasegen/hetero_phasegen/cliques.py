"""Maximal cliques by Bron–Kerbosch with pivoting. Sets of vertices are bit masks."""

from collections.abc import Iterator, Sequence


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def maximal_cliques(neighbours: Sequence[int], usable: int, seed: int = 0) -> Iterator[int]:
    """The maximal cliques among the ``usable`` vertices that contain all of ``seed``."""

    def grow(clique: int, candidates: int, excluded: int) -> Iterator[int]:
        if not candidates | excluded:
            yield clique
            return
        pivot = max(
            members(candidates | excluded), key=lambda v: (candidates & neighbours[v]).bit_count()
        )
        for vertex in members(candidates & ~neighbours[pivot]):
            near = neighbours[vertex]
            yield from grow(clique | 1 << vertex, candidates & near, excluded & near)
            candidates ^= 1 << vertex
            excluded |= 1 << vertex

    is_clique = all(seed & ~neighbours[vertex] == 1 << vertex for vertex in members(seed))
    if usable and is_clique and not seed & ~usable:
        for vertex in members(seed):
            usable &= neighbours[vertex]
        yield from grow(seed, usable, 0)
