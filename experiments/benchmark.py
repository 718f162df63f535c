#!/usr/bin/python3
"""Races tuned kernels against OpenBLAS, gcc and clang, measures the tuner itself, and prints Markdown tables."""

import argparse
import fnmatch
import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Argument, Bench, Call, first_line, free_openblas, openblas, processor_name, random_array, to_c

HERE = Path(__file__).resolve().parent
KERNELS = HERE / "kernels"
COMPILERS = ("gcc", "clang-19")
M, N, K = 1000, 1100, 1200
TYPES: dict[str, type[np.floating[Any]]] = {"f64": np.float64, "f32": np.float32}
ORDERS = ["".join(order) for order in itertools.permutations("ijp")]


@dataclass(frozen=True)
class Row:
    measured: str
    against: str
    result: str
    target: str
    met: bool


def product_source(form: str, scalar: str) -> str:
    """gemm.ir, retyped in one of its loop orders, with B transposed, or with a scalar accumulator."""
    loops = {"i": "for i in 0 .. m", "j": "for j in 0 .. n", "p": "for p in 0 .. k"}
    shape, element = ("[n][k]", "B[j][p]") if form == "transposed" else ("[k][n]", "B[p][j]")
    if form == "accumulator":
        order = "ij"
        body = f"var sum: {scalar} = 0.0; {loops['p']} {{ sum += A[i][p] * {element} }}; C[i][j] = alpha * sum"
    else:
        order = form if form in ORDERS else "ijp"
        body = f"C[i][j] += alpha * A[i][p] * {element}"
    for counter in reversed(order):
        body = f"{loops[counter]} {{ {body} }}"
    return (
        f"kernel gemm(m: i64 = {M}, n: i64 = {N}, k: i64 = {K}, alpha: {scalar} = 1.5,\n"
        f"            in A: {scalar}[m][k], in B: {scalar}{shape}, inout C: {scalar}[m][n]) {{\n  {body}\n}}\n"
    )


def openblas_product(form: str, scalar: str) -> Call:
    row_major, plain, transposed = 101, 111, 112
    gemm = openblas()["cblas_dgemm" if scalar == "f64" else "cblas_sgemm"]
    gemm.restype = None
    beta = to_c(TYPES[scalar](0 if form == "accumulator" else 1))
    b_form, b_row = (transposed, K) if form == "transposed" else (plain, N)

    def call(arguments: Sequence[Argument]) -> None:
        alpha, a, b, c = map(to_c, arguments[3:])
        gemm(row_major, plain, b_form, M, N, K, alpha, a, K, b, b_row, beta, c, N)

    return call


def product_row(form: str, scalar: str, bench: Bench) -> Row:
    name = f"gemm-{form}-{scalar}"
    kernel = bench.folder / f"{name}.ir"
    kernel.write_text(product_source(form, scalar))
    ours = bench.apply(kernel, bench.search(kernel, name), "gemm")
    array = partial(random_array, TYPES[scalar])
    b = array(N, K) if form == "transposed" else array(K, N)
    arguments: list[Argument] = [M, N, K, TYPES[scalar](1.5), array(M, K), b, array(M, N)]
    times = bench.race({"OpenBLAS": openblas_product(form, scalar), "tuned": ours}, arguments)
    rates = {who: f"{2e-9 * M * N * K / seconds:.1f} GFLOP/s" for who, seconds in times.items()}
    share = times["OpenBLAS"] / times["tuned"]
    return Row(rates["tuned"], f"OpenBLAS {rates['OpenBLAS']}", f"{share:.0%}", "90%", share >= 0.9)


def compiler_row(bench: Bench, name: str, arguments: Sequence[Argument]) -> Row:
    kernel = KERNELS / f"{name}.ir"
    calls = {compiler: bench.compile(compiler, kernel.with_suffix(".c")) for compiler in COMPILERS}
    calls["tuned"] = bench.apply(kernel, bench.search(kernel, name), name)
    times = bench.race(calls, arguments)
    speedup = min(times[compiler] for compiler in COMPILERS) / times["tuned"]
    peers = ", ".join(f"{compiler} {1e3 * times[compiler]:.1f} ms" for compiler in COMPILERS)
    return Row(f"{1e3 * times['tuned']:.2f} ms", peers, f"{speedup:.1f}×", "2×", speedup >= 2)


def convolution_row(bench: Bench) -> Row:
    side, size = 2000, 5
    arrays = [random_array(np.float32, extent, extent) for extent in (side + size - 1, size, side)]
    return compiler_row(bench, "convolution", [side, side, size, *arrays])


def matvec_pair_row(bench: Bench) -> Row:
    n = 4000
    vectors = [random_array(np.float64, n) * (1 + index) for index in range(4)]
    return compiler_row(bench, "matvec_pair", [n, random_array(np.float64, n, n), *vectors])


def throughput_row(bench: Bench) -> Row:
    tuning = bench.search(KERNELS / "gemm.ir", "throughput", "--set=m=64,n=64,k=64")
    rate = tuning.trials / tuning.wall
    return Row(f"{tuning.trials} candidates", f"{tuning.wall:.1f} s", f"{rate:.1f} a second", "15", rate >= 15)


def overrun_row(side: int, bench: Bench) -> Row:
    tuning = bench.search(KERNELS / "gemm.ir", f"overrun-{side}", f"--set=m={side},n={side},k={side}")
    over, allowed = tuning.wall - bench.budget, max(1, 0.05 * bench.budget)
    return Row(
        f"{tuning.wall:.2f} s", f"budget {bench.budget:g} s", f"{over:+.2f} s", f"+{allowed:g} s", over <= allowed
    )


def memory_row(sizes: tuple[int, int, int], bench: Bench) -> Row:
    m, n, k = sizes
    tuning = bench.search(KERNELS / "gemm.ir", f"memory-{m}", f"--set=m={m},n={n},k={k}", watch_memory=True)
    peak, copies = tuning.peak_bytes / 1e6, 4 * 8 * (m * k + k * n + m * n) / 1e6
    own = peak - copies
    return Row(f"{peak:.0f} MB", f"four copies of the arrays {copies:.0f} MB", f"{own:.0f} MB", "300 MB", own < 300)


def strategy_row(bench: Bench) -> Row:
    """How many candidates the guided search needs to match the best that random search finds in the whole budget."""
    kernel = KERNELS / "gemm.ir"
    guided, random = (bench.search(kernel, name, f"--strategy={name}") for name in ("guided", "random"))
    goal, times = min(random.times()), guided.times()
    # Identical code differs by a few percent from run to run.
    needed = next((index + 1 for index, seconds in enumerate(times) if seconds <= 1.03 * goal), None)
    drawn = len(random.times())
    return Row(
        f"guided: best {1e3 * min(times):.1f} ms, best of first ten {1e3 * min(times[:10]):.1f} ms",
        f"random: best {1e3 * goal:.1f} ms, median {1e3 * statistics.median(random.times()):.0f} ms",
        f"matched after {needed} of {drawn} candidates" if needed else "not matched",
        "a tenth",
        needed is not None and needed <= max(1, drawn / 10),
    )


ROWS: dict[str, Callable[[Bench], Row]] = {
    **{
        f"gemm-{form}-{scalar}": partial(product_row, form, scalar)
        for scalar in TYPES
        for form in [*ORDERS, "transposed", "accumulator"]
    },
    "convolution": convolution_row,
    "matvec-pair": matvec_pair_row,
    "throughput": throughput_row,
    "overrun": partial(overrun_row, 1000),
    "overrun-slow": partial(overrun_row, 3000),
    "memory": partial(memory_row, (M, N, K)),
    "memory-small": partial(memory_row, (64, 64, 64)),
    "guided-random": strategy_row,
}


def print_setting(bench: Bench) -> None:
    blas = openblas()
    print(f"- {processor_name()}, {len(os.sched_getaffinity(0))} cores; {first_line(str(bench.tune), '--version')}")
    print(f"- {blas.openblas_get_config().decode()}")
    core, threads = blas.openblas_get_corename().decode(), blas.openblas_get_num_threads()
    print(f"- `openblas_get_corename()`: {core}, {threads} threads")
    print(f"- {'; '.join(first_line(compiler, '--version') for compiler in COMPILERS)}")
    print(f"- budget {bench.budget:g} s, seed {bench.seed}, least time of {bench.rounds} interleaved rounds\n")


def main() -> int:
    free_openblas()
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"rows: {' '.join(ROWS)}")
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns such as 'gemm-*-f32' (default: all)")
    parser.add_argument("--budget", type=float, default=30, help="seconds for each search (default: 30)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=8, help="of timed calls for each contender (default: 8)")
    parser.add_argument("--tune", type=Path, default=HERE.parent / "build/tune")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep kernels, schedules and journals")
    options = parser.parse_args()
    for pattern in options.rows:
        if not fnmatch.filter(ROWS, pattern):
            parser.error(f"no row matches {pattern}; --help lists them")
    if not options.tune.exists():
        parser.error(f"{options.tune} does not exist; run make")
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(options.tune.resolve(), folder, options.budget, options.seed, options.rounds)
        print_setting(bench)
        print("| row | measured | against | result | target | met |\n|---|---|---|---|---|---|")
        for name, run in ROWS.items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in options.rows):
                row = run(bench)
                missed += not row.met
                cells = [name, row.measured, row.against, row.result, row.target, "yes" if row.met else "**no**"]
                print(f"| {' | '.join(cells)} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
