"""The summary: each target against its measured figure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from suite.autoschedulers import PEERS
from suite.catalog import CATALOG, SIZES
from suite.peers import C_OUTPUT, OPENBLAS
from suite.results import EARLY, TUNED, Result, first_held_out, latest
from suite.studies import C_OUTPUT_SLOWDOWN, LEAST_SPEEDUP, MODES
from suite.tables import by_family, markdown, of_one_rank, of_original, percent, times
from suite.variants import OTHER_PRODUCTS, SQUARE_PRODUCTS

Figure = Callable[[Result], float]
Verdict = tuple[str, bool]  # what was measured, and whether it meets the goal
Show = Callable[[float], str]


@dataclass(frozen=True)
class Target:
    name: str
    goal: str
    results: Sequence[Result]
    judge: Callable[[Sequence[Result]], Verdict]

    def cells(self) -> list[str]:
        if not self.results:
            return [self.name, self.goal, "not measured", "", ""]
        measured, met = self.judge(self.results)
        basis = f"{len(self.results)}, at {seconds_list(result.budget for result in self.results)}"
        if self.results[0].case.peer_budget and all(result.case.peer_budget for result in self.results):
            basis += f"; theirs {seconds_list(result.case.peer_budget for result in self.results)}"
        return [self.name, self.goal, measured, basis, "yes" if met else "**no**"]


def seconds_list(budgets: Iterable[float]) -> str:
    return " or ".join(f"{budget:g}" for budget in sorted(set(budgets))) + " s"


def mean(name: str, results: Sequence[Result], figure: Figure, goal: float, show: Show = times) -> Target:
    def judge(results: Sequence[Result]) -> Verdict:
        value = geometric_mean(map(figure, results))
        return show(value), value >= goal

    return Target(name, f"geometric mean ≥ {show(goal)}", results, judge)


def each(
    name: str, results: Sequence[Result], figure: Figure, goal: float, show: Show = percent, most: bool = False
) -> Target:
    """Every result must reach the goal, or with `most` stay within it. Shows the range, and names the worst."""

    def judge(results: Sequence[Result]) -> Verdict:
        ranked = sorted(results, key=figure, reverse=most)
        worst, best = ranked[0], ranked[-1]
        misses = sum(not (figure(r) <= goal if most else figure(r) >= goal) for r in results)
        text = show(figure(worst))
        if len(results) > 1:
            text += f" ({', '.join(worst.case[1:4])}) to {show(figure(best))}" + f"; {misses} miss" * bool(misses)
        return text, not misses

    return Target(name, f"{'≤' if most else '≥'} {show(goal)}", results, judge)


def judge_families(results: Sequence[Result]) -> Verdict:
    means = {
        family: (geometric_mean(map(Result.speedup, members)), geometric_mean(map(Result.of_roofline, members)))
        for family, members in by_family(results).items()
    }
    worst = min(means, key=lambda family: max(means[family][0] / 2, means[family][1] / 0.85))
    speedup, share = means[worst]
    return f"{times(speedup)}, {percent(share)} of the roofline ({worst})", speedup >= 2 or share >= 0.85


def judge_failures(results: Sequence[Result]) -> Verdict:
    failed = [
        " ".join(result.case[:4]) for result in results if result.failed or result.figures.get("wrong candidates")
    ]
    return "; ".join(failed) or "none", not failed


def figure(name: str) -> Figure:
    return lambda result: result.figures[name]


def drift(result: Result) -> float:
    return abs(result.figures["quartile"] / result.figures["quartile again"] - 1)


def study(results: Iterable[Result], name: str) -> list[Result]:
    return [result for result in results if result.case.study == name and not result.failed]


def named(results: Iterable[Result], *kernels: str) -> list[Result]:
    return [result for result in results if result.case.kernel in kernels]


def large(results: Iterable[Result], *modes: str) -> list[Result]:
    return [r for r in study(results, "compilers") if r.case.size == "large" and r.case.fp in (modes or MODES)]


def against_compilers(results: list[Result], held_out: list[Result]) -> Iterator[Target]:
    for fp in MODES:
        name = f"the best compiler, large sizes, `--fp {fp}`"
        yield mean(f"{name} ({len(CATALOG)} kernels)", large(results, fp), Result.speedup, 4)
        yield Target("… the weakest family", "≥ 2× or 85% of the roofline", large(results, fp), judge_families)
        yield mean("… the held-out kernels' first results", large(held_out, fp), Result.speedup, 4)
    for size in SIZES:
        sized = [result for result in study(results, "compilers") if result.case.size == size]
        yield each(f"the best compiler, any kernel, {size} sizes", sized, Result.speedup, LEAST_SPEEDUP, times)
    name = "the baseline, at sizes not tuned for, beyond 20 ns"
    yield each(name, study(results, "sizes"), figure("least"), LEAST_SPEEDUP, times)


def against_libraries(results: list[Result]) -> Iterator[Target]:
    products, share = study(results, "products"), Result.of_openblas
    routines = [result for result in large(results) if result.fastest([OPENBLAS])]
    square = named(routines + products, "gemm", *(kernel.name for kernel in SQUARE_PRODUCTS))
    yield each("OpenBLAS, square products", square, share, 1)
    others = named(products, *(kernel.name for kernel in OTHER_PRODUCTS))
    yield mean("OpenBLAS, skinny, small, odd and fused products", others, share, 1.3, percent)
    yield each("OpenBLAS: syrk, trmm, trsm", named(routines, "syrk", "trmm", "trsm"), share, 0.85)
    factorisations = [result for result in routines if result.case.kernel.startswith(("lu_", "cholesky_"))]
    yield each("LAPACK: LU and Cholesky", factorisations, share, 0.6)
    streaming = [result for result in large(results) if result.family == "streaming"]
    yield each("measured bandwidth, streaming kernels", streaming, Result.of_bandwidth, 0.85)
    searched = [result for result in study(results, "autoschedulers") if result.fastest(PEERS)]
    for name, seconds, goal in (("a minute", 60, 2), ("10 minutes", 600, 1)):
        given = [result for result in searched if result.case.peer_budget == seconds]
        yield mean(f"the better of Halide and TVM, given {name}", given, lambda result: result.over(*PEERS), goal)


def of_the_tuner(results: list[Result]) -> Iterator[Target]:
    searches = study(results, "compilers")
    long = [result for result in searches if EARLY in result.seconds and result.seconds[TUNED] < 0.1]
    yield each("our final speed, within the first 10 s", long, Result.early, 0.9)
    yield each("five seeds, slowest ÷ fastest", study(results, "seeds"), figure("spread"), 1.1, times, most=True)
    yield each(
        "candidates to match the random strategy, of its own",
        study(results, "random"),
        lambda result: result.figures["needed"] / max(1, result.figures["drawn"]),
        0.1,
        most=True,
    )
    yield each("error of the reported time", searches, lambda result: abs(result.reported_ratio() - 1), 0.1, most=True)
    repeated = [result for result in searches if "quartile again" in result.figures]
    yield each("… of the outside timer, against itself seconds later", repeated, drift, 0.1, most=True)
    slow, nests = study(results, "slow"), study(results, "nests")
    yield each("a slow baseline: speed, of OpenBLAS's", slow, Result.of_openblas, 0.9)
    yield each("… time to 90% of the final speed", slow, figure("nearly"), 30, "{:.0f} s".format, most=True)
    yield each("50 nests: speed-up over gcc and clang", nests, Result.speedup, 1, times)
    yield each("… analysis, against 5 nests", nests, lambda r: r.figures["many"] / r.figures["few"], 12, times, True)
    yield each("retyped kernels, of the original's speed", study(results, "retyped"), of_original, 0.85)
    yield mean("candidates of two one-core ranks, over those of one", study(results, "ranks"), of_one_rank, 1.8)
    for name, compiler in C_OUTPUT.items():
        outputs, slowdown = study(results, "c_output"), figure(name)
        yield each(f"`.c` with {compiler}: time ÷ the object's", outputs, slowdown, C_OUTPUT_SLOWDOWN, times, most=True)


def summary(results: list[Result]) -> Iterator[str]:
    current = latest(results)
    targets = [*against_compilers(current, first_held_out(results)), *against_libraries(current)]
    targets += [
        *of_the_tuner(current),
        Target("failed searches, wrong candidates and wrong results", "none", current, judge_failures),
    ]
    yield "### Targets\n"
    yield from markdown(["against", "target", "measured", "cases, and their budget", "met"], map(Target.cells, targets))
