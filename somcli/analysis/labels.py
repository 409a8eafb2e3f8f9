"""Giving each unit a class."""

from collections import Counter
from dataclasses import replace

import numpy as np

from somcli.backends.base import Backend, Chunk
from somcli.errors import DataError
from somcli.model import Model


def with_labels(
    model: Model, votes: Counter[tuple[int, str]], backend: Backend, earlier: Model | None
) -> Model:
    """Each unit takes its majority label, the first in sorted order on a tie.

    A unit that wins no labelled row keeps the label that an earlier model's rows gave it, or else borrows
    the nearest labelled unit's, with a confidence of 0.
    """
    units = len(model.weights)
    labels, most, total = np.full(units, "", dtype=object), np.zeros(units), np.zeros(units)
    for (unit, label), count in sorted(votes.items()):
        total[unit] += count
        if count > most[unit]:
            labels[unit], most[unit] = label, count
    confidence = most / np.where(total > 0, total, 1)

    if earlier and earlier.labels is not None and earlier.confidence is not None:
        kept = sources = np.flatnonzero(total[: len(earlier.labels)] == 0)
        if model.config.is_variant:
            kept, sources = _heirs(model, total > 0, earlier.weights, earlier.confidence > 0, backend)
        labels[kept], confidence[kept] = earlier.labels[sources], earlier.confidence[sources]
    sure = confidence > 0
    if not sure.any():
        raise DataError(f"no row has a label in column {model.config.label!r}; choose another --label")
    lenders = replace(model.codebook, weights=model.weights[sure])
    labels[~sure] = labels[sure][backend.nearest(Chunk(model.weights[~sure]), lenders).units[:, 0]]
    return replace(model, labels=labels.astype(str), confidence=confidence)


def _heirs(
    model: Model, voted: np.ndarray, old: np.ndarray, was_sure: np.ndarray, backend: Backend
) -> tuple[np.ndarray, np.ndarray]:
    """The units without votes that lie nearest to where a labelled unit was, and those earlier units.

    A variant adds, removes and moves units, so their numbers say nothing about where they were.
    """
    orphans, sources = np.flatnonzero(~voted), np.flatnonzero(was_sure)
    if not len(sources):
        return sources, sources
    lenders = replace(model.codebook, weights=np.vstack([old[sources], model.weights[voted]]))
    nearest = backend.nearest(Chunk(model.weights[orphans]), lenders).units[:, 0]
    inherits = nearest < len(sources)
    return orphans[inherits], sources[nearest[inherits]]
