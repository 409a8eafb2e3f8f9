"""Brings chunks to the card in pieces, and keeps them there while they fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from somcli.backends.base import Chunk
from somcli.backends.cuda.card import Card, DeviceArray, ceil_div, round_up
from somcli.backends.cuda.sums import SLAB

KEPT_SHARE = 0.8  # of the free memory; the rest is for work space and code
COPY_CELLS = 1 << 19  # in one copy, so that a chunk makes several


class Piece(NamedTuple):
    rows: slice
    values: DeviceArray
    weights: DeviceArray | None = None


@dataclass
class Stay:
    """A chunk's standing on the card."""

    size: int  # bytes set aside for it, or 0 if it streams
    copies: list[DeviceArray] | None = None


class ChunkStore:
    """The first chunks to come keep their places: every epoch reads all, so none is hotter than another."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self._stays: WeakKeyDictionary[Chunk, Stay] = WeakKeyDictionary()

    def pieces(self, chunk: Chunk, most_rows: int) -> Iterator[Piece]:
        """The rows in order, cut between slabs. Work on a piece must be queued before asking for the next."""
        arrays = [chunk.values] if chunk.weights is None else [chunk.values, chunk.weights]
        if chunk not in self._stays:
            self._stays[chunk] = self._admit(sum(array.nbytes for array in arrays))
        stay = self._stays[chunk]
        if stay.copies is not None:
            for rows in _cuts(len(chunk.values), most_rows):
                yield Piece(rows, *(copy[rows] for copy in stay.copies))
            return
        copies = [self.card.empty(array.shape, array.dtype) for array in arrays] if stay.size else None
        copy_rows = round_up(ceil_div(COPY_CELLS, chunk.values.shape[1]), SLAB)
        yield from self._stream(arrays, copies, min(most_rows, copy_rows, len(chunk.values)))
        stay.copies = copies

    def keeps_any(self) -> bool:
        return any(stay.size for stay in self._stays.values())

    def evict(self) -> None:
        """Make the newest quarter of the kept chunks stream from now on."""
        kept = [stay for stay in self._stays.values() if stay.size]
        for stay in kept[len(kept) * 3 // 4 :]:
            stay.size, stay.copies = 0, None

    def _admit(self, size: int) -> Stay:
        sizes = [stay.size for stay in self._stays.values()]
        return Stay(size if all(sizes) and sum(sizes) + size <= KEPT_SHARE * self.card.free_bytes else 0)

    def _stream(
        self, arrays: list[np.ndarray], copies: list[DeviceArray] | None, size: int
    ) -> Iterator[Piece]:
        """Copy through two relays in turn, so that one fills while the other is searched."""
        cuts = _cuts(len(arrays[0]), size)
        relays = [Relay(self.card, arrays, size, own_room=copies is None) for _ in cuts[:2]]
        for rows, relay in zip(cuts, cycle(relays)):
            parts = [array[rows] for array in arrays]
            targets = [copy[rows] for copy in copies] if copies else [r[: len(parts[0])] for r in relay.room]
            relay.send(parts, targets)
            yield Piece(rows, *targets)
            relay.release()


class Relay:
    """Pinned buffers, perhaps room on the card, and the events that say when each may be overwritten."""

    def __init__(self, card: Card, arrays: list[np.ndarray], size: int, own_room: bool) -> None:
        self.copy_stream, self.work_stream = card.copy_stream, card.cupy.cuda.get_current_stream()
        self.pinned = [card.pinned((size, *array.shape[1:]), array.dtype) for array in arrays]
        self.room = [card.empty(buffer.shape, buffer.dtype) for buffer in self.pinned if own_room]
        self.copied = self.copy_stream.record()
        self.release()  # the pool may have handed us memory that queued kernels still use

    def send(self, parts: list[np.ndarray], targets: list[DeviceArray]) -> None:
        self.copied.synchronize()
        self.copy_stream.wait_event(self.released)
        for part, buffer, target in zip(parts, self.pinned, targets, strict=True):
            buffer[: len(part)] = part
            target.set(buffer[: len(part)], stream=self.copy_stream)
        self.copied = self.copy_stream.record()
        self.work_stream.wait_event(self.copied)

    def release(self) -> None:
        self.released = self.work_stream.record()


def _cuts(rows: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, max(size, 1))]
