"""Writing batches as CSV, JSON Lines or Parquet."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import pyarrow as pa
import pyarrow.csv

from somcli.errors import ConfigError
from somcli.formats.atomic import is_stream, open_output
from somcli.formats.tables import arrays

_FORMATS = {"csv": "csv", "tsv": "tsv", "jsonl": "jsonl", "ndjson": "jsonl", "parquet": "parquet"}
_CODECS = {".gz": ("gzip", 6), ".zst": ("zstd", 3)}
_ROW_GROUP_BYTES = 8 << 20


class Writer(Protocol):
    def write(self, batch: pa.RecordBatch) -> None: ...


@contextmanager
def open_writer(path: str | Path, format: str | None = None) -> Iterator[Writer]:
    """A writer whose file appears when the block succeeds. Every batch must have the same columns."""
    kind, codec = _choose_format(Path(path), format)
    with ExitStack() as stack:
        file = stack.enter_context(open_output(path))
        writer = (
            stack.enter_context(_parquet_writer(file))
            if kind == "parquet"
            else _TextWriter(file, kind, codec)
        )
        if is_stream(path):  # a pipe can block, and only this thread hears Ctrl-C
            yield writer
            return
        behind = _OneBehind(writer, stack.enter_context(ThreadPoolExecutor(1)))
        yield behind
        behind.wait()


class _OneBehind:
    """Writes each batch on another thread, while the next is being made."""

    def __init__(self, writer: Writer, thread: ThreadPoolExecutor) -> None:
        self._writer, self._thread = writer, thread
        self._writing: Future[None] | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        self.wait()
        self._writing = self._thread.submit(self._writer.write, batch)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()


def _choose_format(path: Path, format: str | None) -> tuple[str, pa.Codec | None]:
    compression = _CODECS.get(path.suffix.lower())
    extension = (Path(path.stem) if compression else path).suffix.lower().lstrip(".")
    if not extension and is_stream(path):
        extension = "csv"
    kind = _FORMATS.get((format or extension).lower())
    if kind is None:
        fault = f"unknown format {format!r}" if format else f"cannot tell the format of {path} from its name"
        raise ConfigError(f"{fault}; give --format csv, tsv, jsonl or parquet")
    if kind == "parquet" and compression:
        raise ConfigError(f"Parquet is compressed already; drop {path.suffix} from {path}")
    return kind, pa.Codec(*compression) if compression else None


class _TextWriter:
    def __init__(self, file: BinaryIO, kind: str, codec: pa.Codec | None) -> None:
        self._file, self._codec = file, codec
        self._delimiter = {"csv": ",", "tsv": "\t"}.get(kind)
        self._started = False

    def write(self, batch: pa.RecordBatch) -> None:
        if self._delimiter is None:
            self._emit(_json_lines(batch))
            return
        if not self._started:
            names = arrays.strings(batch.schema.names)
            self._emit(_delimited([names[index : index + 1] for index in range(len(names))], self._delimiter))
            self._started = True
        if len(batch):
            self._emit(_delimited(batch.columns, self._delimiter))

    def _emit(self, data: bytes | pa.Buffer) -> None:
        # gzip and zstd both read a run of compressed pieces as one stream.
        unwritten = memoryview(self._codec.compress(data, asbytes=True) if self._codec else data)
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[self._file.write(unwritten) :]
        self._file.flush()


def _delimited(columns: list[pa.Array], delimiter: str) -> bytes | pa.Buffer:
    texts = [arrays.as_text(column) if _needs_spelling(column.type) else column for column in columns]
    if len(texts) > 1:
        # Arrow quotes all text or none, and refuses the latter if a cell needs quotes.
        with suppress(pa.ArrowInvalid):
            sink = pa.BufferOutputStream()
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=delimiter, quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(texts, [""] * len(texts)), sink, options)
            return sink.getvalue()
    return _with_quotes(texts, delimiter)


def _needs_spelling(kind: pa.DataType) -> bool:
    return not (pa.types.is_integer(kind) or kind in (pa.float64(), pa.string()))


def _with_quotes(columns: list[pa.Array], delimiter: str) -> bytes:
    import pyarrow.compute as pc  # slow to import

    nothing, quote, separator, line_end = arrays.strings(["", '"', delimiter, "\n"])
    special = f'["\r\n{delimiter}]' + ("|^$" if len(columns) == 1 else "")  # a blank line is not a row

    def quoted(column: pa.Array) -> pa.Array:
        cells = pc.coalesce(arrays.as_text(column), nothing)
        wrapped = pc.binary_join_element_wise(quote, pc.replace_substring(cells, '"', '""'), quote, nothing)
        return pc.if_else(pc.match_substring_regex(cells, special), wrapped, cells)

    rows = pc.binary_join_element_wise(*map(quoted, columns), separator)
    return "".join(pc.binary_join_element_wise(rows, line_end, nothing).to_pylist()).encode()


def _json_lines(batch: pa.RecordBatch) -> bytes:
    def plain(column: pa.Array) -> pa.Array:
        column = arrays.decoded(column)
        native = arrays.is_numeric(column.type) or pa.types.is_nested(column.type)
        return column if native else arrays.as_text(column)

    columns = [plain(column) for column in batch.columns]
    return arrays.JSON.encode_lines(arrays.record_batch(columns, batch.schema.names, len(batch)).to_pylist())


class _ParquetWriter:
    """Gathers small batches into row groups of a useful size."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self.output: Any = None

    def write(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes >= _ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        from pyarrow import parquet  # slow to import

        if self.output is None:
            schema = self._held[0].schema if self._held else pa.schema([])
            self.output = parquet.ParquetWriter(self._file, schema)
        if self._held:
            self.output.write_table(pa.Table.from_batches(self._held))
        self._held, self._held_bytes = [], 0


@contextmanager
def _parquet_writer(file: BinaryIO) -> Iterator[Writer]:
    writer = _ParquetWriter(file)
    try:
        yield writer
        writer.flush()
    except BaseException:
        if writer.output is not None:
            with suppress(OSError):  # left open, it would write to the closed file when collected
                writer.output.close()
        raise
    writer.output.close()
