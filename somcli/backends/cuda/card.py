"""One card, as the launchers see it: arrays on it, and kernels compiled for it on first use."""

import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from somcli.errors import DeviceError

DeviceArray: TypeAlias = Any  # a C-ordered cupy.ndarray

KERNELS = Path(__file__).parent / "kernels"
PLAIN_THREADS = 256
OUT_OF_MEMORY = 2  # the status from both the runtime and the driver


def ceil_div(total: int, size: int) -> int:
    return -(-total // size)


def round_up(total: int, size: int) -> int:
    return ceil_div(total, size) * size


def first_line(error: Exception) -> str:
    lines = (line.strip() for line in str(error).splitlines() if line.strip("= "))
    return next(lines, type(error).__name__)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "status", None) == OUT_OF_MEMORY


@dataclass(frozen=True)
class Program:
    """One variant of a `.cu` file."""

    file: str
    defines: tuple[tuple[str, int | str], ...]
    cooperative: bool = False

    @property
    def source(self) -> str:
        """The text with our headers in place, since CuPy's cache would not notice a change in one."""
        included = set()

        def expand(name: str) -> str:
            if name in included:
                return ""
            included.add(name)
            text = (KERNELS / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
            return re.sub(r'#include "(.+)"', lambda match: expand(match[1]), text)

        return "".join(f"#define {name} {value}\n" for name, value in self.defines) + expand(self.file)


class Card:
    def __init__(self, cupy: ModuleType) -> None:
        self.cupy = cupy
        self.device = cupy.cuda.Device()
        self.name: str = cupy.cuda.runtime.getDeviceProperties(self.device.id)["name"].decode()
        self.processors: int = self.device.attributes["MultiProcessorCount"]
        self.shared_bytes: int = self.device.attributes["MaxSharedMemoryPerBlockOptin"]
        self.free_bytes: int = cupy.cuda.runtime.memGetInfo()[0]  # when it was opened
        self.copy_stream = cupy.cuda.Stream(non_blocking=True)
        self._kernels: dict[tuple[Program, str], Any] = {}

    def holds(self, array: DeviceArray) -> bool:
        """Whether the array lies on this card, and CuPy's own functions would run there too."""
        return array.device.id == self.cupy.cuda.Device().id == self.device.id

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self.cupy.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self.cupy.zeros(shape, dtype)

    def upload(self, array: np.ndarray, dtype: DTypeLike) -> DeviceArray:
        """CuPy queues the copy from a pinned buffer of its own, and makes none of an array that is there."""
        return self.cupy.asarray(array, dtype, order="C")

    def room_for_copies(self, like: list[np.ndarray], rows: int) -> list[DeviceArray]:
        """Arrays for the copy stream to fill. The pool may hand out memory that queued kernels still use."""
        room = [self.empty((rows, *array.shape[1:]), array.dtype) for array in like]
        self.copy_stream.wait_event(self.mark())
        return room

    @property
    def work_stream(self) -> Any:
        return self.cupy.cuda.get_current_stream()

    def mark(self) -> Any:
        """An event that follows all the work queued so far."""
        return self.work_stream.record()

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """A host array from which the card can copy while it computes."""
        memory = self.cupy.cuda.alloc_pinned_memory(int(np.prod(shape)) * np.dtype(dtype).itemsize)
        return np.ndarray(shape, dtype, memory)

    def kernel(self, program: Program, name: str) -> Any:
        if (program, name) not in self._kernels:
            kernel = self.cupy.RawKernel(program.source, name, enable_cooperative_groups=program.cooperative)
            try:
                kernel.compile()
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                raise DeviceError(
                    f"{program.file} does not compile for the {self.name} ({first_line(error)}); "
                    "install the cuda12 or cuda13 extra that suits this card and its driver"
                ) from error
            self._kernels[program, name] = kernel
        return self._kernels[program, name]

    def resident_blocks(self, kernel: Any, threads: int, shared: int) -> int:
        """How many blocks can run at once, after allowing each `shared` bytes of dynamic shared memory."""
        kernel.max_dynamic_shared_size_bytes = shared
        occupancy = self.cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
        return occupancy(kernel.kernel.ptr, threads, shared) * self.processors


def launch(kernel: Any, blocks: int, threads: int, *arguments: DeviceArray, shared: int = 0) -> None:
    """Every whole number in a kernel's signature is an `int`, which CuPy would pass as a `long long`."""
    typed = tuple(np.int32(value) if isinstance(value, int) else value for value in arguments)
    kernel((blocks,), (threads,), typed, shared_mem=shared)


def launch_each(kernel: Any, count: int, *arguments: DeviceArray) -> None:
    """A thread for each of `count` things."""
    launch(kernel, ceil_div(count, PLAIN_THREADS), PLAIN_THREADS, *arguments)


def table(values: DeviceArray) -> tuple[DeviceArray, ...]:
    """The three arguments by which a kernel takes rows of either precision."""
    return values, values.dtype == np.float64, values.shape[1]
