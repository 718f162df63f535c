"""The results file, and the tables and the chart that are made from it."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

from suite.catalog import CATALOG
from suite.peers import COMPILERS, LIBRARY

TUNED = "tuned"


@dataclass(frozen=True)
class Result:
    kernel: str
    family: str
    size: str
    fp: str
    budget: float
    trials: int
    reported: float  # the time that tune measured
    seconds: dict[str, float]
    wrong: list[str]
    peak: float
    bandwidth: float
    roofline: float
    setting: str  # the machine and the versions

    @property
    def rival(self) -> str:
        """The fastest compiler that got the right answer."""
        return min((name for name in COMPILERS if name not in self.wrong), key=self.seconds.__getitem__)

    @property
    def speedup(self) -> float:
        return self.seconds[self.rival] / self.seconds[TUNED]

    def append_to(self, path: Path) -> None:
        with path.open("a") as file:
            print(json.dumps(asdict(self)), file=file)


def read_groups(path: Path) -> dict[str, list[Result]]:
    """The latest result of each kernel, in the catalog's order, for each size and mode."""
    results = [Result(**json.loads(line)) for line in path.read_text().splitlines()]
    latest = {(result.size, result.fp, result.kernel): result for result in results}
    return {
        f"{size} sizes, --fp {fp}": [latest[size, fp, k.name] for k in CATALOG if (size, fp, k.name) in latest]
        for size, fp in sorted({key[:2] for key in latest})
    }


def duration(seconds: float) -> str:
    return (
        f"{1e3 * seconds:.3g} ms"
        if 1e-3 <= seconds < 1
        else f"{1e6 * seconds:.3g} µs"
        if seconds < 1
        else f"{seconds:.3g} s"
    )


def row(result: Result) -> str:
    tuned, library = result.seconds[TUNED], result.seconds.get(LIBRARY)
    cells = [
        result.kernel,
        duration(tuned),
        f"{duration(result.seconds[result.rival])} ({result.rival})",
        f"{result.speedup:.2f}×",
        f"{library / tuned:.0%}" if library else "",
        f"{result.roofline / tuned:.0%}",
        f"{result.reported / tuned:.2f}",
        f"{result.trials} in {result.budget:g} s",
        ", ".join(result.wrong),
    ]
    return f"| {' | '.join(cells)} |"


def table(title: str, results: Sequence[Result]) -> Iterator[str]:
    yield f"### {title}\n"
    yield from (f"{setting}.\n" for setting in dict.fromkeys(result.setting for result in results))
    bandwidths = sorted(result.bandwidth / 1e9 for result in results)
    yield (
        f"FMA peak {max(result.peak for result in results) / 1e9:.0f} GFLOP/s in f64; reads at {bandwidths[0]:.0f} to "
        f"{bandwidths[-1]:.0f} GB/s, measured at each kernel's footprint.\n"
    )
    yield (
        f"| kernel | tuned | best compiler | speed-up | of {LIBRARY} | of roofline | reported ÷ measured | candidates "
        "| wrong |"
    )
    yield "|---" * 9 + "|"
    yield from map(row, results)
    yield "\n| family | kernels | geometric mean speed-up | least | geometric mean of roofline |\n" + "|---" * 5 + "|"
    for family in [*dict.fromkeys(result.family for result in results), "all"]:
        members = [result for result in results if family in (result.family, "all")]
        speedups = [result.speedup for result in members]
        share = geometric_mean(result.roofline / result.seconds[TUNED] for result in members)
        yield f"| {family} | {len(members)} | {geometric_mean(speedups):.2f}× | {min(speedups):.2f}× | {share:.0%} |"
    yield ""


def chart(groups: dict[str, list[Result]]) -> str:
    """An SVG with one panel a group, and a bar from 1× to each speed-up on a logarithmic axis."""
    kernels = [k.name for k in CATALOG if any(r.kernel == k.name for results in groups.values() for r in results)]
    labels, panel, doubling, line, top = 140, 360, 36, 18, 44
    width, height = labels + panel * len(groups), top + line * len(kernels) + 8
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    shapes += [
        f'<text x="{labels - 8}" y="{top + line * index + 12}" text-anchor="end">{name}</text>'
        for index, name in enumerate(kernels)
    ]
    for position, (title, results) in enumerate(groups.items()):
        origin = labels + panel * position + 2 * doubling
        shapes.append(f'<text x="{origin}" y="16" font-weight="bold">Over the best compiler: {title}</text>')
        for power in range(-1, 7):
            x = origin + power * doubling
            shapes.append(f'<path d="M{x} {top - 4}V{height}" stroke="{"#ddd" if power else "#555"}"/>')
            shapes.append(f'<text x="{x}" y="{top - 8}" text-anchor="middle">{2**power:g}×</text>')
        for result in results:
            end, y = origin + doubling * math.log2(result.speedup), top + line * kernels.index(result.kernel)
            colour = "#2a6fb0" if result.speedup >= 1 else "#c0442e"
            shapes.append(f'<path d="M{origin} {y + 8}H{end:.1f}" stroke="{colour}" stroke-width="12"/>')
            shapes.append(f'<text x="{max(origin, end) + 4:.1f}" y="{y + 12}">{result.speedup:.1f}</text>')
    size = f'width="{width}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    return "\n".join([head, *shapes, "</svg>\n"])
