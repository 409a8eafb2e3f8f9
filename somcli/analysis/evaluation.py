"""How well a map fits a table. docs/analysis.md defines each measure."""

import operator
from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from somcli.analysis.tally import Tally
from somcli.backends.base import Chunk, Matches
from somcli.errors import ConfigError, DataError
from somcli.formats.tables import Table
from somcli.matching import Matcher
from somcli.model import Model
from somcli.scaling import Moments
from somcli.training.intake import Census, Intake


@dataclass(frozen=True)
class Evaluation:
    tally: Tally
    moments: Moments
    residual: float  # squared Euclidean distances to the winners, once scaled

    @classmethod
    def of(cls, chunk: Chunk, model: Model, matches: Matches) -> "Evaluation":
        squares = matches.distances**2
        if model.config.metric != "euclidean":
            differences = (chunk.values - model.weights[matches.units[:, 0]]) / model.scale
            squares = np.nansum(differences**2, axis=1)
        residual = squares.sum() if chunk.weights is None else (squares * chunk.weights).sum()
        return cls(Tally.from_matches(chunk, model, matches), Moments.of(chunk), float(residual))

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(
            self.tally + other.tally, self.moments + other.moments, self.residual + other.residual
        )

    def summary(self, model: Model, census: Census) -> dict[str, Any]:
        spread = float((self.moments.squares / model.scale**2)[~self.moments.constant].sum())
        return {
            "rows": census.rows,
            "rows_skipped": census.skipped,
            "missing_values": int(census.gaps.sum()),
            **self.tally.errors(),
            "explained_variance": 1 - self.residual / spread if spread else None,
            "units": len(model.weights),
            "empty_units": int(np.count_nonzero(self.tally.hits == 0)),
            **_accuracy(model, self.tally.votes),
        }


def evaluate(matcher: Matcher, label: str | None = None) -> dict[str, Any]:
    model = matcher.model
    intake = Intake(matcher.features, *roles(model, matcher.table, label))
    chunks = intake.chunks(matcher.table, partial(matcher.features.check_range, space=model.codebook))
    parts = (
        Evaluation.of(chunk, model, matcher.nearest(chunk, min(2, len(model.weights)))) for chunk in chunks
    )
    if (first := next(parts, None)) is None:
        raise DataError(f"{matcher.table.name} has no rows with values to evaluate")
    return reduce(operator.add, parts, first).summary(model, intake.census)


def roles(model: Model, table: Table, label: str | None) -> tuple[str | None, str | None]:
    """The label and row-weight columns: those that training used, where this table has them."""
    if label is not None and model.labels is None:
        raise ConfigError("this model has no labels to check; train it with --label")

    def present(name: str | None) -> str | None:
        try:
            return name and table.find([name])[0]
        except DataError:
            return None

    return label or present(model.config.label), present(model.config.weight)


def _accuracy(model: Model, votes: Counter[tuple[int, str]]) -> dict[str, Any]:
    if not votes or model.labels is None:
        return {}
    confusion: dict[str, dict[str, float]] = {}
    for (unit, actual), count in sorted(votes.items(), key=lambda vote: vote[0][1]):
        row, predicted = confusion.setdefault(actual, {}), str(model.labels[unit])
        row[predicted] = row.get(predicted, 0) + (int(count) if count == int(count) else count)
    right = sum(row.get(actual, 0) for actual, row in confusion.items())
    return {"accuracy": right / votes.total(), "confusion": confusion}
