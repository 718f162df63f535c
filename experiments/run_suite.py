#!/usr/bin/python3
"""Tunes the kernels of suite/, races each applied object against compilers and OpenBLAS, and prints Markdown tables.

Each result is appended to a file, and the tables show the latest for each kernel, so a run can be made in pieces.
"""

import argparse
import fnmatch
import itertools
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness import Bench, first_line, free_openblas, openblas, processor_name
from suite.catalog import CATALOG, SIZES, Kernel
from suite.peers import COMPILERS, LIBRARY, THREADS, build, library_contender
from suite.report import TUNED, Result, chart, read_groups, row, table
from suite.roofline import Probes
from suite.workload import Workload

BUILD = Path(__file__).resolve().parent.parent / "build"
MODES = ("fma", "fast")
LEAST_SPEEDUP = 0.95  # a race that falls short is run again, since a shared machine can stall threads for a while


@cache
def describe_setting(bench: Bench) -> str:
    versions = [first_line(str(program), "--version") for program in (bench.tune, "gcc", "clang-19")]
    return "; ".join([f"{processor_name()}, {THREADS} threads", *versions, openblas().openblas_get_config().decode()])


def measure(bench: Bench, probes: Probes, kernel: Kernel, size: str, fp: str) -> Result:
    name = f"{kernel.name}-{size}-{fp}"
    function = [f"--function={kernel.name}"]
    init = ["--init=init"] if kernel.parameters("init") else []
    tuning = bench.search(kernel.source, name, *function, *init, f"--set={kernel.setting_text(size)}", f"--fp={fp}")
    tuned = tuning.schedule.with_suffix(".so")
    subprocess.run([bench.tune, "apply", kernel.source, tuning.schedule, *function, "-q", "-o", tuned], check=True)

    def compile_with(peer: str) -> Path:
        return build(
            COMPILERS[peer], kernel.source, bench.folder / f"{kernel.name}-{fp}-{peer.replace(' ', '-')}.so", fp
        )

    with ThreadPoolExecutor(THREADS) as pool:
        libraries = {**dict(zip(COMPILERS, pool.map(compile_with, COMPILERS), strict=True)), TUNED: tuned}
    workload = Workload(kernel, size, libraries["gcc"])
    contenders = {peer: workload.bind(library, kernel.name) for peer, library in libraries.items()}
    if routine := library_contender(workload):
        contenders[LIBRARY] = routine
    seconds, wrong = workload.race(contenders, bench.rounds)
    if min(seconds[peer] for peer in COMPILERS) < LEAST_SPEEDUP * seconds[TUNED]:
        again, _ = workload.race(contenders, bench.rounds)
        seconds = {name: min(seconds[name], again[name]) for name in seconds}
    if "gcc" in wrong:
        raise ArithmeticError("its results are not finite; give it an init function")
    limit = probes.roofline(workload)
    return Result(
        kernel=kernel.name,
        family=kernel.family,
        size=size,
        fp=fp,
        budget=bench.budget,
        trials=tuning.trials,
        reported=tuning.seconds,
        seconds=seconds,
        wrong=wrong,
        peak=limit.peak,
        bandwidth=limit.bandwidth,
        roofline=limit.seconds,
        setting=describe_setting(bench),
    )


def matches(kernel: Kernel, pattern: str) -> bool:
    return fnmatch.fnmatch(kernel.name, pattern) or kernel.family.startswith(pattern)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"kernels: {' '.join(k.name for k in CATALOG)}")
    parser.add_argument("kernels", nargs="*", default=["*"], help="names, patterns or families (default: all)")
    parser.add_argument("--size", choices=SIZES, action="append", help="repeatable (default: both)")
    parser.add_argument("--fp", choices=MODES, action="append", help="repeatable (default: both)")
    parser.add_argument("--budget", type=float, default=60, help="seconds for each search (default: 60)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5, help="of interleaved timing (default: 5)")
    parser.add_argument("--tune", type=Path, default=BUILD / "tune")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep schedules, journals and objects")
    parser.add_argument("--results", type=Path, default=BUILD / "suite.jsonl", help="(default: build/suite.jsonl)")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("--report", action="store_true", help="measure nothing; only show what the results file holds")
    options = parser.parse_args()
    for pattern in options.kernels:
        if not any(matches(kernel, pattern) for kernel in CATALOG):
            parser.error(f"no kernel or family matches {pattern}; --help lists the kernels")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.report and not options.results.exists():
        parser.error(f"{options.results} does not exist; run without --report first")
    if not options.report and not options.tune.exists():
        parser.error(f"{options.tune} does not exist; run make")
    return options


def run(options: argparse.Namespace, folder: Path) -> int:
    """Returns how many runs failed or gave a wrong result."""
    folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.tune.resolve(), folder.resolve(), options.budget, options.seed, options.rounds)
    probes, failures = Probes(bench.folder), 0
    kernels = [kernel for kernel in CATALOG if any(matches(kernel, pattern) for pattern in options.kernels)]
    for size, fp, kernel in itertools.product(options.size or SIZES, options.fp or MODES, kernels):
        try:
            result = measure(bench, probes, kernel, size, fp)
        except (subprocess.CalledProcessError, ArithmeticError) as error:
            print(f"{kernel.name}, {size}, {fp}: {error}", file=sys.stderr)
            failures += 1
            continue
        result.append_to(options.results)
        print(f"{size}, {fp}: {row(result)}", file=sys.stderr)
        failures += TUNED in result.wrong
    return failures


def main() -> int:
    free_openblas()
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        failures = 0 if options.report else run(options, options.keep or Path(scratch))
    groups = read_groups(options.results) if options.results.exists() else {}
    for title, results in groups.items():
        print("\n".join(table(title, results)))
    if options.chart:
        options.chart.write_text(chart(groups))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
