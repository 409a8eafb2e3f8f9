"""How a ts-som model reads rows: by descending its pyramid, unless it is told to be exact."""

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from somcli.backends.base import Backend, Chunk, Codebook, Matches
from somcli.errors import log
from somcli.formats.tables import to_arrow
from somcli.formats.tables.arrays import strings
from somcli.matching import Matched, Matcher, Reader, Results
from somcli.variants.levels import Levels
from somcli.variants.pyramid import Descent, Pyramid, descend, lay_out

_LAID_OUT: WeakKeyDictionary[Codebook, tuple[Levels, Pyramid]] = WeakKeyDictionary()


class DescentReader(Reader):
    def descend(self, values: np.ndarray, backend: Backend) -> tuple[Levels, Descent]:
        model = self.model
        if model.codebook not in _LAID_OUT:
            assert model.config.size
            levels, nodes = Levels(model.config.size), np.vstack([model.extras["pyramid"], model.weights])
            _LAID_OUT[model.codebook] = levels, lay_out(levels, nodes, model.codebook.factor)
        levels, pyramid = _LAID_OUT[model.codebook]
        return levels, descend(pyramid, values, np.zeros(len(values), np.int32), levels.depth, backend)

    @property
    def exact(self) -> bool:
        return self.model.config.search == "exact"

    def nearest(self, chunk: Chunk, backend: Backend, count: int = 1) -> Matches:
        if self.exact:
            return super().nearest(chunk, backend, count)
        levels, found = self.descend(chunk.values, backend)
        nodes = np.column_stack([found.paths[:, -1], found.seconds][:count])
        return Matches(np.maximum(nodes - levels.starts[-2], -1), found.distances)

    def read(self, matcher: Matcher, batches: Iterable[Matched]) -> Iterator[tuple[Matched, Results]]:
        if not self.exact:
            log.info("ts-som descends its tree on the CPU, which may miss the nearest unit; --exact does not")
        return super().read(matcher, batches)

    def results(self, matched: Matched, backend: Backend) -> Results:
        """The winner on each level from the root down, such as `/0/2/9`."""
        import pyarrow.compute as pc

        if self.exact:
            return {}
        levels, found = self.descend(matched.values, backend)
        winners = [
            to_arrow(units, matched.units < 0).cast("string")
            for units in (found.paths - levels.starts[1:-1]).T
        ]
        root, slash = strings(["/0", "/"])
        return {"bmu_path": pc.binary_join_element_wise(root, *winners, slash)}
