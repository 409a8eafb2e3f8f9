"""Launches the per-unit sums, which stay on the card until a whole chunk is in them."""

import numpy as np

from somcli.backends.base import UnitSums
from somcli.backends.cuda.card import Card, DeviceArray, Program, ceil_div, launch
from somcli.backends.cuda.search import table

SLAB = 256  # rows; the order of addition is the same wherever a chunk is cut between slabs
COLUMNS_PER_BLOCK = 16
MOST_HEADS = 1 << 24  # cells in the table of slabs by units

SUMS_PROGRAM = Program("sums.cu", (("SLAB", SLAB),))


def most_rows(units: int) -> int:
    """The most rows to add at a time, so that memory does not grow with rows times units."""
    return max(1, MOST_HEADS // units) * SLAB


class Totals:
    def __init__(self, card: Card, units: int, origin: np.ndarray, gaps: bool) -> None:
        self.card, self.origin = card, card.upload(origin, np.float64)
        self.counts = len(origin) if gaps else 1
        self.totals = card.cupy.zeros((units, len(origin) + self.counts + 1), np.float64)

    def add(
        self, values: DeviceArray, weights: DeviceArray | None, winners: DeviceArray, distances: DeviceArray
    ) -> None:
        card, (units, columns) = self.card, self.totals.shape
        slabs, splits = ceil_div(len(values), SLAB), ceil_div(columns, COLUMNS_PER_BLOCK)
        heads, partials = card.empty((slabs, units), np.int16), card.empty((len(values), columns), np.float64)
        launch(
            card.kernel(SUMS_PROGRAM, "sum_slabs"), slabs * splits, SLAB,
            *table(values), weights, self.origin, winners, distances, self.counts, units, splits, heads,
            partials,
        )  # fmt: skip
        kernel, blocks = card.kernel(SUMS_PROGRAM, "add_slabs"), ceil_div(units * columns, SLAB)
        launch(kernel, blocks, SLAB, heads, partials, slabs, units, columns, self.totals)

    def fetch(self, places: np.ndarray, units: int) -> UnitSums:
        """The totals, at these places in a map of `units` units."""
        totals, features = np.zeros((units, self.totals.shape[1])), len(self.origin)
        totals[places] = self.totals.get()
        return UnitSums(
            totals[:, :features].copy(), totals[:, features:-1].copy(), float(totals[:, -1].sum())
        )
