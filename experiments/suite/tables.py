"""A Markdown table for each study."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean

from suite.autoschedulers import PEERS
from suite.peers import C_OUTPUT, COMPILERS, OPENBLAS
from suite.results import BASELINE, ORIGINAL, TUNED, Result, first_held_out, latest
from suite.roofline import MEMORY
from suite.studies import STUDIES

Columns = dict[str, Callable[[Result], str]]


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return ""
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return "" if math.isnan(ratio) else f"{ratio:.2f}×"


def percent(ratio: float) -> str:
    return "" if math.isnan(ratio) else f"{ratio:.0%}"


def time_of(name: str) -> Callable[[Result], str]:
    return lambda result: duration(result.seconds.get(name, math.nan))


def rate_of(name: str) -> Callable[[Result], str]:
    return lambda result: f"{result.figures['operations'] / result.seconds[name] / 1e9:.1f}"


def ratio_of(name: str) -> Callable[[Result], str]:
    return lambda result: times(result.figures[name])


def of_original(result: Result) -> float:
    """In bytes operated on a second, so that f32 has to be twice as fast as f64."""
    return result.over(ORIGINAL) * result.figures["work"]


def of_one_rank(result: Result) -> float:
    return result.figures["two"] / result.figures["one"]


def bandwidth(result: Result) -> float:
    return result.figures["footprint"] / result.seconds[result.fastest(MEMORY)]


SEARCH: Columns = {"candidates": lambda r: f"{r.figures['trials']:.0f} in {r.budget:g} s"}
OF_OPENBLAS: Columns = {f"of {OPENBLAS}": lambda r: percent(r.of_openblas())}
OVER_COMPILERS: Columns = {
    TUNED: time_of(TUNED),
    "best compiler": lambda r: f"{duration(r.seconds[r.fastest(COMPILERS)])} ({r.fastest(COMPILERS)})",
    "speed-up": lambda r: times(r.speedup()),
}
NEARLY: Columns = {"90% after": lambda r: f"{r.figures['nearly']:.1f} s"}
COLUMNS: dict[str, Columns] = {
    "compilers": OVER_COMPILERS
    | OF_OPENBLAS
    | {
        "of roofline": lambda r: percent(r.of_roofline()),
        "roof": lambda r: f"{bandwidth(r) / 1e9:.0f} GB/s" if r.of_roofline() == r.of_bandwidth() else "FMA",
        "reported ÷ measured": lambda r: f"{r.reported_ratio():.2f}",
    }
    | NEARLY
    | SEARCH,
    "sizes": {
        "sizes": lambda r: f"{r.figures['sizes']:.0f}",
        "least speed-up": lambda r: times(r.figures["least"]),
        "tuned there": time_of(TUNED),
        "baseline there": time_of(BASELINE),
        "where": lambda r: r.note,
        "least over clang": lambda r: times(r.figures["clang"]),
    },
    "products": {"tuned, GFLOP/s": rate_of(TUNED), f"{OPENBLAS}, GFLOP/s": rate_of(OPENBLAS)} | OF_OPENBLAS | SEARCH,
    "retyped": {TUNED: time_of(TUNED), "of the original's speed": lambda r: percent(of_original(r))}
    | OF_OPENBLAS
    | SEARCH,
    "seeds": {
        "times": lambda r: ", ".join(map(duration, r.seconds.values())),
        "slowest ÷ fastest": lambda r: f"{r.figures['spread']:.2f}",
    }
    | SEARCH,
    "random": {
        "guided": time_of(TUNED),
        "random": time_of(f"{TUNED} at random"),
        "random's candidates": lambda r: f"{r.figures['drawn']:.0f} in {r.budget:g} s",
        "guided matched them after": lambda r: f"{r.figures['needed']:.0f}".replace("inf", "never"),
    },
    "slow": {BASELINE: lambda r: duration(r.figures["baseline"]), TUNED: time_of(TUNED)}
    | OF_OPENBLAS
    | NEARLY
    | SEARCH
    | {"wall time": lambda r: f"{r.figures['wall']:.1f} s"},
    "nests": {
        "analysis": lambda r: duration(r.figures["many"]),
        "analysis of 5 nests": lambda r: duration(r.figures["few"]),
    }
    | OVER_COMPILERS
    | SEARCH,
    "costs": {
        "candidates a second": lambda r: f"{r.figures['trials'] / r.figures['wall']:.1f}",
        "wall time": lambda r: f"{r.figures['wall']:.2f} s of {r.budget:g} s",
        "peak memory": lambda r: f"{r.figures['peak'] / 1e6:.0f} MB",
        "arrays": lambda r: f"{r.figures['footprint'] / 1e6:.0f} MB",
    },
    "ranks": {
        "candidates of one rank": lambda r: f"{r.figures['one']:.0f} in {r.budget:g} s",
        "of two": lambda r: f"{r.figures['two']:.0f}",
        "ratio": lambda r: times(of_one_rank(r)),
    },
    "c_output": {"object": time_of(TUNED)} | {f"time with {cc}": ratio_of(name) for name, cc in C_OUTPUT.items()},
    "autoschedulers": {name: time_of(name) for name in (TUNED, *PEERS)}
    | {"over the better": lambda r: times(r.over(*PEERS))}
    | SEARCH
    | {"their searches": lambda r: r.note},
}


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from (f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *rows])
    yield ""


def label(result: Result) -> str:
    return result.case.kernel + "†" * result.held_out


def cells(result: Result) -> dict[str, str]:
    shown = {head: "" if result.error else show(result) for head, show in COLUMNS[result.case.study].items()}
    return {"kernel": label(result), **shown, "wrong": result.error or ", ".join(result.wrong)}


def grouped(results: Iterable[Result]) -> dict[str, list[Result]]:
    """By title, in the order of the studies and of their kernels."""
    order = [(name, kernel.name) for name, study in STUDIES.items() for kernel in study.kernels]
    groups: dict[str, list[Result]] = {}
    for result in sorted((r for r in results if r.case[:2] in order), key=lambda r: order.index(r.case[:2])):
        study, _, size, fp, peer_budget = result.case
        title = f"{study}: {size} sizes, --fp {fp}" + (f", {peer_budget:g} s for each peer" if peer_budget else "")
        groups.setdefault(title, []).append(result)
    return groups


def by_family(results: Sequence[Result]) -> dict[str, list[Result]]:
    return {family: [r for r in results if r.family == family] for family in dict.fromkeys(r.family for r in results)}


def table(title: str, results: Sequence[Result]) -> Iterator[str]:
    """Without the columns that are empty."""
    rows = [cells(result) for result in results]
    head = [name for name in rows[0] if any(row[name] for row in rows)]
    yield f"### {title}\n"
    yield from markdown(head, ([row[name] for name in head] for row in rows))
    measured = [result for result in results if not result.failed]
    if measured and measured[0].case.study == "compilers":
        families = by_family(measured) | {"all": measured}
        head = ["family", "kernels", "geometric mean speed-up", "least", "geometric mean of roofline"]
        yield from markdown(head, ([family, *family_cells(members)] for family, members in families.items()))


def family_cells(members: Sequence[Result]) -> list[str]:
    speedups = [result.speedup() for result in members]
    share = geometric_mean(map(Result.of_roofline, members))
    return [str(len(members)), times(geometric_mean(speedups)), times(min(speedups)), percent(share)]


def tables(results: list[Result]) -> Iterator[str]:
    """The held-out kernels' first results stand apart, and join the others once they have been measured again."""
    first = first_held_out(results)
    for title, members in grouped(result for result in latest(results) if result not in first).items():
        yield from table(title, members)
    for title, members in grouped(first).items():
        yield from table(f"{title}; first results of the held-out kernels", members)


def setting(results: Sequence[Result]) -> Iterator[str]:
    yield from (f"{text}.\n" for text in dict.fromkeys(result.setting for result in results))
    yield f"Commits: {', '.join(dict.fromkeys(result.commit for result in results))}.\n"
    if peaks := [r.figures["peak"] for r in results if r.case.study == "compilers" and not r.error]:
        yield f"FMA peak: {max(peaks) / 1e9:.0f} GFLOP/s in f64.\n"
