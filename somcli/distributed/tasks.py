"""Submitting work where its data lies, and adding up the results in a fixed order."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import distributed

from somcli.distributed.connection import POLL_SECONDS, worker_threads

FAN_IN = 16


def wait(client: Any, futures: Sequence[Any], needed: frozenset[str] = frozenset()) -> bool:
    """Wait for all, and raise the first failure. False as soon as a needed worker has gone."""
    while True:
        try:
            distributed.wait(futures, timeout=POLL_SECONDS)
            finished = True
        except TimeoutError:
            finished = False
        for future in futures:
            if future.status in ("error", "cancelled"):
                future.result()
        if finished:
            return True
        if not needed <= worker_threads(client).keys():
            return False


def beside(
    client: Any, held: Sequence[Any], function: Callable[..., Any], arguments: Sequence[Any], merge: bool
) -> Any:
    """`function(piece, argument)` for each held piece, on the worker that holds it: as a list, or summed.

    Tasks are pinned, since Dask would otherwise move rows to an idle worker. When a worker is lost, Dask
    reads its pieces again elsewhere, and the tasks are pinned anew.
    """
    while True:
        wait(client, held)
        holders = client.who_has(held)
        if not all(holders.get(piece.key) for piece in held):
            continue
        futures = [
            client.submit(function, piece, argument, workers=list(holders[piece.key]), pure=False)
            for piece, argument in zip(held, arguments, strict=True)
        ]
        futures = [summed(client, futures)] if merge else futures
        if wait(client, futures, frozenset().union(*holders.values())):
            results = client.gather(futures)
            return results[0] if merge else results


def summed(client: Any, futures: Sequence[Any]) -> Any:
    """One future for the sum. The tree's shape, and so the rounding, depends only on the count."""
    while len(futures) > 1:
        groups = (futures[start : start + FAN_IN] for start in range(0, len(futures), FAN_IN))
        futures = [client.submit(_add, *group, pure=False) for group in groups]
    return futures[0]


def shared(client: Any, value: Any) -> Any:
    """A value that leaves this machine once, however many tasks use it, and outlives a lost worker."""
    return client.submit(_add, value, pure=False)


def _add(*terms: Any) -> Any:
    """None stands for a piece with no rows."""
    present = [term for term in terms if term is not None]
    return reduce(operator.add, present) if present else None
