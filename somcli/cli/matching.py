"""Opening a model and a table together, for the commands that search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from somcli.cli.options import open_data

if TYPE_CHECKING:
    from somcli.matching import Matcher


@contextmanager
def open_matcher(
    path: Path,
    data: Sequence[str] | None,
    reading: tuple[str | None, str | None, bool | None, str],
    na: Sequence[str] | None,
    device: str | None,
    threads: int | None,
    exact: bool = False,
) -> Iterator["Matcher"]:
    """`reading` is the delimiter, decimal mark, header and encoding. The model's `na` codes still hold."""
    from somcli.formats.model_file import load_model
    from somcli.matching import Matcher
    from somcli.settings import Settings

    machine = Settings({"device": device, "threads": threads}).validate()
    model = load_model(path)
    model = replace(model, config=model.config.replace(na=(*model.config.na, *(na or ()))))
    if exact and model.config.search:
        model = replace(model, config=model.config.replace(search="exact"))
    with open_data(data, *reading, model.config.na, threads) as table:
        yield Matcher(model, table, machine.device, threads)
