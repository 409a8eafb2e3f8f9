"""Launches the search: screen the map in float32, then recheck in float64."""

from functools import cached_property

import numpy as np

from somcli.backends.base import Codebook
from somcli.backends.cuda import pruning
from somcli.backends.cuda.card import Card, DeviceArray, ceil_div, launch, table
from somcli.backends.cuda.packing import GROUP, TILE_ROWS, TILE_UNITS, Packer

BLOCKS_PER_PROCESSOR = 8  # with fewer tiles of rows than this, blocks divide the map among them too
MOST_SPLITS = 16


class Search:
    """A map on the card. `numbers` names the units to search, in the order in which they are tiled."""

    def __init__(self, packer: Packer, weights: DeviceArray, numbers: DeviceArray) -> None:
        self.packer, self.weights, self.numbers = packer, weights, numbers
        self.map = packer.pack(weights, numbers)

    @classmethod
    def of(cls, card: Card, codebook: Codebook, gaps: bool) -> "Search":
        order = pruning.patch_order(len(codebook.weights), codebook.width)
        numbers = card.upload(order[~_redundant(codebook.points)[order]], np.int32)
        return cls(Packer(card, codebook, gaps), card.upload(codebook.weights, np.float64), numbers)

    def nearest(self, values: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        """Each row's best `count` units, and its distance to the first."""
        packer, card, units = self.packer, self.packer.card, len(self.numbers)
        if pruning.suits(packer, units, len(values)):
            order, rows, shortlists = self._balls.shortlist(values, count)
        else:
            order, rows, shortlists = None, packer.pack(values), None
        tiles = rows.pitch // TILE_ROWS
        wanted = ceil_div(BLOCKS_PER_PROCESSOR * card.processors, tiles)
        splits = min(wanted, ceil_div(units, TILE_UNITS), MOST_SPLITS)
        buckets = splits * GROUP
        screened = [card.empty((rows.pitch, buckets), dtype) for dtype in (np.float32, np.float32, np.int32)]
        launch(
            card.kernel(packer.program, "screen"), tiles * splits, TILE_ROWS,
            *rows[:2], *self.map[:3], units, packer.depth, shortlists, buckets, *screened,
        )  # fmt: skip
        nearest, distances = card.empty((len(values), count), np.int32), card.empty(len(values), np.float64)
        launch(
            card.kernel(packer.program, "recheck"), ceil_div(len(values) * GROUP, TILE_ROWS), TILE_ROWS,
            *table(values), order, len(values), packer.space, packer.zoom, *rows, self.weights, self.numbers,
            *self.map[:2], units, shortlists, buckets, *screened, count, nearest, distances,
        )  # fmt: skip
        return nearest, distances

    @cached_property
    def _balls(self) -> pruning.Balls:
        return pruning.Balls(self.packer, self.map, len(self.numbers))


@np.errstate(over="ignore", invalid="ignore")
def _redundant(points: np.ndarray) -> np.ndarray:
    """Which units equal two earlier ones: they never place, but would tie in every recheck."""
    keys = points.sum(axis=1)
    order = np.argsort(keys, kind="stable")
    suspects = np.flatnonzero(keys[order[1:]] == keys[order[:-1]]) + 1
    repeats, redundant = np.zeros((2, len(points)), dtype=bool)
    repeats[suspects] = (points[order[suspects]] == points[order[suspects - 1]]).all(axis=1)
    redundant[order[1:]] = repeats[1:] & repeats[:-1]
    return redundant
