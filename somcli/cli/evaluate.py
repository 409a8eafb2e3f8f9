"""`somcli evaluate`."""

from typing import Annotated, Any

from somcli.cli import options
from somcli.cli.matching import open_matcher
from somcli.cli.terminal import fact_lines, print_json, show_log, table_lines

CLASSES_SHOWN = 40


def evaluate(
    model: options.ModelPath,
    data: options.Data,
    label: Annotated[
        str | None, options.text("The true classes. Default: training's label column.", "COLUMN")
    ] = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8",
    na: options.Missing = None,
    device: options.Device = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Measure how well a map fits any rows."""
    from somcli.analysis import evaluation

    show_log(quiet)
    on_cluster = scheduler is not None or workers is not None
    reading = delimiter, decimal, header, encoding
    with open_matcher(model, data, reading, na, "auto" if on_cluster else device, threads) as matcher:
        if on_cluster:
            from somcli.distributed.connection import connect
            from somcli.distributed.searching import evaluate_parts

            with connect(scheduler, workers, threads) as client:
                measures = evaluate_parts(client, matcher, device or "auto", label)
        else:
            measures = evaluation.evaluate(matcher, label)
            assert matcher.backend
            measures["device"] = matcher.backend.name
    _show(measures, json)


def _show(measures: dict[str, Any], json: bool) -> None:
    if json:
        print_json(measures)
        return
    confusion = measures.pop("confusion", {})
    print(*fact_lines(measures), sep="\n")
    classes = sorted({*confusion, *(predicted for row in confusion.values() for predicted in row)})
    if len(classes) > CLASSES_SHOWN:
        print(f"\nThe confusion table has {len(classes):,} classes; see --json.")
    elif classes:
        rows = [[actual, *(row.get(name, 0) for name in classes)] for actual, row in confusion.items()]
        print("", *table_lines([["actual \\ predicted", *classes], *rows], right_from=1), sep="\n")
