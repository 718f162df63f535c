"""The compilers and libraries that the tuned code races."""

import ctypes
import os
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from harness import Argument, openblas, to_c

from suite.workload import Contender, Workload

THREADS = len(os.sched_getaffinity(0))
POLLY = ["clang-19", "-mllvm", "-polly"]
COMPILERS = {
    "gcc": ["gcc"],
    "clang": ["clang-19"],
    "gcc parallel": ["gcc", f"-ftree-parallelize-loops={THREADS}"],
    "Polly": POLLY,
    "Polly parallel": [*POLLY, "-mllvm", "-polly-parallel"],
}
LIBRARY = "OpenBLAS"
ROW_MAJOR, PLAIN, TRANSPOSED, UPPER, LOWER, NON_UNIT, LEFT = 101, 111, 112, 121, 122, 131, 141
ONE, ZERO = np.float64(1), np.float64(0)


def build(command: Sequence[str], source: Path, library: Path, fp: str = "fma") -> Path:
    """Leaves a library that is newer than its source: Polly can take seconds."""
    if library.exists() and library.stat().st_mtime > source.stat().st_mtime:
        return library
    fast = ["-ffast-math", *(["-fveclib=libmvec"] if "clang" in command[0] else [])] if fp == "fast" else []
    code = library.with_suffix(".o")
    subprocess.run([*command, "-O3", "-march=native", *fast, "-fPIC", "-c", source, "-o", code], check=True)
    # Linking with -ffast-math would flush denormals in the whole process. All share one OpenMP runtime.
    subprocess.run(["gcc", "-shared", "-fopenmp", code, "-o", library, "-lm"], check=True)
    return library


def blas(routine: str, *arguments: Argument) -> Callable[[], object]:
    return partial(openblas()[f"cblas_{routine}"], ROW_MAJOR, *map(to_c, arguments))


def product(m: Argument, n: Argument, k: Argument, a: Argument, b: Argument, c: Argument) -> Callable[[], object]:
    return blas("dgemm", PLAIN, PLAIN, m, n, k, ONE, a, k, b, n, ZERO, c, n)


def both(first: Callable[[], object], second: Callable[[], object], *kept: object) -> Contender:
    """`kept` is the memory that the calls point to."""
    return Contender(lambda: (first(), second(), kept))


def library_contender(workload: Workload) -> Contender | None:
    """The calls that a user of OpenBLAS would make in the kernel's place, if there are any."""
    given = workload.arguments
    m, n, k, a, b, c = (given.get(name, 0) for name in ("m", "n", "k", "A", "B", "C"))
    order, status = ctypes.byref(ctypes.c_int(int(n))), ctypes.byref(ctypes.c_int())
    match workload.kernel.name:
        case "gemm":
            return Contender(blas("dgemm", PLAIN, PLAIN, m, n, k, given["alpha"], a, k, b, n, given["beta"], c, n))
        case "chain":
            ab = np.empty((int(n), int(n)))
            return both(product(n, n, n, a, b, ab), product(n, n, n, ab, c, given["D"]), ab)
        case "syrk":
            return Contender(blas("dsyrk", LOWER, PLAIN, n, k, ONE, a, k, ONE, c, n))
        case "trmm":
            return Contender(blas("dtrmm", LEFT, UPPER, PLAIN, NON_UNIT, n, m, ONE, given["U"], n, b, m))
        case "trsm":
            return Contender(blas("dtrsm", LEFT, LOWER, PLAIN, NON_UNIT, n, m, ONE, given["L"], n, b, m))
        case "rank_one":
            update = blas("dger", n, n, ONE, given["u"], 1, given["v"], 1, a, n)
            return both(update, blas("dgemv", PLAIN, n, n, ONE, a, n, given["x"], 1, ZERO, given["y"], 1))
        case "transpose":
            return Contender(blas("domatcopy", TRANSPOSED, m, n, ONE, a, n, b, m))
        case "lu_dot" | "lu_right":  # LAPACK looks for pivots too, but the diagonal dominates, so it swaps no rows
            pivots = (ctypes.c_int * int(n))()
            return Contender(partial(openblas().dgetrf_, order, order, to_c(a), order, pivots, status), True)
        case "cholesky_dot":  # its upper triangle is our lower one
            return Contender(partial(openblas().dpotrf_, b"U", order, to_c(a), order, status, ctypes.c_size_t(1)))
    return None
