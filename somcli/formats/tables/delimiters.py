"""Finding the delimiter from the first lines of a text table."""

import re
from collections import Counter
from dataclasses import dataclass

from somcli.formats.tables.cells import is_number, resembles_number
from somcli.formats.tables.options import BLANKS, ReadOptions, check_width
from somcli.formats.tables.rows import Row, split_rows

_CANDIDATES = ("\t", ";", "|", ",", BLANKS)
_RUN_TOGETHER = re.compile(r"[-+.\deE]+([;|\s]+[-+.\deE]+)+")
_ROWS_TO_SCORE = 50
_CELLS_TO_SCORE = 200


@dataclass(frozen=True)
class Sample:
    """The first lines, split at one delimiter into trimmed cells."""

    delimiter: str
    rows: list[Row]  # neither empty nor comments
    comments: list[Row]
    width: int  # of a usual row


def split_head(head: str, name: str, options: ReadOptions) -> Sample:
    candidates = [options.delimiter] if options.delimiter else [c for c in _CANDIDATES if _occurs(c, head)]
    if options.decimal == "," and not options.delimiter and '"' not in head:
        candidates = [candidate for candidate in candidates if candidate != ","]
    for line in head.split("\n", _ROWS_TO_SCORE)[:_ROWS_TO_SCORE]:
        check_width(max(map(line.count, {*candidates} - {BLANKS}), default=0) + 1, name)
    samples = [_split(head, candidate) for candidate in candidates]
    if options.delimiter:
        return samples[0]
    # Words in a line of text are not columns.
    plausible = [s for s in samples if s.width > 1 and (s.delimiter != BLANKS or _merit(s)[0] or _is_lone(s))]
    if plausible:
        return max(plausible, key=_merit)
    return _split(head, ";" if options.decimal == "," else ",")


def _occurs(delimiter: str, head: str) -> bool:
    return delimiter in head or (delimiter == BLANKS and "\t" in head)


def _is_lone(sample: Sample) -> bool:
    return len(sample.rows) == 1


def _split(head: str, delimiter: str) -> Sample:
    rows: list[Row] = []
    comments: list[Row] = []
    for row in split_rows(head, delimiter, padded=True):
        cells = [cell.strip() for cell in row.cells]
        if any(cells):
            (comments if _is_comment(cells, delimiter) else rows).append(row._replace(cells=cells))
    widths = Counter(len(row.cells) for row in rows or comments)
    numeric = {len(row.cells) for row in rows if _has_number(row)}
    width = max(numeric or widths, key=lambda width: (widths[width], width), default=1)
    return Sample(delimiter, rows, comments, width)


def _is_comment(cells: list[str], delimiter: str) -> bool:
    """Rows such as `#ff0000,1,2` are data, and `#,1990,1991` is a header."""
    if not cells[0].startswith(("#", "%")):
        return False
    spaced = cells[0][1:2] == " " or (len(cells[0]) == 1 and delimiter == BLANKS) or cells[0] == "%"
    return spaced or not any(map(is_number, cells))


def _has_number(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _merit(sample: Sample) -> tuple[bool, bool, bool, float, float]:
    """How well a delimiter explains the lines, by tests in order of their weight."""
    usual = [row for row in sample.rows if len(row.cells) == sample.width]
    cells = [cell for row in usual[-_ROWS_TO_SCORE:] for cell in row.cells[:_CELLS_TO_SCORE]]
    texts = [cell for cell in cells if not is_number(cell)]
    if sample.delimiter == BLANKS:
        run_together = sum(any(mark in cell for mark in ",;|") for cell in texts)
    else:
        run_together = sum(bool(_RUN_TOGETHER.fullmatch(cell)) for cell in texts)
    return (
        len(texts) < len(cells),
        bool(usual) and not any(map(resembles_number, usual[0].cells)),  # it splits a header alike
        2 * run_together < min(len(usual), _ROWS_TO_SCORE),
        len(usual) / max(len(sample.rows), 1),
        0.0 if sample.delimiter == BLANKS else 1 - len(texts) / max(len(cells), 1),
    )
