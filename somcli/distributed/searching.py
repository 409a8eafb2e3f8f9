"""`classify` and `evaluate` on a cluster: one pass, with nothing kept."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from somcli.analysis import evaluation
from somcli.distributed.connection import check_files
from somcli.distributed.host import WorkerBackend, pieces_of, visible_parts, worker_backend
from somcli.distributed.tasks import shared, summed, wait
from somcli.errors import ConfigError
from somcli.formats.atomic import open_folder
from somcli.formats.tables import Table, open_writer
from somcli.formats.tables.parquet import ParquetPart
from somcli.formats.tables.table import Part
from somcli.matching import Matcher
from somcli.model import Model

Batches = Callable[[Matcher], Iterator[pa.RecordBatch]]


def classify_parts(
    client: Any, matcher: Matcher, device: str, batches: Batches, folder: Path, format: str | None
) -> tuple[int, int, str]:
    """Write one file for each input file, named in their order. Gives the rows, the gaps and the devices."""
    parts, backend = visible_parts(client, matcher.table), _backend(client, matcher.model, device)
    kind = format or folder.suffix[1:] or ("parquet" if isinstance(parts[0], ParquetPart) else "csv")
    digits, model = max(5, len(str(len(parts)))), shared(client, matcher.model)
    with open_folder(folder) as draft:
        check_files(client, [draft])
        paths = (draft / f"part-{number:0{digits}}.{kind}" for number in range(len(parts)))
        counts = [
            client.submit(_classify, part, model, backend, batches, path, pure=False)
            for part, path in zip(parts, paths, strict=True)
        ]
        try:
            wait(client, counts)
        except BaseException:
            client.cancel(counts)
            raise
        rows, gaps = map(sum, zip(*client.gather(counts), strict=True))
    return rows, gaps, backend.name


def evaluate_parts(client: Any, matcher: Matcher, device: str, label: str | None) -> dict[str, Any]:
    backend, model = _backend(client, matcher.model, device), shared(client, matcher.model)
    pieces = pieces_of(client, matcher.table)
    total = summed(
        client, [client.submit(_measure, piece, model, backend, label, pure=False) for piece in pieces]
    )
    wait(client, [total])
    return total.result().summary(matcher) | {"device": backend.name}


def _backend(client: Any, model: Model, device: str) -> WorkerBackend:
    if model.config.sequence:
        raise ConfigError(
            "a sequence may span files, so this model needs one machine; drop --scheduler and --workers"
        )
    return worker_backend(client, device)


def _matcher(model: Model, part: Part, backend: WorkerBackend) -> Matcher:
    matcher = Matcher(model, Table([part]))
    matcher.backend = backend.here()
    return matcher


def _classify(
    part: Part, model: Model, backend: WorkerBackend, batches: Batches, path: Path
) -> tuple[int, int]:
    matcher = _matcher(model, part, backend)
    with open_writer(path) as writer:
        for batch in batches(matcher):
            writer.write(batch)
    return matcher.rows, matcher.gaps


def _measure(piece: Part, model: Model, backend: WorkerBackend, label: str | None) -> evaluation.Evaluation:
    return evaluation.measure(_matcher(model, piece, backend), label)
