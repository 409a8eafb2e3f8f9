"""The shape of a map that grew, instead of being laid out as a lattice."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Graph:
    """Offers what `Lattice` does to quality measures, clusters and plots."""

    coords: np.ndarray  # units by 2: where to draw each unit
    edges: np.ndarray  # pairs of neighbours, the lower index first

    @property
    def units(self) -> int:
        return len(self.coords)

    @property
    def centres(self) -> np.ndarray:
        return self.coords.astype(float)

    def touching(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        pairs = np.minimum(first, second) * self.units + np.maximum(first, second)
        return np.isin(pairs, self.edges[:, 0] * self.units + self.edges[:, 1])
