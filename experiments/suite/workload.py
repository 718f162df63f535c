"""A kernel's arguments at one size, and contenders that take them."""

import ctypes
import itertools
import math
import zlib
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from suite.catalog import Kernel, Settings, evaluate, parse_settings
from suite.native import build, build_own
from suite.race import Contender

Array = np.ndarray[Any, Any]
TYPES: dict[str, Any] = {
    "double": np.float64,
    "float": np.float32,
    "int": np.int32,
    "char": np.int8,
    "uint8_t": np.uint8,
}
TOLERANCES = {"float64": 1e-9, "float32": 1e-3}  # of an array's largest magnitude: peers may sum in another order
WORDS, REALS = 12, 4  # as in stopwatch.c
BATCH_BYTES, BATCH_CALLS = 16384, 64  # calls on tiny arrays are timed in batches, which keep to the first cache


class Workload:
    def __init__(self, kernel: Kernel, sizes: Settings, exact: bool = False) -> None:
        """With `exact`, results must have the same bits."""
        self.kernel, self.exact = kernel, exact
        self.settings = sizes | parse_settings(kernel.scalars)
        arrays = [parameter for parameter in kernel.parameters(kernel.function) if parameter.extents]
        self.initial = {
            p.name: random_array(p.name, TYPES[p.type], [int(evaluate(extent, self.settings)) for extent in p.extents])
            for p in arrays
        }
        self.footprint = sum(array.nbytes for array in self.initial.values())
        self.width = max(array.itemsize for array in self.initial.values())
        self.operations = evaluate(kernel.operations, self.settings)
        # Many kernels work in place, so each call of a batch has its own copy of the arrays that it writes.
        calls = min(BATCH_CALLS, max(1, BATCH_BYTES // self.footprint))
        self.copies = {
            p.name: aligned_array(TYPES[p.type], [calls, *self.initial[p.name].shape]) for p in arrays if not p.constant
        }
        self.batch = [self.initial | {name: copy[call] for name, copy in self.copies.items()} for call in range(calls)]
        self.expected: dict[str, Array] = {}
        if "init" in kernel.signatures:
            self.bind(build(["gcc"], kernel.text), "init", [self.initial])()

    def bind(self, library: Path, function: str, batch: Sequence[dict[str, Array]]) -> Callable[[], float]:
        """What it returns calls the function on each set of arrays, and gives the mean time."""
        words: list[list[int]] = []
        reals = b""
        for p in self.kernel.parameters(function):
            if p.extents:
                words.append([arrays[p.name].ctypes.data for arrays in batch])
            elif p.type == "int":
                words.append([int(self.settings[p.name])] * len(batch))
            else:
                reals += TYPES[p.type](self.settings[p.name]).tobytes().ljust(8, b"\0")
        rows = np.zeros((len(batch), WORDS), np.int64)
        rows[:, : len(words)] = np.transpose(words)
        entry = ctypes.CDLL(str(library))[function]
        return partial(stopwatch(), entry, ctypes.c_int64(len(batch)), rows.tobytes(), reals.ljust(8 * REALS, b"\0"))

    def contender(self, library: Path, threads: str = "OpenMP", by_columns: bool = False) -> Contender:
        """`by_columns` is for one that wants the square matrices that it changes transposed."""
        call = self.bind(library, self.kernel.function, self.batch)
        views = {name: copy.swapaxes(1, 2) if by_columns else copy for name, copy in self.copies.items()}

        def time() -> float:
            for name, view in views.items():
                np.copyto(view, self.initial[name])
            return call()

        return Contender(time, lambda: self.accepts({name: view[-1] for name, view in views.items()}), threads)

    def repeater(self, library: Path, kept: Collection[str]) -> Contender:
        """After its first call it leaves the `kept` outputs as they are, to match a rival that does. Restoring one
        evicts inputs, and moves it to one core's cache."""
        first, call = self.contender(library), self.bind(library, self.kernel.function, self.batch)
        calls = itertools.count()

        def time() -> float:
            if next(calls) == 0:
                return first.time()
            for name in self.copies.keys() - kept:
                np.copyto(self.copies[name], self.initial[name])
            return call()

        return Contender(time, first.is_right)

    def accepts(self, results: dict[str, Array]) -> bool:
        """The first results that it sees are the reference for all later ones."""
        if not self.expected:
            if not all(np.isfinite(array).all() for array in results.values()):
                raise ArithmeticError("its results are not finite, which proves nothing; give it an init function")
            self.expected = {name: array.copy() for name, array in results.items()}
        return all(
            (same_bits if self.exact else agree)(results[name], expected) for name, expected in self.expected.items()
        )

    def with_reference(self) -> "Workload":
        """For a race whose first contender cannot be trusted: gcc gives the reference."""
        reference = self.contender(build(["gcc"], self.kernel.text))
        reference.time()
        reference.is_right()
        return self


@cache
def stopwatch() -> Callable[..., float]:
    function = ctypes.CDLL(str(build_own("stopwatch.c"))).time_calls
    function.restype = ctypes.c_double
    return function


def same_bits(actual: Array, expected: Array) -> bool:
    bits = f"u{expected.itemsize}"
    return np.array_equal(actual.view(bits), expected.view(bits))


def agree(actual: Array, expected: Array) -> bool:
    if same_bits(actual, expected):
        return True
    tolerance = TOLERANCES.get(expected.dtype.name, 0) * np.abs(expected).max()
    return bool(tolerance and np.abs(actual - expected).max() <= tolerance)


def aligned_array(dtype: Any, shape: Sequence[int]) -> Array:
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % 64)


def random_array(name: str, dtype: Any, shape: Sequence[int]) -> Array:
    """Reals in [0, 1), or integers below 100. The name is the seed."""
    array, generator = aligned_array(dtype, shape), np.random.default_rng(zlib.crc32(name.encode()))
    if np.issubdtype(dtype, np.integer):
        array[...] = generator.integers(100, size=shape, dtype=dtype)
    else:
        generator.random(dtype=dtype, out=array)
    return array
