"""The fused search. Rows go a tile at a time, one row in each vector lane.

A float32 screen skips each ball of the tree that is too far from every row of the tile. A leaf whose lowest
score is within the screen's rounding error of a row's best is then measured again in float64. So the screen
decides what to look at, and never who wins.
"""

from functools import cache
from typing import Any

import numpy as np

from somcli.backends.cpu.compiler import kernel
from somcli.backends.cpu.measure import measure
from somcli.backends.cpu.scores import CODES, distance
from somcli.backends.cpu.screen import screen, screen_four
from somcli.backends.cpu.simd import WIDTH, align_stack, greater, item, lesser, load, spread, store, where
from somcli.backends.cpu.tile import Scratch, fetch_tile, scale_tile
from somcli.backends.cpu.tree import FAN, Tree
from somcli.metrics import Metric


@cache
def search_kernel(metric_name: Metric, dtype: np.dtype) -> Any:
    metric = CODES[metric_name]

    @kernel(metric_name, dtype)
    def search(
        values: Any, order: Any, tree: Tree, prune: bool, scratch: Scratch, units: Any, distances: Any
    ) -> int:
        """Fill `units` and `distances` for the rows in `order`. Gives the count of leaves screened."""
        align_stack()
        count, screened = units.shape[1], 0
        for start in range(0, len(order), WIDTH):
            fetch_tile(values, order, start, scratch)
            size, gaps, empty = scale_tile(metric, tree, scratch)
            visits, lowest = screen(metric, tree, prune, scratch, size, gaps, count)
            measure(metric, tree, scratch, visits, lowest, size, gaps, count)
            store(scratch.best, 0, distance(metric, load(scratch.best, 0, WIDTH)))
            screened += visits
            for lane in range(min(WIDTH, len(order) - start)):
                row, blank = item(order, start + lane), empty >> lane & 1
                store(distances, row, np.nan if blank else item(scratch.best, lane))
                store(units, row * count + count - 1, -1 if blank else item(scratch.best_units, WIDTH + lane))
                store(units, row * count, -1 if blank else item(scratch.best_units, lane))
        return screened

    return search


@cache
def guess_kernel(metric_name: Metric, dtype: np.dtype) -> Any:
    metric = CODES[metric_name]

    @kernel(metric_name, dtype)
    def guess(values: Any, order: Any, tree: Tree, scratch: Scratch, guesses: Any) -> None:
        """For each row in `order`, a number made of its nearest landmark and its next nearest."""
        align_stack()
        first, stop = tree.landmarks
        for start in range(0, len(order), WIDTH):
            fetch_tile(values, order, start, scratch)
            size, gaps, _ = scale_tile(metric, tree, scratch)
            best = second = spread(np.inf, size)
            nearest = next_nearest = spread(0, size)
            for slot in range(first, stop, FAN):
                sums = screen_four(metric, tree, slot, scratch.screen, size, gaps)
                for child in range(FAN):
                    own, number = sums[child], spread(slot + child - first, size)
                    next_nearest = where(own < second, where(own < best, nearest, number), next_nearest)
                    nearest = where(own < best, number, nearest)
                    best, second = lesser(own, best), lesser(greater(own, best), second)
            store(scratch.minima, 0, nearest * (stop - first) + next_nearest)
            for lane in range(min(WIDTH, len(order) - start)):
                store(guesses, start + lane, np.int32(item(scratch.minima, lane)))

    return guess
