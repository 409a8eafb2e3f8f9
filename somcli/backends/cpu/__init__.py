"""Compiled, vectorized loops on all of the processor's cores."""

import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, reduce
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numba
import numpy as np

from somcli.backends.base import Chunk, Codebook, Matches, Steps, UnitSums
from somcli.backends.cpu.compiler import read_only
from somcli.backends.cpu.grouping import sort_rows, sums_kernel
from somcli.backends.cpu.search import Scratch, search_kernel
from somcli.backends.cpu.simd import WIDTH
from somcli.backends.cpu.steps import run_steps
from somcli.backends.cpu.tree import LEAF, Tree, plant
from somcli.metrics import score_to_distance

Result = TypeVar("Result")

# Work is counted in rows times units times features.
THREAD_WORK = 20_000_000  # less is over before a second thread wakes
PIECE_WORK = 10_000_000_000  # more in one call would keep Ctrl-C waiting
TREE_WORK = 100_000_000
TREE_ROWS = 2048
TREE_UNITS = 128
PROBES = 8
WORST_PRUNING = 0.45  # the share of leaves that a row may need, past which the tree does not pay
UNITS_PER_PIVOT = 32


class _Index(NamedTuple):
    tree: Tree
    planted: bool
    prunes: bool
    ranks: np.ndarray  # of each unit: its leaf


class CpuBackend:
    name = "cpu"

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.description = f"Numba {numba.__version__}, tiles of {WIDTH} rows, {threads} threads"
        self._indexes: WeakKeyDictionary[Codebook, _Index] = WeakKeyDictionary()
        self._rows_seen: WeakKeyDictionary[Codebook, int] = WeakKeyDictionary()
        self._pivots: WeakKeyDictionary[Codebook, Codebook] = WeakKeyDictionary()
        self._last_winners: WeakKeyDictionary[Chunk, np.ndarray] = WeakKeyDictionary()

    def nearest(self, chunk: Chunk, codebook: Codebook, count: int = 1) -> Matches:
        values = read_only(chunk.values)
        units, scores = np.empty((len(values), count), dtype=np.int64), np.empty(len(values))
        if not len(values):
            return Matches(units, scores)
        index = self._index(values, codebook)
        search = search_kernel(codebook.metric, values.dtype)
        guesses, ranks = self._guess(chunk, codebook, index) if index.prunes else (None, None)

        def search_piece(piece: slice) -> None:
            order = np.arange(piece.start, piece.stop)
            if guesses is not None:  # a tile of similar rows needs few leaves
                sort_rows(guesses, ranks, piece.start, np.zeros(len(index.ranks), dtype=np.int64), order)
            search(
                values,
                order,
                index.tree,
                index.prunes,
                Scratch.fitting(index.tree, values.dtype),
                units,
                scores,
            )
            scores[piece] = score_to_distance(scores[piece], codebook.metric)

        work = len(values) * codebook.weights.size
        pieces = max(min(self.threads, work // THREAD_WORK), 1)
        pieces *= work // (pieces * PIECE_WORK) + 1
        self._map(search_piece, _split(len(values), pieces))
        return Matches(units, scores)

    def unit_sums(self, chunk: Chunk, codebook: Codebook, origin: np.ndarray) -> UnitSums:
        units, distances = self.nearest(chunk, codebook)
        self._last_winners[chunk] = winners = units[:, 0].astype(np.int32)
        values, (count, features) = read_only(chunk.values), codebook.weights.shape
        weights = read_only(np.empty(0) if chunk.weights is None else chunk.weights)
        add_rows, gaps = sums_kernel(values.dtype), chunk.has_gaps

        def sum_piece(piece: slice) -> UnitSums:
            sums, counts = np.zeros((count, features)), np.zeros((count, features if gaps else 1))
            add_rows(values[piece], winners[piece], weights[piece], read_only(origin), gaps, sums, counts)
            distance = distances[piece] * weights[piece] if len(weights) else distances[piece]
            return UnitSums(sums, counts, float(distance.sum()))

        # The pieces depend on the data alone, so that sums round alike on any number of threads.
        pieces = max(1, min(len(values) // (16 * count), values.size >> 18))
        return reduce(operator.add, self._map(sum_piece, _split(len(values), pieces)))

    def online(self, weights: np.ndarray, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        return run_steps(weights, steps)

    def _index(self, values: np.ndarray, codebook: Codebook) -> _Index:
        """Lay a codebook out, and again with a tree once it has seen enough rows for one to pay."""
        units, index = len(codebook.weights), self._indexes.get(codebook)
        self._rows_seen[codebook] = rows = self._rows_seen.get(codebook, 0) + len(values)
        large = rows >= TREE_ROWS and units >= TREE_UNITS and rows * codebook.weights.size >= TREE_WORK
        if index is None or (large and not index.planted):
            tree = plant(codebook, balls=large)
            ranks = np.empty(units + 1, dtype=np.int64)
            ranks[tree.units] = np.arange(len(tree.units)) // LEAF
            prunes = bool(tree.top) and _share_screened(values, tree, codebook) < WORST_PRUNING
            self._indexes[codebook] = _Index(tree, large, prunes, ranks)
        return self._indexes[codebook]

    def _guess(self, chunk: Chunk, codebook: Codebook, index: _Index) -> tuple[np.ndarray, np.ndarray]:
        """A unit near each row, and a rank for each unit that brings near units together."""
        last = self._last_winners.get(chunk)
        if last is not None and last.max() < len(codebook.weights):
            return last, index.ranks
        if codebook not in self._pivots:
            units = index.tree.units[index.tree.units >= 0]
            self._pivots[codebook] = replace(codebook, weights=codebook.weights[units[::UNITS_PER_PIVOT]])
        return self.nearest(Chunk(chunk.values), self._pivots[codebook]).units[:, 0].astype(
            np.int32
        ), np.arange(len(index.ranks))

    def _map(self, function: Callable[[slice], Result], pieces: Sequence[slice]) -> list[Result]:
        if self.threads == 1 or len(pieces) == 1:
            return list(map(function, pieces))
        return list(_pool(self.threads, os.getpid()).map(function, pieces))


def _share_screened(values: np.ndarray, tree: Tree, codebook: Codebook) -> float:
    """The share of the leaves that a typical row needs, from tiles that hold one row each."""
    rows = np.repeat(values[np.linspace(0, len(values) - 1, PROBES).astype(int)], WIDTH, axis=0)
    outputs = np.empty((len(rows), 1), dtype=np.int64), np.empty(len(rows))
    search = search_kernel(codebook.metric, values.dtype)
    screened = search(
        read_only(rows), np.arange(len(rows)), tree, True, Scratch.fitting(tree, values.dtype), *outputs
    )
    return screened / PROBES / len(tree.exact)


def _split(rows: int, pieces: int) -> list[slice]:
    size = -(-rows // (pieces * WIDTH)) * WIDTH
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


@cache
def _pool(threads: int, process: int) -> Any:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="somcli")
