"""The least time that this machine's arithmetic and memory allow a kernel."""

import ctypes
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Argument, random_array, to_c, wait_until_idle

from suite.catalog import evaluate
from suite.peers import build
from suite.workload import Workload

PROBE_BYTES = 200e6  # moved in each measurement


@dataclass(frozen=True)
class Roofline:
    peak: float  # f64 operations a second, in FMAs
    bandwidth: float  # bytes read a second, from as much memory as the kernel's arrays take
    seconds: float


class Probes:
    def __init__(self, folder: Path) -> None:
        source = Path(__file__).with_name("probes.c")
        self.library = ctypes.CDLL(str(build(["gcc", "-fopenmp"], source, folder / "probes.so")))

    def rate(self, name: str, *arguments: Argument) -> float:
        probe, sink, best = self.library[name], np.zeros(1), 0.0
        probe.restype = ctypes.c_double
        for attempt in range(9):
            if attempt % 3 == 0:
                wait_until_idle()  # threads that came to share a core part when they next wake
            start = time.perf_counter()
            amount = probe(*map(to_c, [*arguments, sink]))
            best = max(best, amount / (time.perf_counter() - start))
        return best

    def roofline(self, workload: Workload) -> Roofline:
        """Every array is read once, and those that are not const are written once. Nothing else moves."""
        footprint = sum(array.nbytes for array in workload.arrays.values())
        written = sum(array.nbytes for array in workload.initial.values())
        data, repeats = random_array(np.float64, footprint // 8), 1 + int(PROBE_BYTES / footprint)
        reading, updating = (self.rate("probe_memory", repeats, writes, data.nbytes, data) for writes in (0, 1))
        moving = (footprint - written) / reading + written / updating
        peak = self.rate("probe_arithmetic", 2_000_000, np.float64(0.5))
        width = max(array.itemsize for array in workload.arrays.values())
        operations = evaluate(workload.kernel.operations, workload.settings)
        return Roofline(peak, reading, max(operations / (peak * 8 / width), moving))
