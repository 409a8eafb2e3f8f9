"""How functions are compiled and cached."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from somcli.errors import log

# Kernels allocate nothing, so they can do without reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def kernel(*variant: object, **options: Any) -> Callable[[Any], Any]:
    """Compile on first call, and cache on disk. Call each variant with one set of argument types only."""

    def compile_cached(function: Any) -> Any:
        # The name picks the cache file. Variants that shared one could race, and Numba does not
        # notice when a helper in another file has changed.
        function.__qualname__ = "_".join([function.__name__, *map(str, variant), _source_digest()])
        try:
            return numba.njit(cache=True, **_OPTIONS | options)(function)
        except RuntimeError:  # no folder is writable
            return numba.njit(**_OPTIONS | options)(function)

    return compile_cached


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles apart for writable arrays, and callers bring both kinds."""
    view = array.view()
    view.flags.writeable = False
    return view


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


class _ExplainTheWait(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("somcli."):
            self.said = True
            log.info("compiling for this processor, which takes a few seconds the first time")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _ExplainTheWait())
