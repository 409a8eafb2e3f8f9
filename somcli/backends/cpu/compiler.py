"""How functions are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

from somcli.errors import log

# Kernels allocate nothing, so they can do without reference counts.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def kernel(*variant: object, **options: Any) -> Callable[[Any], Any]:
    """Compile on first call, and cache on disk. Call each variant with one set of argument types only."""

    def compile_cached(function: Any) -> Any:
        # The name picks the cache file. Variants that shared one could race, and Numba does not
        # notice when a helper in another file has changed.
        digest = _source_digest(Path(function.__code__.co_filename).parent)
        function.__qualname__ = "_".join([function.__name__, *map(str, variant), digest])
        compiled = numba.njit(**_OPTIONS | options)(function)
        with suppress(RuntimeError):  # no folder is writable
            compiled._cache = _QuickCache(function)
        return compiled

    return compile_cached


class _QuickCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load its whole compiler, which takes 0.3 s and which no kernel needs to run."""
        context.refresh = lambda: None
        try:
            return super().load_overload(signature, context)
        finally:
            del context.refresh


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles apart for writable arrays, and callers bring both kinds."""
    view = array.view()
    view.flags.writeable = False
    return view


@cache
def _source_digest(folder: Path) -> str:
    """Of a kernel's own package, and of this one."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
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
