"""Running `tune`, loading what it builds, and racing the result against its peers."""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

Array = np.ndarray[Any, Any]
Argument = int | np.floating[Any] | Array
Call = Callable[[Sequence[Argument]], None]
# They would hold OpenBLAS to slower kernels than the ones that it picks for itself.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Tuning:
    schedule: Path
    seconds: float  # of the best candidate, as tune measured it
    trials: int
    wall: float
    peak_bytes: int  # of all its processes together; 0 unless watched
    journal: Path

    def times(self) -> list[float]:
        """Of the candidates in order, with infinity for those that gave none."""
        entries = [entry for entry in yaml.safe_load_all(self.journal.read_text()) if entry.get("steps")]
        return [float(entry["seconds"]) if entry["outcome"] == "ok" else float("inf") for entry in entries]


def descendants(pid: int) -> Iterator[int]:
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from descendants(int(child))


def memory_of(pid: int) -> int:
    """The proportional set size of a process and its descendants, which counts shared pages once."""
    total = 0
    try:
        for member in descendants(pid):
            for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines():
                if line.startswith("Pss:"):
                    total += 1024 * int(line.split()[1])
    except (FileNotFoundError, ProcessLookupError):
        pass  # a runner ended meanwhile; the next sample sees its successor
    return total


@dataclass(frozen=True)
class Bench:
    tune: Path
    folder: Path
    budget: float
    seed: int
    rounds: int

    def search(self, kernel: Path, name: str, *options: str, watch_memory: bool = False) -> Tuning:
        schedule, journal = self.folder / f"{name}.yaml", self.folder / f"{name}.journal.yaml"
        schedule.unlink(missing_ok=True)
        journal.unlink(missing_ok=True)
        command = [str(self.tune), str(kernel), "-q", "--target=cpu", f"--budget={self.budget}", f"--seed={self.seed}"]
        command += ["-o", str(schedule), f"--journal={journal}", *options]
        start, peak = time.monotonic(), 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while watch_memory and process.poll() is None:
                peak = max(peak, memory_of(process.pid))
                time.sleep(0.1)
        wall = time.monotonic() - start
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        measured = yaml.safe_load(schedule.read_text())["measured"]
        return Tuning(schedule, float(measured["seconds"]), int(measured["trials"]), wall, peak, journal)

    def apply(self, kernel: Path, tuning: Tuning, function: str) -> Call:
        library = tuning.schedule.with_suffix(".so")
        subprocess.run([self.tune, "apply", kernel, tuning.schedule, "-q", "-o", library], check=True)
        return load(library, function)

    def compile(self, compiler: str, source: Path) -> Call:
        library = self.folder / f"{source.stem}.{compiler}.so"
        subprocess.run([compiler, "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True)
        return load(library, source.stem)

    def race(self, calls: dict[str, Call], arguments: Sequence[Argument]) -> dict[str, float]:
        """The least time of each, in interleaved rounds on the same arrays, once their results agree."""
        check(calls, arguments)
        best = dict.fromkeys(calls, float("inf"))
        for _ in range(self.rounds):
            for name, call in calls.items():
                wait_until_idle()
                # A short kernel needs many calls to win back the caches and wake its threads.
                runs, enough = 0, time.perf_counter() + 0.1
                while runs < 4 or time.perf_counter() < enough:
                    runs, start = runs + 1, time.perf_counter()
                    call(arguments)
                    best[name] = min(best[name], time.perf_counter() - start)
        return best


def to_c(argument: Argument) -> object:
    if isinstance(argument, np.ndarray):
        return ctypes.c_void_p(argument.ctypes.data)
    if isinstance(argument, int):
        return ctypes.c_int64(argument)
    return np.ctypeslib.as_ctypes_type(argument.dtype)(float(argument))


def load(library: Path, name: str) -> Call:
    function = ctypes.CDLL(str(library))[name]
    function.restype = None
    return lambda arguments: function(*map(to_c, arguments))


def wait_until_idle() -> None:
    """A threaded library spins for a while after each call, and would take cores from the next one."""
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(0.02)
        if time.process_time() - used < 0.001:
            return
    raise RuntimeError("a library's threads never stop spinning; unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")


def check(calls: dict[str, Call], arguments: Sequence[Argument]) -> None:
    """Peers may sum in another order, so they agree only within rounding."""
    expected: list[Array] = []
    for name, call in calls.items():
        copies = [argument.copy() if isinstance(argument, np.ndarray) else argument for argument in arguments]
        call(copies)
        arrays = [copy for copy in copies if isinstance(copy, np.ndarray)]
        expected = expected or arrays
        for actual, wanted in zip(arrays, expected, strict=True):
            tolerance = 200 * float(np.finfo(wanted.dtype).eps)
            np.testing.assert_allclose(actual, wanted, rtol=tolerance, equal_nan=False, err_msg=f"{name} disagrees")


def random_array(dtype: type[np.floating[Any]], *shape: int) -> Array:
    """Uniform in [0, 1), and aligned to a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    array = memory[start : start + size].view(dtype).reshape(shape)
    array[...] = np.random.default_rng(shape).random(shape)
    return array


def free_openblas() -> None:
    """NumPy has loaded OpenBLAS already, so only a new process sees the handicaps go."""
    if any(name in os.environ for name in HANDICAPS):
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)


def openblas() -> ctypes.CDLL:
    library = ctypes.CDLL("libopenblas.so.0")
    library.openblas_get_corename.restype = library.openblas_get_config.restype = ctypes.c_char_p
    return library


def first_line(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[0]


def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), os.uname().machine)
