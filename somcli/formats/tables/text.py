"""Delimited text, parsed a block at a time on a few threads."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import pyarrow as pa
import pyarrow.csv

from somcli.errors import DataError
from somcli.formats.tables import arrays, streams
from somcli.formats.tables.cells import is_number, to_values
from somcli.formats.tables.delimiters import split_head
from somcli.formats.tables.headers import table_layout
from somcli.formats.tables.layout import Layout
from somcli.formats.tables.options import BLANKS, MAX_ROW_BYTES, ReadOptions
from somcli.formats.tables.rows import Block, cut_blocks, has_paired_quotes, long_row_error, split_rows
from somcli.formats.tables.som_layouts import som_layout
from somcli.formats.tables.table import Batch, Part
from somcli.formats.tables.totals import TotalsCheck

_HEAD_BYTES = 64 << 10
_HEAD_LINES = 6
_BLOCK_BYTES_PER_COLUMN = 256  # Arrow's cost per block grows with the columns, so wide tables get big blocks
_COMMENT_LINES = re.compile(rb"(?:[#%].*\n|\n)*+")
_WORD = re.compile(r'[^\s,;|"]+')

T = TypeVar("T")


class TextPart(Part):
    def __init__(self, source: streams.Source, options: ReadOptions) -> None:
        self._source, self.path = source, source.path
        self._encoding = options.encoding
        name, head = source.name, _read_head(source, options.encoding)
        self._layout = layout = som_layout(head, name, options) or _detect_layout(head, name, options)
        schema = pa.schema([(column, pa.string()) for column in layout.names])
        super().__init__(name, schema, layout.notation, layout.set_aside)

    @property
    def fraction_read(self) -> float | None:
        return self._source.fraction_read

    def read(self, numbers: Sequence[str], others: Sequence[str]) -> Iterator[Batch]:
        layout = self._layout
        chunks = streams.as_utf8(self._source.chunks(), self._encoding, self.name)
        size = max(streams.CHUNK_BYTES // 2, layout.width * _BLOCK_BYTES_PER_COLUMN)
        blocks = cut_blocks(
            chunks, self.name, first_line=layout.first_line, delimiter=layout.delimiter, size=size
        )
        totals, rows = TotalsCheck(len(numbers)), 0
        for batch, cells_of in _in_parallel(_BlockParser(layout, self.name, numbers, others).parse, blocks):
            totals.add(batch, cells_of)
            rows += len(batch.values)
            yield batch
        totals.finish()
        if rows < layout.declared_rows:
            raise DataError(
                f"{self.name} declares {layout.declared_rows} rows but has {rows}; is it cut off?"
            )


def _read_head(source: streams.Source, encoding: str) -> str:
    """The first whole lines: enough to judge by, or what a slow pipe has sent once it has sent data."""
    data = b""
    for chunk in streams.as_utf8(source.preview(), encoding, source.name):
        data += chunk
        start = _COMMENT_LINES.match(data).end()  # type: ignore[union-attr]
        end = data.rfind(b"\n") + 1
        *lines, rest = data[start:].split(b"\n", _HEAD_LINES)
        enough = data.find(b"\n", max(start + _HEAD_BYTES, len(data) - len(rest) - 1)) + 1
        if len(lines) == _HEAD_LINES and enough:
            data = data[:enough]
            break
        if len(data) - end > MAX_ROW_BYTES:
            raise long_row_error(source.name)
        if (chunk == streams.PAUSE and _ends_with_data(data[start:end])) or end > MAX_ROW_BYTES:
            data = data[:end]
            break
    if 4 * data.count(b"\0", 0, 1000) > len(data[:1000]):
        raise streams.encoding_error(source.name, encoding)
    return data.decode()


def _ends_with_data(lines: bytes) -> bool:
    """Whether the last line is mostly numbers, or has some and as many delimiters as the line above."""
    above, last = ["", *lines.decode().rstrip().split("\n")][-2:]
    words = _WORD.findall(last)
    numbers = sum(map(is_number, words))
    alike = any(0 < last.count(mark) == above.count(mark) for mark in ",;|\t ")
    return 2 * numbers > len(words) or (numbers > 0 and alike) or lines.count(b"\n") >= _HEAD_LINES


def _detect_layout(head: str, name: str, options: ReadOptions) -> Layout:
    sample = split_head(head, name, options)
    if not sample.rows and not (sample.comments and sample.width > 1):
        raise DataError(f"{name} is empty")
    return table_layout(sample, head, name, options)


def _in_parallel(parse: Callable[[Block], T], blocks: Iterable[Block | None]) -> Iterator[T]:
    """Results in order, from a few blocks ahead. None says to finish those before asking for more."""
    threads = min(pa.cpu_count(), 8)
    ahead = threads if threads > 1 else 0
    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            if block:
                pending.append(pool.submit(parse, block))
            while len(pending) > (ahead if block else 0):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _BlockParser:
    """Tries Arrow with numbers, then Arrow with text, then row by row: the quickest way that fits."""

    def __init__(self, layout: Layout, name: str, numbers: Sequence[str], others: Sequence[str]) -> None:
        self._layout, self._name, self._numbers, self._others = layout, name, numbers, others
        spare = [f"\n{index}" for index in range(len(layout.names), layout.width)]
        self._read_options = pyarrow.csv.ReadOptions(
            column_names=[*layout.names, *spare], use_threads=False, block_size=1 << 30
        )
        self._parse_options = pyarrow.csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True)
        self._wanted = list(dict.fromkeys([*numbers, *others])) or layout.names[:1]
        as_text = dict.fromkeys(self._wanted, pa.string()) | dict.fromkeys(spare, pa.null())
        as_numbers = as_text | dict.fromkeys({*numbers} - {*others}, pa.float64())
        self._conversions = [
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=layout.notation.missing,
                decimal_point=layout.notation.decimal or ".",
                check_utf8=False,
            )
            for types in ([as_text] if as_numbers == as_text else [as_numbers, as_text])
        ]

    def parse(self, block: Block) -> tuple[Batch, Callable[[int], list[str]]]:
        """The block's rows, and a way to look at all the cells of one."""
        if (cells := self._with_arrow(block)) is not None:

            def cells_of(row: int) -> list[str]:
                line = block.data.split(b"\n")[row].decode()
                return next(split_rows(line, self._layout.delimiter, padded=True)).cells

            return self._batch(cells, range(block.line, block.line + block.line_count)), cells_of
        lines, rows = self._row_by_row(block)
        position = {name: index for index, name in enumerate(self._layout.names)}
        flat = arrays.strings([row[position[name]] for name in self._wanted for row in rows])
        columns = [flat.slice(index * len(rows), len(rows)) for index in range(len(self._wanted))]
        return self._batch(pa.RecordBatch.from_arrays(columns, self._wanted), lines), rows.__getitem__

    def _batch(self, cells: pa.RecordBatch, lines: Sequence[int]) -> Batch:
        def locate(row: int) -> str:
            return f"{self._name}, line {lines[row]}"

        values = to_values(cells.select(self._numbers), self._layout.notation, locate)
        return Batch(values, cells.select(self._others), locate)

    def _with_arrow(self, block: Block) -> pa.RecordBatch | None:
        """One row for each line of the block, if it is that regular."""
        layout, data = self._layout, block.data
        if layout.delimiter == BLANKS or layout.padded:
            data = _without_padding(data, layout.delimiter.encode())
            if (data != block.data and b'"' in data) or b"#" in data:
                return None
        for conversion in self._conversions:
            with suppress(pa.ArrowInvalid):
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(data), self._read_options, self._parse_options, conversion
                )
                return table.combine_chunks().to_batches()[0] if len(table) == block.line_count else None
        return None

    def _row_by_row(self, block: Block) -> tuple[list[int], list[list[str]]]:
        layout, text = self._layout, block.data.decode()
        source_lines = text.split("\n")
        lines, rows = [], []
        for row in split_rows(text, layout.delimiter, padded=layout.padded, first_line=block.line):
            if row.last_line > row.line:
                spanned = source_lines[row.line - block.line : row.last_line - block.line + 1]
                if not has_paired_quotes(spanned, layout.delimiter):
                    raise DataError(f"{self._name}, line {row.line}: a quote is never closed; remove it")
            if (cells := layout.fit(row, self._name)) is not None:
                lines.append(row.line)
                rows.append(cells)
        return lines, rows


def _without_padding(data: bytes, delimiter: bytes) -> bytes:
    if delimiter == BLANKS.encode():
        data = data.replace(b"\t", b" ")
    for before in delimiter, b"\n":
        while before + b" " in data:
            data = data.replace(before + b" ", before)
    return (data.replace(b" \n", b"\n") if delimiter == BLANKS.encode() else data).lstrip(b" ")
