"""Runs jobs on a card one at a time, each tried again with less memory until it fits."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

from somcli.backends.base import Chunk, Codebook, Span
from somcli.backends.cuda.card import Card, DeviceArray, first_line, is_out_of_memory, round_up
from somcli.backends.cuda.feed import Feed
from somcli.backends.cuda.search import Search
from somcli.backends.cuda.sums import Totals
from somcli.errors import DeviceError

Result = TypeVar("Result")

PIECE_ROWS = 1 << 20  # enough to fill any card, and to sort into tiles of alike rows
BRIEF_WORK = 2 * 10**12  # rows times weights that take a card a fraction of a second


def piece_rows(rows: Chunk | Span, codebook: Codebook) -> int:
    return min(Span.of(rows).rows, PIECE_ROWS, BRIEF_WORK // codebook.weights.size)


class Runner:
    """Owns what is kept on the card between jobs, so that it can give that up."""

    def __init__(self, card: Card) -> None:
        self.card, self.feed = card, Feed(card)
        self._searches: WeakKeyDictionary[Codebook, dict[bool, Search]] = WeakKeyDictionary()
        self._lock = Lock()

    def run(self, job: Callable[[int], Result], size: int = 1, grain: int = 1) -> Result:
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
                    if size == grain and not self.feed.keeps_any():
                        reason = "the GPU has too little free memory for this map"
                        raise DeviceError(f"{reason}; free some, or use --device cpu") from error
                # Out here the traceback, and with it the job's arrays, are gone.
                if self.feed.keeps_any():
                    self.feed.evict()
                else:
                    size = round_up(size // 2, grain)
                self._searches.clear()
                self.card.cupy.get_default_memory_pool().free_all_blocks()

    def search(self, codebook: Codebook, gaps: bool) -> Search:
        searches = self._searches.setdefault(codebook, {})
        if gaps not in searches:
            searches[gaps] = Search.of(self.card, codebook, gaps)
        return searches[gaps]

    def totals(self, rows: Sequence[Chunk | Span], size: int, search: Search, origin: DeviceArray) -> Totals:
        totals = Totals(self.card, len(search.weights), origin, search.packer.gaps)
        for piece in self.feed.pieces(rows, size):
            totals.add(*piece, *search.nearest(piece.values, 1))
        return totals
