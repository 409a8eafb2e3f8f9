"""Turning a table's batches into chunks that are fit to train on or to measure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from somcli.backends.base import Chunk
from somcli.errors import DataError
from somcli.features import Features, largest
from somcli.formats.tables import Batch, Table
from somcli.placement import to_host
from somcli.training.labels import LabelCoder
from somcli.training.rows import select


@dataclass
class Census:
    """What was seen on the way in."""

    rows: int = 0
    weight: float = 0
    skipped: int = 0  # with no feature value, or a weight of 0
    gaps: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))  # by feature, in the rows kept
    magnitude: float = 0

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.rows + other.rows,
            self.weight + other.weight,
            self.skipped + other.skipped,
            self.gaps + other.gaps,
            max(self.magnitude, other.magnitude),
        )


@dataclass
class Intake:
    features: Features
    label: str | None = None
    weight: str | None = None
    census: Census = field(default_factory=Census)

    def chunks(
        self, table: Table, check: Callable[[Batch, np.ndarray], None] | None = None
    ) -> Iterator[Chunk]:
        """The rows that count. `check` sees every batch and its features before any row is dropped."""
        for batch in self.batches(table):
            values = self.features.of(batch)
            if check:
                check(batch, values)
            chunk = self.usable(batch, self.whole(batch, values))
            if len(chunk.values):
                yield chunk

    def batches(self, table: Table, others: Sequence[str] = ()) -> Iterator[Batch]:
        numbers = table.find([*self.features.columns, *filter(None, [self.weight])])
        texts = [*(table.find([self.label]) if self.label else []), *others]
        return table.read(numbers, list(dict.fromkeys(texts)))

    def whole(self, batch: Batch, values: np.ndarray) -> Chunk:
        """Every row of a batch, whether it counts or not."""
        labels = self._coder.encode(batch.others.column(0)) if self.label else None
        return Chunk(values, self._weights(batch), labels, self._coder.classes)

    @cached_property
    def _coder(self) -> LabelCoder:
        return LabelCoder(self.features.config.na)

    def _weights(self, batch: Batch) -> np.ndarray | None:
        if self.weight is None:
            return None
        weights = to_host(batch.values[:, -1]).astype(np.float64)
        for row in np.flatnonzero(~((weights >= 0) & (weights < 1e18)))[:1]:
            found = "is missing" if np.isnan(weights[row]) else f"is {weights[row]:g}"
            place = f"{batch.locate(int(row))}, column {self.weight!r}"
            raise DataError(f"{place}: the row's weight {found}; give a number from 0 to 1e18")
        return weights

    def usable(self, batch: Batch, chunk: Chunk) -> Chunk:
        """The rows that count, which the census takes note of."""
        values = chunk.values
        magnitude = largest(values)
        if magnitude > 1e100:
            self.features.check_range(batch, values)
        counted = np.ones(len(values), dtype=bool) if chunk.weights is None else chunk.weights > 0
        gaps = np.zeros(1, dtype=np.int64)
        if chunk.has_gaps:
            missing = np.isnan(values)
            counted &= ~to_host(missing.all(axis=1))
            gaps = to_host(np.count_nonzero(missing[np.asarray(counted, like=values)], axis=0))
        kept = int(np.count_nonzero(counted))
        weight = kept if chunk.weights is None else float(chunk.weights[counted].sum())
        self.census += Census(kept, weight, len(values) - kept, gaps, magnitude)
        return chunk if kept == len(values) else select(chunk, np.flatnonzero(counted))
