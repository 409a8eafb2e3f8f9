"""The Python API, with scikit-learn's conventions."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from somcli.analysis.evaluation import evaluate
from somcli.assignments import assignments
from somcli.config import Config
from somcli.errors import NotFittedError
from somcli.fitting import fit
from somcli.formats.array_table import as_table
from somcli.formats.model_file import load_model, save_model
from somcli.matching import Matcher
from somcli.model import Model
from somcli.preparing import make_brief
from somcli.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from somcli.plots import Kind

KEYS = Config.__struct_fields__


class SOM:
    """A self-organizing map. Keywords are the configuration's keys, and None means the default.

    Data is a NumPy or CuPy array, whose columns go by position, or a DataFrame or Arrow table, whose
    columns go by name.
    """

    def __init__(self, **keys: Any) -> None:
        vars(self).update(dict.fromkeys(KEYS))
        self.set_params(**keys)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {key: getattr(self, key) for key in KEYS}

    def set_params(self, **keys: Any) -> Self:
        Settings({key: 0 for key in keys if key not in KEYS}).validate()  # names an unknown key
        vars(self).update(keys)
        return self

    def fit(self, X: Any, y: None = None) -> Self:
        """Train on the rows of X. `y` is ignored: name a column of X with `label`."""
        brief = make_brief(Settings(self._given()))
        self._model = fit(as_table(X, brief.earlier), brief)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's best matching unit, or -1 for a row with no value."""
        units = [matched.units for matched in self._matcher(X).batches()]
        return np.concatenate(units) if len(units) > 1 else units[0]

    def fit_predict(self, X: Any, y: None = None) -> np.ndarray:
        return self.fit(X).predict(X)

    def classify(
        self, X: Any, *, keep: bool = False, impute: bool = False, outliers: float | None = None
    ) -> pa.Table:
        """The table that `somcli classify` writes. `keep` carries the features along."""
        return pa.Table.from_batches(assignments(self._matcher(X), keep, impute, outliers))

    def evaluate(self, X: Any, label: str | None = None) -> dict[str, Any]:
        """The measures that `somcli evaluate --json` prints."""
        return evaluate(self._matcher(X), label)

    def score(self, X: Any, y: None = None) -> float:
        """Minus the quantization error, so that higher is better."""
        return -self.evaluate(X)["quantization_error"]

    def cluster(self, k: int | None = None, method: str = "connectivity", seed: int = 0) -> np.ndarray:
        """Group the units, and give each one's cluster. `classify` and `save` then include them."""
        from somcli.analysis.clusters import cluster_units

        self._model = cluster_units(self.model_, k, method, seed)
        return np.array(self._model.clusters)

    def plot(
        self, kind: "Kind" = "umatrix", data: Any = None, columns: Sequence[str] | None = None
    ) -> "Figure":
        from somcli.plots import figure

        return figure(self, kind, data=data, columns=columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        save_model(self.model_, path)

    @property
    def model_(self) -> Model:
        """Everything that the model file holds."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this SOM is not trained yet; call fit first")
        return self._model

    @property
    def weights_(self) -> np.ndarray:
        """Units by features, as in the file. Read-only."""
        weights = self.model_.weights.view()
        weights.flags.writeable = False
        return weights

    @property
    def coords_(self) -> np.ndarray:
        return self.model_.layout.coords.copy()

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.model_.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.model_.columns)

    @property
    def record_(self) -> Mapping[str, Any]:
        """How training went: rows, device, seconds, quantization and topographic error."""
        return self.model_.record

    def __repr__(self) -> str:
        return f"SOM({', '.join(f'{key}={value!r}' for key, value in self._given().items())})"

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags("clusterer", TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    def _given(self) -> dict[str, Any]:
        return {key: value for key, value in self.get_params().items() if value is not None}

    def _matcher(self, X: Any) -> Matcher:
        machine = Settings({key: getattr(self, key) for key in ("device", "threads")}).validate()
        return Matcher(self.model_, as_table(X, self.model_), machine.device, machine.threads)


def load(path: str | os.PathLike[str], *, device: str | None = None, threads: int | None = None) -> SOM:
    """A saved model. It runs on whatever this machine has, wherever it was trained."""
    model = load_model(path)
    som = SOM(**model.config.to_dict() | {"device": device, "threads": threads, "memory": None})
    som._model = model
    return som
