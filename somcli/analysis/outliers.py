"""How far from its unit an ordinary new row lies."""

import numpy as np

from somcli.backends.base import Chunk, Matches
from somcli.errors import ConfigError
from somcli.model import Model


def distance_quantiles(model: Model, chunk: Chunk, matches: Matches) -> np.ndarray:
    return np.quantile(matches.distances, np.linspace(0, 1, 1001))


def outlier_threshold(model: Model, share: float) -> float:
    """The distance that about this share of ordinary new rows exceed."""
    if not 0 < share < 1:
        raise ConfigError(f"--outliers takes a share between 0 and 1, such as 0.01, not {share:g}")
    if model.distance_quantiles is None or not len(model.distance_quantiles):
        raise ConfigError(
            "this model has seen no rows to judge outliers by; give it some with `train --init`"
        )
    return float(np.quantile(model.distance_quantiles, 1 - share))
