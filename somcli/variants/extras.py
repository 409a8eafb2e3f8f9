"""What a variant's model file must hold. Compiled loops index by these arrays without checking."""

from collections.abc import Callable

import numpy as np

from somcli.formats.model_file import check_array, require
from somcli.limits import MAX_UNITS
from somcli.model import Model
from somcli.variants.levels import Levels, is_pyramid


def check_extras(model: Model) -> None:
    """Raises a `ValueError` that names the fault."""
    name = model.config.algorithm
    require((model.graph is not None) == (name in GRAPHS), f"its shape is not that of {name}")
    (GRAPHS | LATTICES).get(name, lambda model: None)(model)


def _array(model: Model, name: str, kinds: str, *shape: int | None) -> np.ndarray:
    require(name in model.extras, f"{name} is missing")
    check_array(name, model.extras[name], kinds, shape)
    return model.extras[name]


def _within(model: Model, name: str, kinds: str, top: float, *shape: int | None) -> np.ndarray:
    array = _array(model, name, kinds, *shape)
    require(array.size and array.min() >= 0 and array.max() <= top, f"{name} is out of range")
    return array


def _win_shares(model: Model) -> None:
    _within(model, "win_shares", "f", 2, len(model.weights))


def _adaptive(model: Model) -> None:
    _within(model, "rates", "f", 2, len(model.weights))
    _within(model, "widths", "f", MAX_UNITS, len(model.weights))
    _array(model, "running_mean", "f", len(model.columns))


def _mesh(model: Model) -> None:
    units = len(model.weights)
    require(model.config.dimension, "it has no dimension")
    simplices = _within(model, "simplices", "i", units - 1, None, (model.config.dimension or 0) + 1)
    require(
        np.diff(np.sort(simplices)).all() and len(np.unique(simplices)) == units, "its simplices are no mesh"
    )


def _cells(model: Model) -> None:
    coords = model.layout.coords
    on_grid = coords.dtype.kind == "i" and coords.min() >= 0 and coords.max() < MAX_UNITS
    require(on_grid and len(np.unique(coords, axis=0)) == len(coords), "its units are not cells of a grid")


def _tree(model: Model) -> None:
    units = len(model.weights)
    parents = _array(model, "parents", "i", units)
    require(
        parents[0] == -1 and ((parents >= 0) & (parents < np.arange(units)))[1:].all(),
        "its parents are no tree",
    )
    _within(model, "stages", "i", 2**31, units)
    _within(model, "levels", "f", np.inf, units)
    _within(model, "spread", "f", np.inf)


def _pyramid(model: Model) -> None:
    size = model.config.size or (0, 0)
    require(is_pyramid(size) and model.config.metric == "euclidean", "it is no pyramid")
    _array(model, "pyramid", "f", Levels(size).starts[-2], len(model.columns))
    _within(model, "mass", "f", np.inf, len(model.weights))


def _rules(model: Model) -> None:
    _array(model, "rules", "U", len(model.weights))


def _categories(model: Model) -> None:
    count = len(_within(model, "category_units", "i", len(model.weights) - 1, None))
    require(model.config.choice and model.config.vigilance is not None, "it has no vigilance or choice")
    for name, rows in (("box", 2), ("category_low", count), ("category_high", count)):
        _array(model, name, "f", rows, len(model.columns))
    if model.labels is not None or "category_labels" in model.extras:
        _array(model, "category_labels", "U", count)
        _within(model, "category_confidence", "f", 1, count)


def _network(model: Model) -> None:
    config, classes = model.config, len(_array(model, "classes", "U", None))
    require(config.hidden and config.path_points, "it has no network size")
    _array(model, "hidden_weights", "f", 2 * (config.path_points or 0), config.hidden)
    _array(model, "hidden_bias", "f", config.hidden)
    _array(model, "output_weights", "f", config.hidden, classes)
    _array(model, "output_bias", "f", classes)
    paths = _within(model, "kept_paths", "i", len(model.weights) - 1, None, None)
    _within(model, "kept_classes", "i", classes - 1, len(paths))


Checks = dict[str, Callable[[Model], None]]
GRAPHS: Checks = {"growing": _mesh, "gcs": _mesh, "gsom": _cells, "sconn": _tree, "tgsom": _tree}
LATTICES: Checks = {
    "sofm-c": _win_shares,
    "dsom": _win_shares,
    "tasom": _adaptive,
    "ts-som": _pyramid,
    "rsom": _rules,
    "som-art": _categories,
    "som-mlp": _network,
}
