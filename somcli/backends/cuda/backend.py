"""The three heavy steps on a card, each tried again with less memory until it fits."""

from collections.abc import Callable
from threading import Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from somcli.backends.base import Chunk, Codebook, Matches, Steps, UnitSums
from somcli.backends.cuda.card import Card, DeviceArray, first_line, is_out_of_memory, round_up
from somcli.backends.cuda.chunks import ChunkStore
from somcli.backends.cuda.online import run_online
from somcli.backends.cuda.search import Search
from somcli.backends.cuda.sums import SLAB, Totals, most_rows
from somcli.errors import DeviceError

Result = TypeVar("Result")

PIECE_ROWS = 1 << 18  # enough to fill any card


class CudaBackend:
    name = "cuda"

    def __init__(self, card: Card) -> None:
        self.card, self.description = card, card.name
        self._chunks = ChunkStore(card)
        self._searches: WeakKeyDictionary[Codebook, dict[bool, Search]] = WeakKeyDictionary()
        self._lock = Lock()

    def nearest(self, chunk: Chunk, codebook: Codebook, count: int = 1) -> Matches:
        matches = Matches(np.empty((len(chunk.values), count), np.int64), np.empty(len(chunk.values)))

        def job(size: int) -> Matches:
            search = self._search(chunk, codebook)
            numbers = np.append(search.units, -1)
            queued: list[tuple[slice, DeviceArray, DeviceArray]] = []

            def fetch() -> None:
                while queued:
                    rows, units, distances = queued.pop()
                    matches.units[rows], matches.distances[rows] = numbers[units.get()], distances.get()

            for piece in self._chunks.pieces(chunk, size):
                fetch()  # one piece late, so that this one was copied during that one's search
                queued.append((piece.rows, *search.nearest(piece.values, count)))
            fetch()
            return matches

        return self._within_memory(job, min(len(chunk.values), PIECE_ROWS), SLAB)

    def unit_sums(self, chunk: Chunk, codebook: Codebook, origin: np.ndarray) -> UnitSums:
        units = len(codebook.weights)

        def job(size: int) -> UnitSums:
            search = self._search(chunk, codebook)
            totals = Totals(self.card, len(search.units), origin, chunk.has_gaps)
            for piece in self._chunks.pieces(chunk, size):
                totals.add(piece.values, piece.weights, *search.nearest(piece.values, 1))
            return totals.fetch(search.units, units)

        return self._within_memory(job, min(len(chunk.values), PIECE_ROWS, most_rows(units)), SLAB)

    def online(self, weights: np.ndarray, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        return self._within_memory(
            lambda size: run_online(self.card, weights, steps, size), len(steps.rows), 1
        )

    def _search(self, chunk: Chunk, codebook: Codebook) -> Search:
        searches = self._searches.setdefault(codebook, {})
        if chunk.has_gaps not in searches:
            searches[chunk.has_gaps] = Search(self.card, codebook, chunk.has_gaps)
        return searches[chunk.has_gaps]

    def _within_memory(self, job: Callable[[int], Result], size: int, grain: int) -> Result:
        """Run a job in pieces of `size`, a multiple of `grain`. If memory runs out, evict, then halve."""
        size = round_up(max(size, 1), grain)
        with self._lock, self.card.device:
            while True:
                try:
                    return job(size)
                except Exception as error:
                    if not is_out_of_memory(error):
                        if not hasattr(error, "status"):  # not one of CUDA's
                            raise
                        reason = f"the GPU failed ({first_line(error)})"
                        raise DeviceError(f"{reason}; use --device cpu") from error
                    if size == grain and not self._chunks.keeps_any():
                        reason = "the GPU has too little free memory for this map"
                        raise DeviceError(f"{reason}; free some, or use --device cpu") from error
                # Out here the traceback, and with it the job's arrays, are gone.
                if self._chunks.keeps_any():
                    self._chunks.evict()
                else:
                    size = round_up(size // 2, grain)
                self._searches.clear()
                self.card.cupy.get_default_memory_pool().free_all_blocks()
