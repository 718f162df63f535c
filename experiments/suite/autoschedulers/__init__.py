"""Halide's autoschedulers and TVM's MetaSchedule as peers. Both are optional, so they are imported only when used.

A peer's module has `search(workload, budget, folder)`, which leaves its fastest code in the folder as best.so and
returns a line about it, and `load(library, inputs, outputs)`, which returns a call of that code.
"""

import importlib
import importlib.util
import multiprocessing
import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import ModuleType

import numpy as np

from suite.autoschedulers.pipelines import PIPELINES
from suite.catalog import Kernel, Settings
from suite.native import BUILD, THREADS, digest, processor_name
from suite.race import Contender
from suite.workload import Array, Workload, aligned_array

NAMES = list(PIPELINES)
PEERS = ("Halide", "TVM")
MARGINS = {"harris": 2}  # around an output, which the kernel leaves as it was


def are_installed() -> bool:
    return all(importlib.util.find_spec(package) for package in ("halide", "tvm", "xgboost", "psutil", "cloudpickle"))


def module_of(peer: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{peer.lower()}_peer")


def inputs_of(workload: Workload) -> dict[str, Array]:
    return {name: array for name, array in workload.initial.items() if name not in workload.kernel.outputs.split()}


def written_part(workload: Workload, array: Array) -> Array:
    margin = MARGINS.get(workload.kernel.name, 0)
    return array[tuple(slice(margin, extent - margin) for extent in array.shape)]


def contender(peer: str, workload: Workload, library: Path) -> Contender:
    """Nothing is done in place, so there is nothing to restore between calls."""
    results = {name: workload.initial[name].copy() for name in workload.copies}
    parts = [written_part(workload, array) for array in results.values()]
    outputs = [aligned_array(part.dtype, part.shape) for part in parts]
    for output in outputs:
        output.fill(np.nan)  # the memory may still hold another contender's results
    call: Callable[[], object] = module_of(peer).load(library, list(inputs_of(workload).values()), outputs)

    def time_call() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    def is_right() -> bool:
        for part, output in zip(parts, outputs, strict=True):
            np.copyto(part, output)
        return workload.accepts(results)

    return Contender(time_call, is_right, peer)


def search(peer: str, kernel: Kernel, sizes: Settings, budget: float, folder: Path) -> str:
    with (folder / "log.txt").open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())  # which is for the tables
    return str(module_of(peer).search(Workload(kernel, sizes).with_reference(), budget, folder))


def peers(workload: Workload, budget: float) -> tuple[dict[str, Contender], str]:
    """Also says what their searches did. Each runs once, in a process of its own, and its best code is kept."""
    contenders, notes, kernel = {}, [], workload.kernel
    for peer in PEERS:
        key = digest(workload.settings, processor_name(), THREADS)
        folder = BUILD / "suite/autoschedulers" / f"{peer}-{kernel.name}-{budget:g}s-{key}"
        note = folder / "note.txt"
        if not note.exists():
            shutil.rmtree(folder, ignore_errors=True)  # of a search that was cut off
            folder.mkdir(parents=True)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                note.write_text(process.submit(search, peer, kernel, workload.settings, budget, folder).result())
        contenders[peer] = contender(peer, workload, folder / "best.so")
        notes.append(note.read_text())
    return contenders, "; ".join(notes)
