"""The least time that this machine's arithmetic and memory allow a kernel."""

import ctypes
import time
from functools import cache, partial

import numpy as np

from suite.native import build_own
from suite.race import Contender, Race
from suite.workload import Array, Workload, aligned_array

STREAMS = 6  # as in probes.c
PROBE_BYTES = 50e6  # passed over in each call, at least
MEMORY = ("memory", "memory past caches")


def probe(name: str, *arguments: object) -> tuple[float, float]:
    """Its time, and what it returned."""
    function = ctypes.CDLL(str(build_own("probes.c")))[name]
    function.restype = ctypes.c_double
    start = time.perf_counter()
    result = function(*arguments, ctypes.byref(ctypes.c_double()))
    return time.perf_counter() - start, result


@cache
def peak() -> float:
    """f64 operations a second, in FMAs."""

    def time_operation() -> float:
        seconds, operations = probe("probe_arithmetic", ctypes.c_long(1_000_000), ctypes.c_double(0.5))
        return seconds / operations

    return 1 / Race({"peak": Contender(time_operation)}).run(5).seconds["peak"]


def arithmetic_seconds(workload: Workload) -> float:
    return workload.operations / (peak() * 8 / workload.width)


def time_pass(data: Array, initial: Array, reads: int, updates: int, bypass: bool) -> float:
    """Restores what it writes, as a kernel's turn does. A short pass is then repeated, which flatters the roof."""
    np.copyto(data[len(data) - len(initial) :], initial)
    repeats = 1 + int(PROBE_BYTES / data.nbytes)
    numbers = map(ctypes.c_long, (repeats, reads, updates, bypass, data.nbytes))
    return probe("probe_memory", *numbers, ctypes.c_void_p(data.ctypes.data))[0] / repeats


def memory_peers(workload: Workload) -> dict[str, Contender]:
    """One pass with the traffic of an ideal schedule, and no more: over as many bytes as the arrays take, reading,
    updating and only writing the same shares of them. What is only written need not be fetched first."""
    read = sum(array.nbytes for name, array in workload.initial.items() if name not in workload.copies)
    written = sum(workload.initial[name].nbytes for name in workload.kernel.outputs.split())
    reads, fetches = (round(STREAMS * size / workload.footprint) for size in (read, workload.footprint - written))
    data = aligned_array(np.float64, [workload.footprint // 8])
    data.fill(1)
    initial = np.ones(len(data) * (STREAMS - reads) // STREAMS)
    ways = MEMORY if fetches < STREAMS else MEMORY[:1]
    return {way: Contender(partial(time_pass, data, initial, reads, fetches - reads, way != MEMORY[0])) for way in ways}
