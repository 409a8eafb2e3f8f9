"""`somcli train`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from somcli.cli import options
from somcli.cli.options import split_names, text
from somcli.cli.outputs import check_outputs
from somcli.cli.summaries import training_lines, training_summary
from somcli.cli.terminal import print_json, progress, show_log
from somcli.errors import ConfigError
from somcli.formats.atomic import STANDARD_STREAM

if TYPE_CHECKING:
    from somcli.config import Config
    from somcli.plots.animation import Animation
    from somcli.settings import Settings
    from somcli.training.host import Host

DEFAULT_OUTPUT = Path("model.npz")


def train(
    data: options.Data,
    output: Annotated[
        Path | None, text("The model to write. Default: model.npz, if it is new.", "FILE", "--output", "-o")
    ] = None,
    config: Annotated[Path | None, text("A YAML configuration.", "FILE", "--config", "-c")] = None,
    set_: Annotated[
        list[str] | None, text("Set any key, such as delta.end=0.8. Repeatable.", "KEY=VALUE", "--set")
    ] = None,
    assignments: Annotated[Path | None, text("Also write each training row's unit.", "FILE")] = None,
    format: options.Format = None,
    animate: Annotated[Path | None, text("Also write a GIF of the map as it learns.", "FILE")] = None,
    size: Annotated[
        str | None, text("Columns x rows, such as 20x30. Default: by the row count.", "KxK")
    ] = None,
    topology: Annotated[
        str | None, text("rectangular (default), hexagonal, chebyshev or ring.", "NAME")
    ] = None,
    wrap: Annotated[bool | None, Option(help="Join opposite edges.", show_default=False)] = None,
    algorithm: Annotated[
        str | None, text("online (default), batch, or a variant: see `somcli algorithms`.", "NAME")
    ] = None,
    t_max: Annotated[str | None, text("Online steps. Default: 500 for each unit.", "N")] = None,
    epochs: Annotated[str | None, text("Batch passes. Default: by the map's size.", "N")] = None,
    neighborhood: Annotated[
        str | None, text("cut_gaussian (default), gaussian, bubble, triangle or mexican_hat.", "NAME")
    ] = None,
    metric: Annotated[
        str | None, text("euclidean (default), manhattan, cosine or chebyshev.", "NAME")
    ] = None,
    init: Annotated[
        str | None, text("pca (default), sample, random, or a model to continue from.", "NAME")
    ] = None,
    scale: Annotated[str | None, text("standard (default), minmax, robust or none.", "NAME")] = None,
    seed: Annotated[str | None, text("The random seed. Default: 0.", "N")] = None,
    columns: Annotated[list[str] | None, text("The features. Default: the numeric columns.", "A,B")] = None,
    exclude: Annotated[list[str] | None, text("Columns that are not features.", "A,B")] = None,
    label: Annotated[str | None, text("A column of classes, to label the units by.", "COLUMN")] = None,
    weight: Annotated[str | None, text("A column that says how much each row counts.", "COLUMN")] = None,
    sequence: Annotated[
        str | None, text("For som-mlp: the column that groups rows into sequences.", "COLUMN")
    ] = None,
    log: Annotated[list[str] | None, text("Features to take the logarithm of.", "A,B")] = None,
    asinh: Annotated[list[str] | None, text("Features to turn into asinh(x / cofactor).", "A,B")] = None,
    cofactor: Annotated[float | None, text("The cofactor for --asinh. Default: 1.", "X")] = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8",
    na: options.Missing = None,
    device: options.Device = None,
    threads: options.Threads = None,
    memory: Annotated[
        str | None, text("Memory for data, such as 2GB. Default: half of the machine's.", "AMOUNT")
    ] = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    checkpoint: Annotated[
        Path | None, text("Save progress here, now and then and when stopped.", "FILE")
    ] = None,
    checkpoint_every: Annotated[float, Option(help="Seconds between checkpoints.", metavar="SECONDS")] = 60,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint, if it exists.")] = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a map and save it."""
    given = dict(locals())
    show_log(quiet)
    if output is None and DEFAULT_OUTPUT.exists():
        raise ConfigError(
            f"{DEFAULT_OUTPUT} already exists; use -o to name another file, or to replace this one"
        )
    if cofactor is not None and not asinh:
        raise ConfigError("--cofactor needs --asinh A,B; to change one column's, use --set asinh.A=5")
    if resume and checkpoint is None:
        raise ConfigError("--resume needs --checkpoint FILE")
    if assignments and (scheduler or workers):
        raise ConfigError("--assignments is for one machine; on a cluster, run `somcli classify` afterwards")
    output = output or DEFAULT_OUTPUT

    from somcli.assignments import assignments as assign
    from somcli.fitting import Watch, fit
    from somcli.formats.model_file import save_model
    from somcli.formats.tables import open_writer
    from somcli.matching import Matcher
    from somcli.preparing import make_brief
    from somcli.training.checkpoint import Checkpoint

    brief = make_brief(_settings(given))
    keys = brief.config
    if (keys.algorithm == "online" and epochs) or (keys.algorithm == "batch" and t_max):
        raise ConfigError(
            f"online training takes --t-max and batch takes --epochs, and this run is {keys.algorithm}"
        )
    outputs = [output, assignments, checkpoint, animate, STANDARD_STREAM if json else None]
    check_outputs(outputs, [*data, config, keys.init if keys.continues else None])
    saver = Checkpoint(checkpoint, resume, checkpoint_every) if checkpoint else None
    animation = _animation(animate) if animate else None

    with ExitStack() as stack:
        writer = stack.enter_context(open_writer(assignments, format)) if assignments else None
        host = _host(stack, keys, scheduler, workers)
        report = stack.enter_context(progress(quiet))
        report("reading", None)
        table = options.open_data(
            data, delimiter, decimal, header, encoding, keys.na, keys.threads, reread=True
        )
        stack.enter_context(table)
        observers = [lambda job, state: report("training", state.done / max(state.total, 1))]
        watch = (
            Watch([*observers, animation.observe], animation.frames, saver)
            if animation
            else Watch(observers, 1, saver)
        )
        model = fit(table, brief, watch, host)
        if writer:
            for batch in assign(Matcher(model, table, model.record["device"], keys.threads)):
                writer.write(batch)
                report("assigning", table.fraction_read)
        save_model(model, output)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if animation:
        animation.save(model)

    if json:
        print_json({"model": str(output), **training_summary(model)})
    elif not quiet:
        print(*training_lines(model, {"model": output}), sep="\n", file=sys.stderr)


def _animation(path: Path) -> "Animation":
    from somcli.plots.animation import Animation

    return Animation(path)


def _host(stack: ExitStack, config: "Config", scheduler: str | None, workers: int | None) -> "Host":
    from somcli.training.host import ThisMachine

    if scheduler is None and workers is None:
        return ThisMachine()
    from somcli.distributed.connection import connect
    from somcli.distributed.host import Cluster, check_config

    check_config(config)  # before a cluster is started
    return Cluster(stack.enter_context(connect(scheduler, workers, config.threads)))


def _settings(given: dict[str, Any]) -> "Settings":
    """The YAML file, then flags, then --set. A flag has its key's name."""
    from somcli.config import Config
    from somcli.formats.config_file import parse_assignment, read_settings
    from somcli.settings import Settings

    flags = {key: given[key] for key in Config.__struct_fields__ if given.get(key) is not None}
    flags |= {key: split_names(flags[key]) for key in ("columns", "exclude", "log") if key in flags}
    if "asinh" in flags:
        flags["asinh"] = dict.fromkeys(
            split_names(flags["asinh"]) or (), 1 if given["cofactor"] is None else given["cofactor"]
        )
    settings = read_settings(given["config"]) if given["config"] else Settings()
    for layer in [Settings(flags), *map(parse_assignment, given["set_"] or ())]:
        settings = settings.then(layer)
    return settings
