"""Noticing a spreadsheet's totals row, which would otherwise pass for data."""

import re
from collections import deque
from collections.abc import Callable

import numpy as np

from somcli.errors import DataError
from somcli.formats.tables.cells import TOTAL
from somcli.formats.tables.table import Batch

_MEAN = re.compile(r"(?i)\W*(average|avg|mean|mittelwert|moyenne|promedio)\W*$")
_FOOTER_ROWS = 3
_ROWS_FOR_CERTAINTY = 5


class TotalsCheck:
    """Sums the columns as they pass, then compares the last few rows with the sums above them."""

    def __init__(self, columns: int) -> None:
        self._sums = np.zeros(columns)
        self._counts = np.zeros(columns, dtype=np.int64)
        self._tail: deque[tuple[Batch, int, Callable[[int], list[str]]]] = deque(maxlen=_FOOTER_ROWS)

    @np.errstate(all="ignore")
    def add(self, batch: Batch, cells_of: Callable[[int], list[str]]) -> None:
        rows = len(batch.values)
        sums = np.einsum("ij->j", batch.values)
        self._counts += rows
        if np.isnan(sums).any():
            missing = np.isnan(batch.values)
            sums = np.einsum("ij->j", np.where(missing, 0, batch.values))
            self._counts -= missing.sum(axis=0)
        self._sums += sums
        self._tail.extend((batch, row, cells_of) for row in range(max(0, rows - _FOOTER_ROWS), rows))

    @np.errstate(all="ignore")
    def finish(self) -> None:
        sums, counts = self._sums, self._counts
        for batch, row, cells_of in reversed(self._tail):
            values = batch.values[row]
            present = ~np.isnan(values)
            sums, counts = sums - np.where(present, values, 0), counts - present
            telling = present & (values != 0) & (counts >= 2)
            is_sum = telling & np.isclose(values, sums, rtol=0.01, atol=0)
            is_mean = telling & np.isclose(values, sums / counts, rtol=0.01, atol=0)
            if not (is_sum.any() or is_mean.any()):
                continue
            # With no word to say so, every column must add up, to a value that no other row has.
            exact = is_sum & np.isclose(values, sums, rtol=1e-4, atol=0) & (counts >= _ROWS_FOR_CERTAINTY)
            unmatched = (batch.values == values).sum(axis=0) == 1
            cells = cells_of(row)
            if (
                (is_sum.any() and any(map(TOTAL.match, cells)))
                or (is_mean.any() and any(map(_MEAN.match, cells)))
                or ((exact & unmatched).sum() >= 2 and (exact == telling).all())
            ):
                raise DataError(f"{batch.locate(row)}: a totals row, which sums up the rows above; remove it")
