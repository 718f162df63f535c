#!/usr/bin/python3
"""Races the .c output of `tune apply`, as gcc and clang compile it, against the object, and prints a Markdown table.

A kernel is tuned only if the folder lacks its schedule, so the folder that `run_suite.py --keep` leaves will do.
"""

import argparse
import fnmatch
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import Bench
from suite.catalog import CATALOG, SIZES, Kernel
from suite.workload import Workload

HERE = Path(__file__).resolve().parent
COMPILERS = {"gcc": ["gcc", "-fopenmp"], "clang": ["clang-19", "-fopenmp"]}
FLAGS = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-lm"]
OBJECT = "object"
TARGET = 1.1


class OwnKernel(Kernel):
    @property
    def source(self) -> Path:
        return HERE / "c_output" / f"{self.name}.c"


KERNELS = [
    *CATALOG,
    OwnKernel("blur", "images", "2*h*w*size*size", "h=2000,w=2000", "h=200,w=200", "size=5"),
    OwnKernel("sharpen", "images", "7*h*w", "h=3000,w=4000", "h=200,w=400", "threshold=100"),
    OwnKernel("smooth", "images", "4*n*n", "n=3000", "n=300"),
    OwnKernel("flip", "images", "0", "h=2500,w=2300", "h=503,w=601"),
]


def build(bench: Bench, kernel: Kernel, size: str, fp: str) -> dict[str, Path]:
    name = f"{kernel.name}-{size}-{fp}"
    schedule = bench.folder / f"{name}.yaml"
    function = f"--function={kernel.name}"
    if not schedule.exists():
        init = ["--init=init"] if kernel.parameters("init") else []
        bench.search(kernel.source, name, function, *init, f"--set={kernel.setting_text(size)}", f"--fp={fp}")
    libraries = {way: bench.folder / f"{name}.{way}.so" for way in (OBJECT, *COMPILERS)}
    text = schedule.with_suffix(".c")
    for output in (libraries[OBJECT], text):
        subprocess.run([bench.tune, "apply", kernel.source, schedule, function, "-q", "-o", output], check=True)
    for way, compiler in COMPILERS.items():
        subprocess.run([*compiler, text, *FLAGS, "-o", libraries[way]], check=True)
    return libraries


def race(kernel: Kernel, size: str, fp: str, libraries: dict[str, Path], rounds: int) -> dict[str, float]:
    """The seconds of each. Their bits must be the same, unless `fast` lets each compiler round in its own way."""
    workload = Workload(kernel, size, libraries["gcc"])
    contenders = {way: workload.bind(library, kernel.name) for way, library in libraries.items()}
    seconds, wrong = workload.race(contenders, rounds)
    expected = None
    for way, contender in contenders.items():
        workload.time(contender)
        bits = [np.asarray(array).tobytes() for array in workload.results(contender)]
        expected = expected or bits
        if way in wrong or (fp != "fast" and bits != expected):
            raise ArithmeticError(f"{kernel.name}: the results of {way} differ from the object's")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the schedules, and for the files that are built")
    parser.add_argument("kernels", nargs="*", default=["*"], help="names or patterns (default: all)")
    parser.add_argument("--size", choices=SIZES, default="large")
    parser.add_argument("--fp", choices=("fma", "fast"), default="fma")
    parser.add_argument("--budget", type=float, default=5, help="seconds for each search (default: 5)")
    parser.add_argument("--rounds", type=int, default=5, help="of interleaved timing (default: 5)")
    parser.add_argument("--tune", type=Path, default=HERE.parent / "build" / "tune")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.tune.resolve(), options.folder.resolve(), options.budget, 1, options.rounds)
    print("| kernel | object, ms | gcc | clang |\n|---|---|---|---|")
    ratios: dict[str, list[float]] = {way: [] for way in COMPILERS}
    for kernel in KERNELS:
        if not any(fnmatch.fnmatch(kernel.name, pattern) for pattern in options.kernels):
            continue
        seconds = race(kernel, options.size, options.fp, build(bench, kernel, options.size, options.fp), bench.rounds)
        for way, found in ratios.items():
            found.append(seconds[way] / seconds[OBJECT])
        cells = " | ".join(f"{found[-1]:.2f}" for found in ratios.values())
        print(f"| {kernel.name} | {1e3 * seconds[OBJECT]:.3g} | {cells} |", flush=True)
    for way, found in ratios.items():
        print(f"\n{way}: {sum(ratio <= TARGET for ratio in found)} of {len(found)} within 10% of the object")
    return 0


if __name__ == "__main__":
    sys.exit(main())
