"""How the learning rate and the neighborhood radius fall during training."""

from collections.abc import Callable
from typing import Literal

import numpy as np

Decay = Literal["exponential", "linear", "inverse", "constant"]

# Each takes start, end and the fraction of training done, and gives start and end exactly at 0 and 1.
DECAYS: dict[Decay, Callable[[float, float, np.ndarray], np.ndarray]] = {
    "exponential": lambda start, end, done: start ** (1 - done) * end**done,
    "linear": lambda start, end, done: start * (1 - done) + end * done,
    "inverse": lambda start, end, done: 1 / ((1 - done) / start + done / end),
    "constant": lambda start, end, done: np.full_like(done, start),
}
