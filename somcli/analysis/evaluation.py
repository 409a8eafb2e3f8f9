"""How well a map fits a table. docs/analysis.md defines each measure."""

import operator
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from somcli.analysis.tally import Tally, count_votes
from somcli.backends.base import Chunk, Matches
from somcli.errors import ConfigError, DataError
from somcli.formats.tables import Table
from somcli.matching import Matcher
from somcli.model import Model
from somcli.scaling import Moments
from somcli.training.intake import Census, Intake
from somcli.training.labels import distinct_texts
from somcli.training.rows import select

Verdicts = Counter[tuple[str, str]]  # rows, by the label that they were given and the one that they have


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
            **_accuracy(_verdicts(model.labels, self.tally.votes)),
        }


def evaluate(matcher: Matcher, label: str | None = None) -> dict[str, Any]:
    model = matcher.model
    intake = Intake(matcher.features, *roles(model, matcher.table, label))
    chunks = intake.chunks(matcher.table, partial(matcher.features.check_range, space=model.codebook))
    verdicts: Verdicts = Counter()
    if intake.label and matcher.reader.labels_rows:
        chunks = _judged(matcher, intake, verdicts)
    parts = (
        Evaluation.of(chunk, model, matcher.nearest(chunk, min(2, len(model.weights)))) for chunk in chunks
    )
    if (first := next(parts, None)) is None:
        raise DataError(f"{matcher.table.name} has no rows with values to evaluate")
    return reduce(operator.add, parts, first).summary(model, intake.census) | _accuracy(verdicts)


def _judged(matcher: Matcher, intake: Intake, verdicts: Verdicts) -> Iterator[Chunk]:
    """The chunks, for a model that labels rows otherwise than by their units. Adds to `verdicts`."""
    batches = intake.batches(matcher.table, matcher.reader.others(matcher.table))
    for matched, results in matcher.reader.read(matcher, map(matcher.match, batches)):
        whole, read = intake.whole(matched.batch, matched.values), np.flatnonzero(matched.units >= 0)
        names, places = distinct_texts(results["bmu_label"])
        verdicts += _verdicts(names, count_votes(select(whole, read), places[read]))
        if len((chunk := intake.usable(matched.batch, whole)).values):
            yield chunk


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


def _verdicts(names: Any, votes: Counter[tuple[int, str]]) -> Verdicts:
    verdicts: Verdicts = Counter()
    for (index, actual), count in votes.items() if names is not None else ():
        verdicts[str(names[index]), actual] += count
    return verdicts


def _accuracy(verdicts: Verdicts) -> dict[str, Any]:
    if not verdicts:
        return {}
    confusion: dict[str, dict[str, float]] = {}
    for (predicted, actual), count in sorted(verdicts.items(), key=lambda verdict: verdict[0][1]):
        confusion.setdefault(actual, {})[predicted] = int(count) if count == int(count) else count
    right = sum(row.get(actual, 0) for actual, row in confusion.items())
    return {"accuracy": right / verdicts.total(), "confusion": confusion}
