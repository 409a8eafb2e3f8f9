"""Launches the pruning: sorts rows by their nearest ball of units, and lists the balls that a tile needs."""

import numpy as np

from somcli.backends.cuda.card import DeviceArray, ceil_div, launch, launch_each, round_up
from somcli.backends.cuda.packing import GROUP, TILE_ROWS, TILE_UNITS, Packed, Packer, tile_program

FEWEST_UNITS = 2048  # on a smaller map, a ball takes in several clusters and rules out little
FEWEST_ROWS = 4096  # fewer are searched before the further launches are over


def patch_order(units: int, width: int) -> np.ndarray:
    """An order in which each tile of units is a patch of the lattice, beside the patch before it."""
    y, x = np.divmod(np.arange(units), width or units)
    band = y // GROUP
    return np.lexsort((y, np.where(band % 2, -x, x), band))


def suits(packer: Packer, units: int, rows: int) -> bool:
    # Between angles over different features there is no triangle inequality.
    return units >= FEWEST_UNITS and rows >= FEWEST_ROWS and not (packer.metric == "cosine" and packer.gaps)


class Balls:
    """One around each tile of a packed map."""

    def __init__(self, packer: Packer, packed: Packed, units: int) -> None:
        card, self.packer, self.count = packer.card, packer, ceil_div(units, TILE_UNITS)
        self.program = tile_program("prune.cu", packer.metric, packer.gaps)
        pitch = round_up(self.count, TILE_UNITS)
        self.centres = card.zeros((packer.depth, pitch), np.float32), pitch, card.zeros(pitch, np.float32)
        self.radii = card.zeros(pitch, np.float32)
        launch(
            card.kernel(self.program, "enclose"), self.count, TILE_UNITS,
            *packed[:3], packer.depth, *self.centres, self.radii,
        )  # fmt: skip

    def shortlist(self, values: DeviceArray, count: int) -> tuple[DeviceArray, Packed, DeviceArray]:
        """An order, the rows packed in it, and the balls that may hold each tile's best `count` units."""
        card = self.packer.card
        order, reach = self._sort(values, count)
        rows = self.packer.pack(values, order)
        shortlists = card.zeros((rows.pitch // TILE_ROWS, self.count), np.uint8)
        self._against_centres("shortlist", rows, len(values), self.radii, order, reach, shortlists)
        return order, rows, shortlists

    def _sort(self, values: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        card, rows = self.packer.card, len(values)
        homes, tickets, order = (card.empty(rows, np.int32) for _ in range(3))
        reach = card.empty(rows, np.float32)
        crowds, starts = card.zeros(self.count, np.int32), card.empty(self.count, np.int32)
        self._against_centres("locate", self.packer.pack(values), rows, count, reach, homes, tickets, crowds)
        launch_each(card.kernel(self.program, "allot"), self.count, crowds, self.count, starts)
        launch_each(card.kernel(self.program, "line_up"), rows, homes, tickets, starts, rows, order)
        return order, reach

    def _against_centres(self, name: str, packed: Packed, rows: int, *rest: DeviceArray) -> None:
        launch(
            self.packer.card.kernel(self.program, name), packed.pitch // TILE_ROWS, TILE_ROWS,
            *packed[:3], rows, *self.centres, self.count, self.packer.depth, *rest,
        )  # fmt: skip
