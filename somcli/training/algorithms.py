"""Each `algorithm` by name. A module is imported only when its algorithm runs."""

from importlib import import_module
from typing import Any

from somcli.config import AlgorithmName
from somcli.errors import DeviceError
from somcli.training.job import Algorithm

PLACES: dict[AlgorithmName, str] = {
    "online": "training.online.ALGORITHM",
    "batch": "training.batch.ALGORITHM",
    "sofm-cv": "variants.convex.SOFM_CV",
    "sofm-c": "variants.competition.SOFM_C",
    "esom": "variants.competition.ESOM",
    "tasom": "variants.adaptive.TASOM",
    "dsom": "variants.competition.DSOM",
    "growing": "variants.mesh.GROWING",
    "gcs": "variants.mesh.GCS",
    "gsom": "variants.cells.GSOM",
    "sconn": "variants.trees.SCONN",
    "tgsom": "variants.trees.TGSOM",
    "ts-som": "variants.pyramid.TS_SOM",
    "rsom": "variants.rough.RSOM",
    "som-pso": "variants.swarm.SOM_PSO",
    "som-art": "variants.art.SOM_ART",
    "som-mlp": "variants.trajectories.SOM_MLP",
}


def algorithm(name: AlgorithmName) -> Algorithm:
    return imported(name, PLACES[name])


def imported(name: AlgorithmName, place: str) -> Any:
    module, _, attribute = place.rpartition(".")
    try:
        return getattr(import_module(f"somcli.{module}"), attribute)
    except (ImportError, OSError) as error:
        raise DeviceError(f"{name} needs a library that does not load ({error}); reinstall somcli") from error
