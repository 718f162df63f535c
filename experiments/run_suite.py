#!/usr/bin/python3
"""Tunes the kernels of suite/, races what `tune apply` builds against its peers, and prints Markdown tables.

Each result is appended to a file as it arrives, and a later run skips those that it finds there.
"""

import argparse
import fnmatch
import itertools
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from suite import autoschedulers
from suite.catalog import SIZES, Kernel
from suite.chart import chart
from suite.native import BUILD, THREADS, first_line, processor_name
from suite.peers import compiled_peers, level_environment, openblas_version
from suite.results import Case, Finding, Result, latest, read_results
from suite.studies import MODES, STUDIES, Bench
from suite.tables import cells, setting, tables
from suite.targets import study, summary
from suite.tuner import Tuner


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="experiments/README.md describes each study.")
    add = parser.add_argument
    add("kernels", nargs="*", help="names, patterns, families or held-out (default: each study's own)")
    add("--study", choices=[*STUDIES, "all"], action="append", help="repeatable (default: compilers)")
    add("--size", choices=SIZES, action="append", help="repeatable (default: both for compilers, else large)")
    add("--fp", choices=MODES, action="append", help="repeatable (default: both for compilers, else the study's own)")
    add("--budget", type=float, default=60, help="seconds for each search (default: 60)")
    add("--peer-budget", type=float, default=60, help="the same for Halide and TVM (default: 60)")
    add("--seed", type=int, default=1)
    add("--rounds", type=int, default=3, help="of interleaved timing (default: 3)")
    add("--tune", type=Path, default=BUILD / "tune")
    add("--commit", help="what --tune was built from, if not from this checkout")
    add("--keep", type=Path, default=BUILD / "suite/searches", help="the folder for schedules, journals and objects")
    add("--results", type=Path, default=BUILD / "suite/results.jsonl", help="(default: build/suite/results.jsonl)")
    add("--again", action="store_true", help="search and measure afresh, even where a result is there")
    add("--chart", type=Path, help="an SVG file to write")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--list", action="store_true", help="measure nothing; name the cases")
    action("--prepare", action="store_true", help="measure nothing; compile the peers, which needs no quiet machine")
    action("--report", action="store_true", help="measure nothing; show what the results file holds")
    options = parser.parse_args()
    options.study = list(STUDIES) if "all" in (options.study or []) else options.study or ["compilers"]
    for pattern in options.kernels:
        if not any(matches(kernel, pattern) for name in options.study for kernel in STUDIES[name].kernels):
            parser.error(f"no kernel of {' or '.join(options.study)} matches {pattern}; --list names them")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.report and not options.results.exists():
        parser.error(f"{options.results} does not exist; run without --report first")
    if not (options.report or options.list or options.prepare):
        if not options.tune.exists():
            parser.error(f"{options.tune} does not exist; run make")
        if "autoschedulers" in options.study and not autoschedulers.are_installed():
            parser.error("Halide and TVM are not installed; experiments/README.md says how")
    return options


def matches(kernel: Kernel, pattern: str) -> bool:
    names = [kernel.name, kernel.family, kernel.family.split(" ")[0], *["held-out"] * kernel.held_out]
    return bool(fnmatch.filter(names, pattern))


def chosen_cases(options: argparse.Namespace) -> Iterator[tuple[Case, Kernel]]:
    for name in options.study:
        study = STUDIES[name]
        kernels = [k for k in study.kernels if any(matches(k, pattern) for pattern in options.kernels or study.usual)]
        for size, fp, kernel in itertools.product(options.size or study.sizes, options.fp or study.modes, kernels):
            if size == "large" or kernel.small:
                yield Case(name, kernel.name, size, fp, options.peer_budget * (name == "autoschedulers")), kernel


def run(options: argparse.Namespace) -> int:
    """Returns how many cases failed or gave a wrong result."""
    tuner = Tuner(options.tune.resolve(), options.keep.resolve(), options.budget, options.seed, options.again)
    commit = options.commit or first_line("git", "-C", str(BUILD.parent), "describe", "--always", "--dirty")
    versions = [first_line(str(program), "--version") for program in (tuner.program, "gcc", "clang-19")]
    machine = "; ".join([f"{processor_name()}, {THREADS} threads", *versions, openblas_version()])
    earlier = [] if options.again else latest(read_results(options.results))
    done = {r.case for r in earlier if (r.build, r.budget, r.seed) == (tuner.build, tuner.budget, tuner.seed)}
    done -= {result.case for result in earlier if result.failed}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    failures = 0
    for case, kernel in chosen_cases(options):
        if case in done:
            continue
        start, bench = time.monotonic(), Bench(tuner, kernel, case.size, case.fp, options.rounds, case.peer_budget)
        try:
            finding = STUDIES[case.study].measure(bench)
        except Exception:  # one case must not cost a long run the others
            traceback.print_exc()
            finding = Finding(error="failed")
        result = Result(
            **vars(finding),
            case=case,
            family=kernel.family,
            held_out=kernel.held_out,
            budget=tuner.budget,
            seed=tuner.seed,
            commit=commit,
            build=tuner.build,
            setting=machine,
        )
        result.append_to(options.results)
        failures += result.failed
        shown = "; ".join(f"{head} {cell}" for head, cell in cells(result).items() if cell and head != "kernel")
        print(f"{' '.join(case[:4])} ({time.monotonic() - start:.0f} s): {shown}", file=sys.stderr)
    return failures


def main() -> int:
    level_environment()
    options = parse_options()
    if options.list or options.prepare:
        for case, kernel in chosen_cases(options):
            print(*case[:4], flush=True)
            if options.prepare and case.study == "compilers":
                compiled_peers(kernel, case.fp)
        return 0
    failures = 0 if options.report else run(options)
    results = read_results(options.results)
    print(*setting(latest(results)), *summary(results), *tables(results), sep="\n")
    if options.chart:
        options.chart.write_text(chart(study(latest(results), "compilers")))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
