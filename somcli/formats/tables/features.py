"""Deciding which columns are features."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np
import pyarrow as pa

from somcli.errors import ConfigError, DataError
from somcli.formats.tables import arrays
from somcli.formats.tables.cells import Notation, brief, parse_columns, resembles_number
from somcli.formats.tables.table import Table

RESULT_COLUMNS = (
    "bmu",
    "bmu_x",
    "bmu_y",
    "bmu_distance",
    "bmu_label",
    "bmu_confidence",
    "bmu_cluster",
    "bmu_outlier",
    "bmu_path",
    "bmu_novel",
    "bmu_category",
    "bmu_clipped",
    "bmu_probabilities",
)

_THINGS = "row|record|sample|serial|case|subject|patient|customer|user|account|order|item|product|invoice"
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|({_THINGS})( code)? ?(id|number|num|no|nr|code|index)"
    r"|index|idx|row|rownames?|level 0"
)
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_ZERO_PADDED = re.compile(r"0[0-9]{2,}")
_ROWS_OF_A_COUNTER = 8
_DISTINCT_KEPT = 50


@dataclass(frozen=True)
class Selection:
    features: list[str]
    left_out: dict[str, str]  # column to reason


def choose_features(
    table: Table,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    reserved: Mapping[str, str] = MappingProxyType({}),
) -> Selection:
    """The given `columns`, or else every column of measurements. `reserved` maps columns to their other use.

    A column of numbers with stray text is chosen, so that reading it reports the cell.
    """
    reasons = dict.fromkeys(table.find(exclude), "excluded")
    taken = dict(zip(table.find(list(reserved)), reserved.values(), strict=True))
    reasons |= taken
    if columns is not None:
        candidates = list(dict.fromkeys(table.find(columns)))
        if clash := next((name for name in candidates if name in taken), None):
            raise ConfigError(f"{brief(clash)} cannot be both a feature and {taken[clash]}; see --columns")
        reasons = dict.fromkeys({*table.names} - {*candidates}, "not in --columns") | reasons
    else:
        candidates = table.names
        reasons = _ruled_out_by_schema(table) | reasons
        reasons |= _ruled_out_by_values(table, [name for name in candidates if name not in reasons])

    features = [name for name in candidates if name not in reasons]
    left_out = {name: reasons[name] for name in table.names if name in reasons}
    if not features:
        shown = "; ".join(f"{brief(name)}: {reason}" for name, reason in list(left_out.items())[:5])
        raise DataError(f"{table.name} has no numeric column to use ({shown}); see --columns and --delimiter")
    return Selection(features, left_out)


def _ruled_out_by_schema(table: Table) -> dict[str, str]:
    reasons = {}
    for name, kind in zip(table.names, table.parts[0].schema.types, strict=True):
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        if name.strip().lower() in RESULT_COLUMNS:
            reasons[name] = "an earlier result"
        elif _INDEX_NAME.fullmatch(name):
            reasons[name] = "a saved pandas index"
        elif pa.types.is_temporal(kind):
            reasons[name] = "dates or times"
        elif pa.types.is_nested(kind):
            reasons[name] = "lists or structs"
        elif not (arrays.is_numeric(kind) or arrays.is_text(kind)):
            reasons[name] = "binary data"
    return reasons | table.parts[0].set_aside


@dataclass
class _Evidence:
    """What a column has held so far."""

    numbers: int = 0
    words: int = 0
    distinct_numbers: set[float] = field(default_factory=set)
    distinct_words: dict[str, None] = field(default_factory=dict)

    def add(self, column: pa.Array, values: np.ndarray, stray: np.ndarray) -> None:
        numbers = values[~np.isnan(values)]
        self.numbers += len(numbers)
        self.words += int(stray.sum())
        if len(self.distinct_numbers) < _DISTINCT_KEPT:
            self.distinct_numbers.update(np.unique(numbers)[:_DISTINCT_KEPT].tolist())
        if stray.any() and len(self.distinct_words) < _DISTINCT_KEPT:
            words = arrays.as_text(column).filter(arrays.to_arrow(stray)).unique()[:_DISTINCT_KEPT]
            self.distinct_words |= dict.fromkeys(word.strip() for word in words.to_pylist())

    @property
    def is_numeric(self) -> bool:
        """Mostly numbers, or numbers among a few placeholders, or numbers in a spelling that is not read."""
        if self.numbers >= max(self.words, 1) or len(self.distinct_numbers) > 2 * len(self.distinct_words):
            return True
        unread = [word for word in self.distinct_words if resembles_number(word)]
        return bool(unread) and len(unread) == len(self.distinct_words)

    @property
    def is_settled(self) -> bool:
        """One word over and over may be a placeholder for numbers that come later."""
        return self.is_numeric or (not self.numbers and len(self.distinct_words) > 1)

    @property
    def reason(self) -> str:
        return f"text, such as {brief(next(iter(self.distinct_words)))}" if self.words else "no values"


def _ruled_out_by_values(table: Table, names: list[str]) -> dict[str, str]:
    if not names:
        return {}
    part, head = next(table.read_parts([], names))
    if not len(head.values):
        raise DataError(f"{table.name} has no rows")
    reasons, unsettled = {}, {}
    cells = head.others.columns
    values, stray = parse_columns(cells, part.notation)
    clean = ~stray.any(axis=0) & ~np.isnan(values).all(axis=0)
    whole = ~(np.isfinite(values) & (values != np.floor(values))).any(axis=0)
    for index, name in enumerate(names):
        if not clean[index]:
            evidence = _Evidence()
            evidence.add(cells[index], values[:, index], stray[:, index])
            if not evidence.is_settled:
                unsettled[name] = _Evidence()
            elif not evidence.is_numeric:
                reasons[name] = evidence.reason
                continue
        if whole[index] and (reason := _identifies_rows(name, cells[index], values[:, index], table)):
            reasons[name] = reason
            unsettled.pop(name, None)

    if unsettled:
        for part, batch in table.read_parts([], list(unsettled)):
            _gather(list(unsettled.values()), batch.others.columns, part.notation)
    return reasons | {name: seen.reason for name, seen in unsettled.items() if not seen.is_numeric}


def _gather(evidence: list[_Evidence], columns: list[pa.Array], notation: Notation) -> None:
    values, stray = parse_columns(columns, notation)
    for index, column in enumerate(columns):
        evidence[index].add(column, values[:, index], stray[:, index])


def _identifies_rows(name: str, cells: pa.Array, values: np.ndarray, table: Table) -> str | None:
    """Why a column of whole numbers is not a measurement, if it is not."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()
    if _ID_NAME.fullmatch(words):
        return "named like an id"
    values = values[np.isfinite(values)]
    counts_up = (
        len(values) >= _ROWS_OF_A_COUNTER
        and values[-1] - values[0] == len(values) - 1
        and (np.diff(values) == 1).all()
    )
    if counts_up and len(table.names) > 1 and (name == table.names[0] or values[0] in (0, 1)):
        return "a row counter"
    if arrays.is_text(cells.type) and any(map(_ZERO_PADDED.fullmatch, filter(None, cells[:200].to_pylist()))):
        return "codes with leading zeros"
    return None
