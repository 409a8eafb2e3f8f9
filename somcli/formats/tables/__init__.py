"""Tables in and out: one reader and one writer that every command shares."""

from somcli.formats.tables.arrays import to_arrow
from somcli.formats.tables.features import RESULT_COLUMNS, Selection, choose_features
from somcli.formats.tables.opening import open_table, table_of
from somcli.formats.tables.options import MAX_COLUMNS, ReadOptions
from somcli.formats.tables.table import Batch, Table
from somcli.formats.tables.writers import Writer, open_writer

__all__ = [
    "MAX_COLUMNS",
    "RESULT_COLUMNS",
    "Batch",
    "ReadOptions",
    "Selection",
    "Table",
    "Writer",
    "choose_features",
    "open_table",
    "open_writer",
    "table_of",
    "to_arrow",
]
