"""Copies rows to the card on a stream of their own, while it searches others."""

import numpy as np

from somcli.backends.cuda.card import Card, DeviceArray


class Relay:
    """Pinned buffers, perhaps room on the card, and the events that say when each may be overwritten."""

    def __init__(self, card: Card, patterns: list[np.ndarray], size: int) -> None:
        self.card = card
        self.pinned = [card.pinned((size, *pattern.shape[1:]), pattern.dtype) for pattern in patterns]
        self.room: list[DeviceArray] = []
        self.copied = self.released = card.copy_stream.record()

    def send(self, parts: list[list[np.ndarray]], targets: list[DeviceArray] | None) -> list[DeviceArray]:
        """Copy rows to `targets`, or else to the relay's own room, ahead of any work queued from now on."""
        card, stream, rows = self.card, self.card.copy_stream, sum(len(part[0]) for part in parts)
        if targets is None:
            self.room = self.room or card.room_for_copies(self.pinned, len(self.pinned[0]))
            targets = [room[:rows] for room in self.room]
            stream.wait_event(self.released)
        self.copied.synchronize()
        for arrays, buffer, target in zip(zip(*parts, strict=True), self.pinned, targets, strict=True):
            target.set(np.concatenate(arrays, out=buffer[:rows]), stream=stream)
        self.copied = stream.record()
        card.work_stream.wait_event(self.copied)
        return targets
