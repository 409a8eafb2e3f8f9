"""Numbering the classes of a label column as they turn up."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from somcli.errors import DataError
from somcli.formats.tables.arrays import as_text, to_matrix
from somcli.limits import MAX_CLASSES, MAX_LABEL_LENGTH


def distinct_texts(column: pa.Array) -> tuple[list[str | None], np.ndarray]:
    """A column's distinct cells as text, and each cell's place among them."""
    cells = as_text(column).dictionary_encode(null_encoding="encode")
    places = to_matrix([cells.indices])[:, 0] if len(cells) else np.empty(0)
    return cells.dictionary.to_pylist(), places.astype(np.intp)


class LabelCoder:
    """An empty cell has no label, and nor has one named in `na`. Any other text is a class, even `NA`."""

    def __init__(self, na: Sequence[str]) -> None:
        self.classes: list[str] = []
        self._codes = dict.fromkeys(["", *na], -1)

    def encode(self, column: pa.Array) -> np.ndarray:
        texts, places = distinct_texts(column)
        codes = [self._code(normalize("NFC", text or "").strip()) for text in texts]
        return np.array(codes, dtype=np.int32)[places]

    def _code(self, name: str) -> int:
        if name not in self._codes:
            if len(self.classes) == MAX_CLASSES or len(name) > MAX_LABEL_LENGTH:
                raise DataError(
                    f"the label column is past the limit of {MAX_CLASSES:,} classes of up to "
                    f"{MAX_LABEL_LENGTH:,} characters; give --label a column of class names"
                )
            self._codes[name] = len(self.classes)
            self.classes.append(name)
        return self._codes[name]
