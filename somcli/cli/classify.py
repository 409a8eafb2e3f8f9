"""`somcli classify`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from somcli.cli import options
from somcli.cli.matching import open_matcher
from somcli.cli.options import text
from somcli.cli.outputs import STANDARD_STREAM, check_outputs
from somcli.cli.terminal import progress, show_log
from somcli.errors import ConfigError, log


def classify(
    model: options.ModelPath,
    data: options.OptionalData = None,
    output: Annotated[
        Path, text("Where to write. Default: standard output.", "FILE", "--output", "-o")
    ] = Path("-"),
    format: options.Format = None,
    keep: Annotated[Literal["others", "all"], Option(help="The input's columns to carry along.")] = "others",
    impute: Annotated[
        bool, Option("--impute", help="Write the features too, with gaps filled from the unit.")
    ] = False,
    outliers: Annotated[
        float | None, text("Flag rows farther out than this share of ordinary ones.", "SHARE")
    ] = None,
    counts_by: Annotated[
        str | None, text("Write only the number of rows for each unit and group.", "COLUMN")
    ] = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8",
    na: options.Missing = None,
    device: options.Device = None,
    threads: options.Threads = None,
    quiet: options.Quiet = False,
) -> None:
    """Write each row's best matching unit."""
    from somcli.assignments import assignments, counts
    from somcli.formats.tables import open_writer

    show_log(quiet)
    if counts_by is not None and (keep == "all" or impute or outliers is not None):
        raise ConfigError("--counts-by writes no input rows, so drop --keep, --impute and --outliers")
    check_outputs([output], [model, *(data or [STANDARD_STREAM])])
    rows_on_screen = str(output) == STANDARD_STREAM and sys.stdout.isatty()
    with (
        open_matcher(model, data, (delimiter, decimal, header, encoding), na, device, threads) as matcher,
        open_writer(output, format) as writer,
        progress(quiet or rows_on_screen) as report,
    ):
        batches = (
            assignments(matcher, keep == "all", impute, outliers)
            if counts_by is None
            else counts(matcher, counts_by)
        )
        for batch in batches:
            writer.write(batch)
            report("classifying", matcher.table.fraction_read)
    assert matcher.backend
    gaps = f", {matcher.gaps:,} missing values" if matcher.gaps else ""
    log.info("classified %s rows on device %s%s", f"{matcher.rows:,}", matcher.backend.name, gaps)
