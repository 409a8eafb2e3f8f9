"""One search pass over rows, boiled down to totals that add up across chunks."""

import operator
from collections import Counter
from dataclasses import dataclass
from functools import reduce

import numpy as np

from somcli.backends.base import Accelerator, Backend, Chunk, Matches, Span
from somcli.matching import reader
from somcli.model import Model

BLOCK_ROWS = 1 << 15  # whose temporary arrays stay in the cache


@dataclass(frozen=True)
class Tally:
    """Each row counts by its weight."""

    hits: np.ndarray
    distance: float
    breaks: float  # rows whose two best units do not touch
    votes: Counter[tuple[int, str]]  # by unit and label

    @classmethod
    def of(cls, chunk: Chunk, model: Model, backend: Backend) -> "Tally":
        matches = reader(model).nearest(chunk, backend, min(2, len(model.weights)))
        return cls.from_matches(chunk, model, matches)

    @classmethod
    def of_span(cls, span: Span, model: Model, backend: Accelerator) -> "Tally":
        units, distances = backend.nearest(span, model.codebook, min(2, len(model.weights)))
        tallies, rows = [], slice(0, 0)
        for chunk in span.read():
            rows = slice(rows.stop, rows.stop + len(chunk.values))
            tallies.append(cls.from_matches(chunk, model, Matches(units[rows], distances[rows])))
        return reduce(operator.add, tallies)

    @classmethod
    def from_matches(cls, chunk: Chunk, model: Model, matches: Matches) -> "Tally":
        first, second = matches.units[:, 0], matches.units[:, -1]
        apart = np.zeros(len(first), dtype=bool)
        for start in range(0, len(first) if len(model.weights) > 1 else 0, BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            apart[block] = ~model.layout.touching(first[block], second[block])
        distance, breaks = (
            float((measure if chunk.weights is None else measure * chunk.weights).sum())
            for measure in (matches.distances, apart)
        )
        hits = np.bincount(first, chunk.weights, len(model.weights)).astype(float)
        return cls(hits, distance, breaks, count_votes(chunk, first))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.hits + other.hits,
            self.distance + other.distance,
            self.breaks + other.breaks,
            self.votes + other.votes,
        )

    def errors(self) -> dict[str, float]:
        weight = float(self.hits.sum())
        return {"quantization_error": self.distance / weight, "topographic_error": self.breaks / weight}


def count_pairs(first: np.ndarray, second: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Rows of (first, second, total weight), one for each pair of non-negative numbers that occurs."""
    base = int(second.max(initial=0)) + 1
    keys = first * base + second
    if weights is None:
        distinct, totals = np.unique(keys, return_counts=True)
    else:
        distinct, places = np.unique(keys, return_inverse=True)
        totals = np.bincount(places, weights)
    return np.column_stack([*np.divmod(distinct, base), totals]).astype(float)


def count_votes(chunk: Chunk, units: np.ndarray) -> Counter[tuple[int, str]]:
    if chunk.labels is None:
        return Counter()
    pairs = count_pairs(units, chunk.labels + 1, chunk.weights).tolist()
    return Counter({(int(unit), chunk.classes[int(code) - 1]): total for unit, code, total in pairs if code})
