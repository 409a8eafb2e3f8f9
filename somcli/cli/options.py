"""Options that several commands share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from somcli.errors import ConfigError

if TYPE_CHECKING:
    from somcli.formats.tables import Table


def text(help: str, metavar: str, *flags: str) -> Any:
    return Option(*flags, help=help, metavar=metavar, show_default=False)


ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="A model file.", show_default=False, readable=False)
]
DATA_HELP = "CSV, Parquet or .npy files, or folders of Parquet parts; - is standard input."
Data = Annotated[list[str], Argument(metavar="DATA...", help=DATA_HELP, show_default=False)]
OptionalData = Annotated[list[str] | None, Argument(metavar="[DATA...]", help=DATA_HELP, show_default=False)]

Device = Annotated[
    Literal["auto", "cuda", "cpu", "numpy"] | None, text("auto (default), cuda, cpu or numpy.", "NAME")
]
Threads = Annotated[int | None, text("Threads to use. Default: all that this process may run on.", "N")]
Scheduler = Annotated[str | None, text("Run on the Dask cluster at this address.", "ADDRESS")]
Workers = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Start a local Dask cluster of N workers; with --scheduler, wait for N."),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON, on standard output.")]
Format = Annotated[
    str | None, text("csv, tsv, jsonl or parquet. Default: by the file's extension.", "NAME", "--format")
]

Delimiter = Annotated[str | None, text("The field separator, or tab or space. Default: detected.", "MARK")]
Decimal = Annotated[str | None, text("The decimal mark, . or a comma. Default: detected.", "MARK")]
Header = Annotated[
    bool | None,
    Option(help="Whether the first row names the columns. Default: detected.", show_default=False),
]
Encoding = Annotated[str, Option(help="The encoding of text files.", metavar="NAME")]
Missing = Annotated[
    list[str] | None, text("A further spelling of a missing value. Repeatable.", "TEXT", "--na")
]


def split_names(lists: Sequence[str] | None) -> list[str] | None:
    """Names from a repeatable, comma-separated option. A name with a comma goes in double quotes."""
    import csv

    if not lists:
        return None
    return [name for row in csv.reader(lists, skipinitialspace=True) for name in row]


def open_data(
    data: Sequence[str] | None,
    delimiter: str | None,
    decimal: str | None,
    header: bool | None,
    encoding: str,
    na: Sequence[str],
    threads: int | None,
    reread: bool = False,
) -> "Table":
    import pyarrow

    from somcli.formats.tables import ReadOptions, open_table
    from somcli.machine import usable_threads

    if not data and (sys.stdin is None or sys.stdin.isatty()):
        raise ConfigError("no data; name a file, or pipe a table in")
    pyarrow.set_cpu_count(threads or usable_threads())
    return open_table(
        data or ["-"], ReadOptions(delimiter, decimal, header, encoding, tuple(na)), reread=reread
    )
