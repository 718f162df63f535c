"""A kernel's arguments at one size, and fair timing of anything that takes them."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Argument, Array, random_array, to_c, wait_until_idle

from suite.catalog import Kernel, evaluate

TYPES: dict[str, Any] = {"double": np.float64, "float": np.float32, "int": np.int32, "char": np.int8}
TOLERANCES = {"float64": 1e-9, "float32": 1e-3}  # of an array's largest magnitude: peers may sum in another order
ROUND_SECONDS = 0.1  # a contender repeats its call for at least this long in each round


@dataclass(frozen=True)
class Contender:
    run: Callable[[], object]
    column_major: bool = False  # it wants the square matrices that it changes transposed


class Workload:
    def __init__(self, kernel: Kernel, size: str, reference: Path) -> None:
        """`reference` is a library built from the kernel's file, for its `init`."""
        self.kernel = kernel
        self.settings = kernel.settings(size)
        self.arguments: dict[str, Argument] = {}
        self.arrays: dict[str, Array] = {}
        parameters = kernel.parameters(kernel.name)
        for parameter in parameters:
            element = TYPES[parameter.type]
            if parameter.extents:
                shape = [int(evaluate(extent, self.settings)) for extent in parameter.extents]
                self.arguments[parameter.name] = self.arrays[parameter.name] = random_array(element, *shape)
            else:
                value = self.settings[parameter.name]
                self.arguments[parameter.name] = int(value) if parameter.type == "int" else element(value)
        if kernel.parameters("init"):
            self.bind(reference, "init").run()
        self.initial = {p.name: self.arrays[p.name].copy() for p in parameters if p.extents and not p.constant}

    def bind(self, library: Path, function: str) -> Contender:
        """Converts the arguments once: small kernels take only microseconds."""
        entry = ctypes.CDLL(str(library))[function]
        return Contender(partial(entry, *(to_c(self.arguments[p.name]) for p in self.kernel.parameters(function))))

    def time(self, contender: Contender) -> float:
        """One call from the initial data, since many kernels work in place."""
        for name, initial in self.initial.items():
            np.copyto(self.arrays[name], initial.T if contender.column_major else initial)
        start = time.perf_counter()
        contender.run()
        return time.perf_counter() - start

    def results(self, contender: Contender) -> list[Array]:
        return [self.arrays[name].T if contender.column_major else self.arrays[name] for name in self.initial]

    def race(self, contenders: dict[str, Contender], rounds: int) -> tuple[dict[str, float], list[str]]:
        """The least time of each in interleaved rounds, and those whose results differ from the first one's."""
        best: dict[str, float] = {}
        expected: list[Array] = []
        wrong: list[str] = []
        for _ in range(rounds):
            for name, contender in contenders.items():
                wait_until_idle()
                deadline = time.monotonic() + ROUND_SECONDS
                seconds = min(self.time(contender), self.time(contender))  # the first call has to wake the threads
                while time.monotonic() < deadline:
                    seconds = min(seconds, self.time(contender))
                if name not in best:
                    expected = expected or [array.copy() for array in self.results(contender)]
                    if not all(map(agree, self.results(contender), expected)):
                        wrong.append(name)
                best[name] = min(seconds, best.get(name, seconds))
        return best, wrong


def agree(actual: Array, expected: Array) -> bool:
    """Never where either holds a NaN or an infinity, which would prove nothing."""
    tolerance = TOLERANCES.get(expected.dtype.name, 0) * np.abs(expected).max()
    return bool(np.isfinite(tolerance) and np.abs(actual - expected).max() <= tolerance)
