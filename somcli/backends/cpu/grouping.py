"""Sorting and summing rows by the unit that they belong to."""

from functools import cache
from typing import Any

import numpy as np

from somcli.backends.cpu.compiler import kernel
from somcli.backends.cpu.simd import item, store


@kernel()
def sort_rows(units: Any, ranks: Any, start: int, counts: Any, order: Any) -> None:
    """Fill `order` with the rows from `start` on, by their unit's rank. `counts` has a zero for each rank."""
    for row in range(start, start + len(order)):
        rank = item(ranks, max(item(units, row), 0))
        store(counts, rank, item(counts, rank) + 1)
    place = 0
    for rank in range(len(counts)):
        count = item(counts, rank)
        store(counts, rank, place)
        place += count
    for row in range(start, start + len(order)):
        rank = item(ranks, max(item(units, row), 0))
        store(order, item(counts, rank), row)
        store(counts, rank, item(counts, rank) + 1)


@cache
def sums_kernel(dtype: np.dtype) -> Any:
    @kernel(dtype)
    def add_rows(
        values: Any, units: Any, weights: Any, origin: Any, gaps: bool, sums: Any, counts: Any
    ) -> None:
        """An empty `weights` counts each row once. With gaps, `counts` has a column for each feature."""
        features = values.shape[1]
        for row in range(len(values)):
            unit, weight = item(units, row), item(weights, row) if len(weights) else 1.0
            source, target = row * features, unit * features
            if gaps:
                for k in range(features):
                    value = item(values, source + k) - item(origin, k)
                    store(
                        sums, target + k, item(sums, target + k) + (weight * value if value == value else 0.0)
                    )
                    store(counts, target + k, item(counts, target + k) + (weight if value == value else 0.0))
            else:
                for k in range(features):
                    value = item(values, source + k) - item(origin, k)
                    store(sums, target + k, item(sums, target + k) + weight * value)
                store(counts, unit, item(counts, unit) + weight)

    return add_rows
