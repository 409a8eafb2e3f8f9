"""Launches the end of a batch epoch, which turns the units' totals into their next weights."""

import numpy as np

from somcli.backends.base import NO_WEIGHT
from somcli.backends.cuda.card import Card, DeviceArray, Program, launch_each
from somcli.backends.cuda.sums import Totals
from somcli.lattice import Lattice

MEANS_PROGRAM = Program("means.cu", ())


class Means:
    def __init__(self, card: Card, lattice: Lattice) -> None:
        self.card, self.lattice, self.levels = card, lattice, card.upload(lattice.levels, np.int32)

    def of(
        self, totals: Totals, heights: np.ndarray, box: np.ndarray | None, old: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """The weights, and each unit's summed distance to its rows."""
        card, (units, features) = self.card, old.shape
        smoothed = self._smooth(totals.cells, heights)
        weights, errors = card.empty(old.shape, np.float64), card.empty(units, np.float64)
        launch_each(
            card.kernel(MEANS_PROGRAM, "divide"), units * features,
            totals.cells, smoothed, units, features, totals.counts, NO_WEIGHT, totals.origin,
            None if box is None else card.upload(box, np.float64), old, weights, errors,
        )  # fmt: skip
        return weights, errors

    def _smooth(self, cells: DeviceArray, heights: np.ndarray) -> DeviceArray:
        card, lattice, (units, columns) = self.card, self.lattice, cells.shape
        across, down = lattice.reach[np.flatnonzero(heights).max(initial=0)].tolist()
        on_card = card.upload(heights, np.float64)
        for reach in [(across, 0), (0, down)] if lattice.separates(heights) else [(across, down)]:
            smoothed = card.empty(cells.shape, np.float64)
            launch_each(
                card.kernel(MEANS_PROGRAM, "smooth"), units * columns,
                cells, columns, self.levels, int(lattice.k_x), int(lattice.k_y), len(self.levels),
                lattice.closed, on_card, *reach, smoothed,
            )  # fmt: skip
            cells = smoothed
        return cells
