"""Launches the search: pack the rows, screen the map in float32, recheck in float64."""

from typing import NamedTuple

import numpy as np

from somcli.backends.base import Codebook
from somcli.backends.cuda.card import Card, DeviceArray, Program, ceil_div, launch, round_up
from somcli.metrics import Metric

GROUP = 8  # a thread screens this many rows by this many units, and this many threads recheck a row
TILE_ROWS = 128  # also the threads in a block
BLOCKS_PER_PROCESSOR = 8  # with fewer tiles of rows than this, blocks divide the map among them too
MOST_SPLITS = 16


def search_program(metric: Metric, gaps: bool) -> Program:
    defines = ("METRIC", metric.upper()), ("GAPS", int(gaps)), ("GROUP", GROUP), ("TILE_ROWS", TILE_ROWS)
    return Program("search.cu", defines)


def table(values: DeviceArray) -> tuple[DeviceArray, ...]:
    """The four arguments by which a kernel takes rows of either precision."""
    return values, values.dtype == np.float64, *values.shape


@np.errstate(over="ignore", invalid="ignore")
def useful_units(points: np.ndarray) -> np.ndarray:
    """The units, less those that equal two earlier ones: they never place, but tie in every recheck."""
    keys = points.sum(axis=1)
    order = np.argsort(keys, kind="stable")
    suspects = np.flatnonzero(keys[order[1:]] == keys[order[:-1]]) + 1
    repeats = np.zeros(len(points), dtype=bool)
    repeats[suspects] = (points[order[suspects]] == points[order[suspects - 1]]).all(axis=1)
    return np.delete(np.arange(len(points)), order[1:][repeats[1:] & repeats[:-1]])


def viewpoint(codebook: Codebook, gaps: bool) -> tuple[np.ndarray, float]:
    """A centre, and a zoom that puts a typical unit about 1 from it, in the middle of float32's range."""
    if codebook.metric == "cosine" and gaps:
        return np.zeros(codebook.weights.shape[1]), 1.0
    centre, points = codebook.centred
    spread = float(np.median(abs(points[:: len(points) // 61 + 1]).max(axis=1)))
    return centre, 1 / spread if 1e-100 < spread < 1e100 else 1.0


class Packed(NamedTuple):
    values: DeviceArray  # features by pitch, float32
    pitch: int
    norms: DeviceArray
    kinds: DeviceArray


class Search:
    """A codebook on the card. The unit numbers that it gives are indexes into `units`."""

    def __init__(self, card: Card, codebook: Codebook, gaps: bool) -> None:
        self.card, self.program = card, search_program(codebook.metric, gaps)
        self.units = useful_units(codebook.points)
        self.depth = codebook.weights.shape[1] + (codebook.metric == "cosine")
        centre, self.zoom = viewpoint(codebook, gaps)
        self.space = card.upload(np.stack([codebook.offset, codebook.factor, centre]), np.float64)
        self.points = card.upload(codebook.points[self.units], np.float64)
        as_they_are = np.stack([np.zeros_like(centre), np.ones_like(centre), centre])
        self.map = self._pack(self.points, card.upload(as_they_are, np.float64))

    def nearest(self, values: DeviceArray, count: int) -> tuple[DeviceArray, DeviceArray]:
        """Each row's best `count` units, and its distance to the first."""
        card, units = self.card, len(self.units)
        rows = self._pack(values, self.space)
        tiles = rows.pitch // TILE_ROWS
        wanted = ceil_div(BLOCKS_PER_PROCESSOR * card.processors, tiles)
        splits = min(wanted, ceil_div(units, GROUP * GROUP), MOST_SPLITS)
        buckets = splits * GROUP
        screened = [card.empty((rows.pitch, buckets), dtype) for dtype in (np.float32, np.float32, np.int32)]
        launch(
            card.kernel(self.program, "screen"), tiles * splits, TILE_ROWS,
            rows.values, rows.pitch, self.map.values, self.map.pitch, self.map.norms, units, self.depth,
            buckets, *screened,
        )  # fmt: skip
        nearest, distances = card.empty((len(values), count), np.int32), card.empty(len(values), np.float64)
        launch(
            card.kernel(self.program, "recheck"), ceil_div(len(values) * GROUP, TILE_ROWS), TILE_ROWS,
            *table(values), self.space, self.zoom, *rows, self.points, self.map.values, self.map.pitch, units,
            buckets, *screened, int(count), nearest, distances,
        )  # fmt: skip
        return nearest, distances

    def _pack(self, values: DeviceArray, space: DeviceArray) -> Packed:
        card, pitch = self.card, round_up(len(values), TILE_ROWS)
        packed = Packed(
            card.empty((self.depth, pitch), np.float32),
            pitch,
            card.empty(pitch, np.float32),
            card.empty(pitch, np.uint8),
        )
        kernel, blocks = card.kernel(self.program, "pack"), pitch * GROUP // TILE_ROWS
        launch(kernel, blocks, TILE_ROWS, *table(values), space, self.zoom, *packed)
        return packed
