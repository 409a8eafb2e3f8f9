"""Each `algorithm` by name. A module is imported only when its algorithm runs."""

from importlib import import_module

from somcli.config import AlgorithmName
from somcli.training.job import Algorithm

MODULES: dict[AlgorithmName, str] = {"online": "online", "batch": "batch"}


def algorithm(name: AlgorithmName) -> Algorithm:
    return import_module(f"somcli.training.{MODULES[name]}").ALGORITHM
