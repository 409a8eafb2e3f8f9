"""Launches the per-unit sums."""

import numpy as np

from somcli.backends.base import UnitSums
from somcli.backends.cuda.card import Card, DeviceArray, Program, ceil_div, launch, launch_each, table

SLAB = 256  # rows; the order of addition is the same wherever the rows are cut between slabs
COLUMNS_PER_BLOCK = 16
MOST_HEADS = 1 << 24  # cells in the table of slabs by units, so that memory does not grow with their product

SUMS_PROGRAM = Program("sums.cu", (("SLAB", SLAB),))


class Totals:
    """`cells` has a row for each unit: its features' sums, its `counts` counts and its rows' distances."""

    def __init__(self, card: Card, units: int, origin: DeviceArray, gaps: bool) -> None:
        self.card, self.origin = card, origin
        self.counts = len(origin) if gaps else 1
        self.cells = card.zeros((units, len(origin) + self.counts + 1), np.float64)

    def add(
        self, values: DeviceArray, weights: DeviceArray | None, winners: DeviceArray, distances: DeviceArray
    ) -> None:
        card, (units, columns) = self.card, self.cells.shape
        size, splits = max(1, MOST_HEADS // units) * SLAB, ceil_div(columns, COLUMNS_PER_BLOCK)
        for start in range(0, len(values), size):
            part, rows = slice(start, start + size), min(size, len(values) - start)
            slabs = ceil_div(rows, SLAB)
            heads, partials = card.empty((slabs, units), np.int16), card.empty((rows, columns), np.float64)
            launch(
                card.kernel(SUMS_PROGRAM, "sum_slabs"), slabs * splits, SLAB,
                *table(values[part]), rows, None if weights is None else weights[part], self.origin,
                winners[part], distances[part], self.counts, units, splits, heads, partials,
            )  # fmt: skip
            kernel = card.kernel(SUMS_PROGRAM, "add_slabs")
            launch_each(kernel, units * columns, heads, partials, slabs, units, columns, self.cells)

    def fetch(self) -> UnitSums:
        sums, counts, distances = np.hsplit(self.cells.get(), [len(self.origin), -1])
        return UnitSums(sums.copy(), counts.copy(), float(distances.sum()))
