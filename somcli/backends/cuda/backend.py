"""The heavy steps on a card, each tried again with less memory until it fits."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from somcli.backends.base import Chunk, Codebook, Matches, Span, Steps, UnitSums
from somcli.backends.cuda.card import Card, DeviceArray, first_line, is_out_of_memory, round_up
from somcli.backends.cuda.feed import Feed
from somcli.backends.cuda.means import Means
from somcli.backends.cuda.online import run_online
from somcli.backends.cuda.packing import Packer
from somcli.backends.cuda.pruning import patch_order
from somcli.backends.cuda.search import Search
from somcli.backends.cuda.sums import SLAB, Totals
from somcli.errors import DeviceError
from somcli.lattice import Lattice

Result = TypeVar("Result")

PIECE_ROWS = 1 << 20  # enough to fill any card, and to sort into tiles of alike rows
BRIEF_WORK = 2 * 10**12  # rows times weights that take a card a fraction of a second
MOST_EPOCHS = 64  # between fetches


class CudaBackend:
    name = "cuda"

    def __init__(self, card: Card) -> None:
        self.card, self.description = card, card.name
        self._feed = Feed(card)
        self._searches: WeakKeyDictionary[Codebook, dict[bool, Search]] = WeakKeyDictionary()
        self._lock = Lock()

    def nearest(self, chunk: Chunk | Span, codebook: Codebook, count: int = 1) -> Matches:
        rows, gaps = Span.of(chunk).rows, chunk.has_gaps
        matches = Matches(np.empty((rows, count), np.int64), np.empty(rows))

        def job(size: int) -> Matches:
            search, start = self._search(codebook, gaps), 0
            queued: list[tuple[slice, DeviceArray, DeviceArray]] = []

            def fetch() -> None:
                while queued:
                    part, units, distances = queued.pop()
                    matches.units[part], matches.distances[part] = units.get(), distances.get()

            for values, _ in self._feed.pieces([chunk], size):
                fetch()  # one piece late, so that this one was copied during that one's search
                queued.append(
                    (slice(start, start := start + len(values)), *search.nearest(values, int(count)))
                )
            fetch()
            return matches

        return self.within_memory(job, _piece_rows(chunk, codebook), SLAB)

    def unit_sums(self, chunk: Chunk, codebook: Codebook, origin: np.ndarray) -> UnitSums:
        def job(size: int) -> UnitSums:
            search = self._search(codebook, chunk.has_gaps)
            return self.totals([chunk], size, search, self.card.upload(origin, np.float64)).fetch()

        return self.within_memory(job, _piece_rows(chunk, codebook), SLAB)

    def online(self, weights: np.ndarray, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        return self.within_memory(lambda size: run_online(self.card, weights, steps, size), len(steps.rows))

    def batch_map(
        self, rows: Sequence[Span], start: Codebook, lattice: Lattice, origin: np.ndarray
    ) -> "CardMap":
        return self.within_memory(lambda _: CardMap(self, rows, start, lattice, origin))

    def can_read(self, array: Any) -> bool:
        """Whether this CuPy array lies on our card, and CuPy's own functions would run there too."""
        return array.device.id == self.card.cupy.cuda.Device().id == self.card.device.id

    def totals(self, rows: Sequence[Chunk | Span], size: int, search: Search, origin: DeviceArray) -> Totals:
        totals = Totals(self.card, len(search.weights), origin, search.packer.gaps)
        for piece in self._feed.pieces(rows, size):
            totals.add(*piece, *search.nearest(piece.values, 1))
        return totals

    def within_memory(self, job: Callable[[int], Result], size: int = 1, grain: int = 1) -> Result:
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
                    if size == grain and not self._feed.keeps_any():
                        reason = "the GPU has too little free memory for this map"
                        raise DeviceError(f"{reason}; free some, or use --device cpu") from error
                # Out here the traceback, and with it the job's arrays, are gone.
                if self._feed.keeps_any():
                    self._feed.evict()
                else:
                    size = round_up(size // 2, grain)
                self._searches.clear()
                self.card.cupy.get_default_memory_pool().free_all_blocks()

    def _search(self, codebook: Codebook, gaps: bool) -> Search:
        searches = self._searches.setdefault(codebook, {})
        if gaps not in searches:
            searches[gaps] = Search.of(self.card, codebook, gaps)
        return searches[gaps]


class CardMap:
    """A `BatchMap` whose epochs are only queued. Nothing leaves the card before `fetch`."""

    def __init__(
        self,
        backend: CudaBackend,
        rows: Sequence[Span],
        start: Codebook,
        lattice: Lattice,
        origin: np.ndarray,
    ) -> None:
        card, self.backend, self.rows = backend.card, backend, rows
        self.epochs_per_fetch = min(
            MOST_EPOCHS, BRIEF_WORK // start.weights.size // sum(s.rows for s in rows)
        )
        self.piece_rows = _piece_rows(rows[0], start)
        self.packer, self.means = (
            Packer(card, start, any(span.has_gaps for span in rows)),
            Means(card, lattice),
        )
        self.numbers = card.upload(patch_order(lattice.units, lattice.k_x), np.int32)
        self.weights, self.origin = card.upload(start.weights, np.float64), card.upload(origin, np.float64)
        self.errors: list[DeviceArray] = []

    def epoch(self, heights: np.ndarray, box: np.ndarray | None, sample: Chunk | None = None) -> None:
        def job(size: int) -> tuple[DeviceArray, DeviceArray]:
            search = Search(self.packer, self.weights, self.numbers)
            totals = self.backend.totals([sample] if sample else self.rows, size, search, self.origin)
            return self.means.of(totals, heights, box, self.weights)

        self.weights, errors = self.backend.within_memory(job, self.piece_rows, SLAB)
        self.errors.append(errors)

    def fetch(self) -> tuple[np.ndarray, list[float]]:
        queued, self.errors = self.errors, []
        return self.backend.within_memory(
            lambda _: (self.weights.get(), [float(errors.get().sum()) for errors in queued])
        )


def _piece_rows(rows: Chunk | Span, codebook: Codebook) -> int:
    return min(Span.of(rows).rows, PIECE_ROWS, BRIEF_WORK // codebook.weights.size)
