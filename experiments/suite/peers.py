"""The compilers and the library that the tuned code races."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from suite.catalog import Kernel
from suite.native import THREADS, build, build_own
from suite.race import Contender
from suite.workload import Workload

POLLY = ["clang-19", "-mllvm", "-polly"]
COMPILERS = {
    "gcc": ["gcc"],
    "clang": ["clang-19"],
    "gcc parallel": ["gcc", f"-ftree-parallelize-loops={THREADS}"],
    "Polly": POLLY,
    "Polly parallel": [*POLLY, "-mllvm", "-polly-parallel"],
}
C_OUTPUT = {"tuned, gcc": "gcc", "tuned, clang": "clang-19"}
OPENBLAS = "OpenBLAS"
BY_COLUMNS = ("lu_dot", "lu_right")
# These would hold OpenBLAS to slower kernels than it picks for itself, or give contenders different numbers of threads.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
TEAMS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "HL_NUM_THREADS", "TVM_NUM_THREADS")


def level_environment() -> None:
    """NumPy has loaded OpenBLAS already, so only a new process sees the change."""
    environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    environment |= dict.fromkeys(TEAMS, str(THREADS))
    if environment != os.environ:
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)


def compile_with(compiler: str, kernel: Kernel, fp: str) -> Path:
    command = COMPILERS[compiler]
    fast = ["-ffast-math", *(["-fveclib=libmvec"] if "clang" in command[0] else [])]
    return build(command + fast if fp == "fast" else command, kernel.text)


def compiled_peers(kernel: Kernel, fp: str) -> dict[str, Path]:
    """Without those that made the same code as an earlier one, as when Polly finds nothing to do."""
    with ThreadPoolExecutor(THREADS) as pool:
        libraries = pool.map(lambda compiler: compile_with(compiler, kernel, fp), COMPILERS)
    distinct: dict[bytes, tuple[str, Path]] = {}
    for compiler, library in zip(COMPILERS, libraries, strict=True):
        distinct.setdefault(library.read_bytes(), (compiler, library))
    return dict(distinct.values())


def compile_output(compiler: str, source: Path) -> Path:
    """The C that `tune apply` writes, as a plain and strict build would compile it."""
    library = source.with_suffix(f".{compiler}.so")
    flags = ["-O2", "-fopenmp", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, source, "-o", library, "-lm"], check=True)
    return library


def openblas_peer(workload: Workload) -> dict[str, Contender]:
    """Empty where openblas.c has nothing in the kernel's place."""
    library, function = build_own("openblas.c", "-lopenblas"), workload.kernel.function
    if not hasattr(ctypes.CDLL(str(library)), function):
        return {}
    return {OPENBLAS: workload.contender(library, OPENBLAS, function in BY_COLUMNS)}


def openblas_version() -> str:
    describe = ctypes.CDLL("libopenblas.so.0").openblas_get_config
    describe.restype = ctypes.c_char_p
    return str(describe().decode())
