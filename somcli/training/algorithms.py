"""Each `algorithm` is in the module of its name, which is imported only when it runs."""

from importlib import import_module
from typing import Any, get_args

from somcli.config import AlgorithmName
from somcli.errors import DeviceError
from somcli.training.job import Algorithm

NAMES: tuple[AlgorithmName, ...] = get_args(AlgorithmName)


def algorithm(name: AlgorithmName) -> Algorithm:
    package = "training" if name in ("online", "batch") else "variants"
    return imported(name, f"{package}.{name.replace('-', '_')}.ALGORITHM")


def imported(name: AlgorithmName, place: str) -> Any:
    module, _, attribute = place.rpartition(".")
    try:
        return getattr(import_module(f"somcli.{module}"), attribute)
    except (ImportError, OSError) as error:
        raise DeviceError(f"{name} needs a library that does not load ({error}); reinstall somcli") from error
