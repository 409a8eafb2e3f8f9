"""Whatever the Python API is given, as a table. A plain array is read where it lies."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from somcli.errors import DataError
from somcli.formats.tables import Batch, Table, table_of, to_arrow
from somcli.formats.tables.arrays import record_batch
from somcli.formats.tables.cells import Notation
from somcli.formats.tables.options import check_width
from somcli.formats.tables.table import Part, numbered_names

BATCH_CELLS = 1 << 23  # the more rows a search is given at once, the better it can sort them


class ArrayTable(Table):
    """Its columns have no names of their own, so none is taken for an id."""


def as_table(data: Any, names: Sequence[str] = (), width: int = 0, batch_cells: int = 0) -> Table:
    """Given `names`, an array must have a column for each, or be `width` wide like the training array."""
    if isinstance(data, pa.Table | pa.RecordBatch) or hasattr(data, "columns"):
        return table_of(data if hasattr(data, "iloc") or hasattr(data, "num_rows") else pa.table(data))
    values = _numbers(data)
    found = values.shape[1]
    check_width(found, "the array")
    if names and found not in (len(names), width):
        raise DataError(f"the array has {found} columns, and the model needs {len(names)}")
    return ArrayTable(
        [_ArrayPart(values, names if found == len(names) else numbered_names(found), batch_cells)]
    )


def _numbers(data: Any) -> np.ndarray:
    if hasattr(data, "__cuda_array_interface__"):
        data = data.get()
    try:
        values = np.asanyarray(data)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"its type is {values.dtype}")
        values = values.astype(np.float32 if values.dtype == np.float32 else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"expected a dense array of numbers, a DataFrame or an Arrow table ({error})"
        ) from None
    if values.ndim != 2 or not values.shape[1]:
        raise DataError(f"the array has shape {values.shape}; reshape it to rows by features")
    return np.asarray(np.ma.filled(values, np.nan) if hasattr(values, "mask") else values)


class _ArrayPart(Part):
    fraction_read = 0.0

    def __init__(self, values: np.ndarray, names: Sequence[str], batch_cells: int) -> None:
        super().__init__(
            "the array", pa.schema([(name, pa.float64()) for name in names]), Notation(None, ()), {}
        )
        self._values, self._batch_cells = values, batch_cells or BATCH_CELLS
        self._places = {name: place for place, name in enumerate(names)}

    def read(self, numbers: Sequence[str], others: Sequence[str]) -> Iterator[Batch]:
        places = [self._places[name] for name in numbers]
        whole = places == list(self._places.values())
        size = max(1, self._batch_cells // max(len(places), 1))
        for start in range(0, len(self._values), size):
            rows = self._values[start : start + size]
            self.fraction_read = (start + len(rows)) / len(self._values)
            extra = [rows[:, self._places[name]] for name in others]
            passed = record_batch([to_arrow(column, np.isnan(column)) for column in extra], others, len(rows))
            yield Batch(rows if whole else rows[:, places], passed, partial(_locate, start))


def _locate(start: int, row: int) -> str:
    return f"row {start + row + 1}"
