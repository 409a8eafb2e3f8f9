"""Tables whose columns carry their own types: Parquet, .npy, and tables in memory."""

import json
import math
import os
import tokenize
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from somcli.errors import DataError
from somcli.formats.tables import arrays
from somcli.formats.tables.cells import Notation, to_values
from somcli.formats.tables.options import ReadOptions, check_width
from somcli.formats.tables.streams import Source, reading
from somcli.formats.tables.table import Batch, Part, numbered_names, unique_names

_BATCH_BYTES = 4 << 20
_MIN_BATCH_ROWS = 32
_MAX_BATCH_ROWS = 1 << 16
IN_MEMORY = "the table"


class _TypedPart(Part):
    def __init__(self, name: str, schema: pa.Schema, rows: int, options: ReadOptions) -> None:
        names = unique_names(schema.names, name)
        self._stored_names = dict(zip(names, schema.names, strict=True))
        self._rows, self._rows_read, self._first_row = rows, 0, 0
        set_aside = dict.fromkeys(_pandas_index(schema), "a saved pandas index")
        if schema.names[:1] == [""]:
            set_aside[names[0]] = "an unnamed first column"
        schema = pa.schema(list(zip(names, schema.types, strict=True)))
        super().__init__(name, schema, Notation(options.decimal, options.na), set_aside)

    @abstractmethod
    def _batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """Exactly these columns, at most `rows` rows at a time."""

    @property
    def fraction_read(self) -> float:
        return self._rows_read / max(self._rows, 1)

    def read(self, numbers: Sequence[str], others: Sequence[str]) -> Iterator[Batch]:
        wanted = list(dict.fromkeys([*numbers, *others]))
        start = 0
        with reading(self.name):
            stored = [self._stored_names[name] for name in wanted]
            for batch in self._batches(stored, _rows_per_batch(8 * len(wanted))):
                cells = arrays.record_batch(batch.columns, wanted, len(batch))
                locate = partial(self._locate, start)
                self._rows_read = start = start + len(cells)
                values = to_values(cells.select(numbers), self.notation, locate)
                yield Batch(values, cells.select(others), locate)

    def _locate(self, start: int, row: int) -> str:
        place = f"row {self._first_row + start + row + 1}"
        return place if self.name == IN_MEMORY else f"{self.name}, {place}"


def _rows_per_batch(row_bytes: float) -> int:
    return min(max(int(_BATCH_BYTES / max(row_bytes, 1)), _MIN_BATCH_ROWS), _MAX_BATCH_ROWS)


def _pandas_index(schema: pa.Schema) -> list[str]:
    try:
        stored = json.loads(schema.metadata[b"pandas"])["index_columns"]
        return [name for name in stored if isinstance(name, str)]
    except (KeyError, TypeError, ValueError):
        return []


class MemoryPart(_TypedPart):
    def __init__(self, data: Any) -> None:
        if isinstance(data, pa.RecordBatch):
            data = pa.Table.from_batches([data])
        self._table = data if isinstance(data, pa.Table) else _from_frame(data)
        super().__init__(IN_MEMORY, self._table.schema, len(self._table), ReadOptions())

    def _batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, self._rows, rows):
            chunks = self._table.select(columns).slice(start, rows).columns
            combined = [chunk.combine_chunks() for chunk in chunks]
            yield arrays.record_batch(combined, columns, min(rows, self._rows - start))


def _from_frame(frame: Any) -> pa.Table:
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise DataError(f"expected a pandas DataFrame or an Arrow table, not {type(frame).__name__}")
    columns = [_from_series(series) for _, series in frame.items()]
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])


def _from_series(series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed or sparse; as text, each cell gets judged
        cells = zip(series, series.isna(), strict=True)
        return arrays.strings([None if missing else str(cell) for cell, missing in cells])


class ParquetPart(_TypedPart):
    def __init__(self, source: Source, options: ReadOptions, partition: Mapping[str, str | None]) -> None:
        self._source, self.path = source, source.path
        with reading(source.name), source.open() as file:
            parquet = _open_parquet(file)
            schema, metadata = parquet.schema_arrow, parquet.metadata
            self._groups = {
                index: metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)
            }
            self._partition = {key: value for key, value in partition.items() if key not in schema.names}
        for key in self._partition:
            schema = schema.append(pa.field(key, pa.string()))
        super().__init__(source.name, schema, sum(self._groups.values()), options)

    def pieces(self, cells: int) -> list[Self]:
        pieces: list[Self] = []
        start = 0
        for index, rows in self._groups.items():
            if not pieces or pieces[-1]._rows * len(self.schema) >= cells:
                pieces.append(piece := copy(self))
                piece._groups, piece._rows, piece._first_row = {}, 0, start
            piece._groups[index] = rows
            piece._rows += rows
            start += rows
        return pieces

    def _batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        stored = [name for name in columns if name not in self._partition]
        constants = {key: arrays.strings([value])[0] for key, value in self._partition.items()}
        with self._source.open() as file:
            parquet = _open_parquet(file)
            # One row group at a time, as a reader keeps buffers for every group it has passed.
            for index in self._groups:
                group = parquet.metadata.row_group(index)
                limit = min(rows, _rows_per_batch(group.total_byte_size / max(group.num_rows, 1)))
                for batch in parquet.iter_batches(limit, [index], stored, use_threads=False):
                    batch.validate(full=True)
                    for key, value in constants.items():
                        batch = batch.append_column(key, pa.repeat(value, len(batch)))
                    yield batch.select(columns)


def _open_parquet(file: Any) -> Any:
    import pyarrow.parquet  # slow to import

    return pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)


class NpyPart(_TypedPart):
    """Reads slices with plain reads: a memory map would count towards the process's memory."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self.path = source, source.path
        with reading(source.name), source.open() as file:
            shape, self._by_column, self._dtype = _npy_header(file, source.name)
            self._offset = file.tell()
            if file.seek(0, os.SEEK_END) - self._offset < math.prod(shape) * self._dtype.itemsize:
                raise DataError(f"{source.name} is cut off: it is too short for an array of shape {shape}")
        self._width = math.prod(shape[1:])
        check_width(self._width, source.name)
        self._fields = list(self._dtype.names or numbered_names(self._width))
        with reading(source.name):
            kinds = [_from_numpy(column).type for column in self._columns(np.empty(0, self._dtype), 0)]
        super().__init__(source.name, pa.schema(zip(self._fields, kinds, strict=True)), shape[0], options)

    def _columns(self, items: np.ndarray, rows: int) -> Sequence[np.ndarray]:
        if self._dtype.names:
            return [items[field] for field in self._fields]
        return list(items.reshape((rows, self._width), order="F" if self._by_column else "C").T)

    def _batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        size = self._dtype.itemsize
        rows = min(rows, _rows_per_batch(size * self._width))
        with self._source.open() as file:

            def read(first: int, count: int) -> bytes:
                file.seek(self._offset + first * size)
                return file.read(count * size)

            for start in range(0, self._rows, rows):
                count = min(rows, self._rows - start)
                if self._by_column:
                    data = b"".join(read(index * self._rows + start, count) for index in range(self._width))
                else:
                    data = read(start * self._width, count * self._width)
                every = self._columns(np.frombuffer(data, self._dtype), count)
                by_name = dict(zip(self._fields, every, strict=True))
                yield arrays.record_batch([_from_numpy(by_name[name]) for name in columns], columns, count)


def _npy_header(file: Any, name: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    try:
        file.seek(0)
        read_header = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise DataError(f"{name} has a damaged .npy header; save it again with numpy.save") from None
    kinds = [dtype[field] for field in dtype.names] if dtype.names else [dtype]
    if any(kind.kind not in "biufSUM" or not kind.itemsize for kind in kinds):
        raise DataError(f"{name} holds Python objects or other values that are not read; save it as floats")
    if not 1 <= len(shape) <= (1 if dtype.names else 2) or shape[0] < 0 or math.prod(shape[1:]) < 1:
        raise DataError(f"{name} has shape {shape}; reshape it to rows by columns")
    return shape, by_column, dtype


def _from_numpy(column: np.ndarray) -> pa.Array:
    if column.dtype.kind not in "biuf":
        return pa.array(column.astype(column.dtype.newbyteorder("=")))
    return arrays.to_arrow(column if column.itemsize <= 8 else column.astype(np.float64))
