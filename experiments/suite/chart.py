"""An SVG of the speed-ups: a row for each kernel, a panel for each size, and a bar for each mode."""

import math
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from suite.catalog import CATALOG, SIZES
from suite.results import Result
from suite.tables import label

COLOURS = {"fma": "#1f5fa8", "fast": "#c96a00"}
LEGEND = {"fma": "default modes", "fast": "--fp fast against -ffast-math"}
LABELS, PANEL, DOUBLING, LINE, TOP = 150, 370, 38, 20, 84  # in pixels
POWERS = range(-1, 8)  # of two, along the axis
MEAN = "geometric mean"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{words}</text>'


def bar(origin: float, y: float, speedup: float, fp: str) -> str:
    end = origin + DOUBLING * min(max(math.log2(speedup), POWERS[0]), POWERS[-1])
    figure = f"{speedup:.2f}" if speedup < 2 else f"{speedup:.1f}"
    shape = f'<path d="M{origin} {y}H{end:.1f}" stroke="{COLOURS[fp]}" stroke-width="7"/>'
    return shape + text(max(origin, end) + 3, y + 3, figure, f'font-size="8" fill="{COLOURS[fp]}"')


def panel(origin: float, size: str, results: Sequence[Result], rows: dict[str, int]) -> Iterator[str]:
    yield text(origin, TOP - 24, f"{size} sizes", 'font-weight="bold"')
    for power in POWERS:
        x = origin + power * DOUBLING
        yield f'<path d="M{x} {TOP - 2}V{rows[MEAN] + LINE}" stroke="{"#e4e4e4" if power else "#555"}"/>'
        yield text(x, TOP - 7, f"{2**power:g}×", 'text-anchor="middle" fill="#555"')
    for offset, fp in zip((6, 14), COLOURS, strict=True):
        speedups = {label(r): r.speedup() for r in results if (r.case.size, r.case.fp) == (size, fp)}
        if speedups:
            speedups[MEAN] = geometric_mean(speedups.values())
        yield from (bar(origin, rows[name] + offset, speedup, fp) for name, speedup in speedups.items())


def chart(results: Sequence[Result]) -> str:
    """Of results from the study against compilers."""
    labels = {result.case.kernel: label(result) for result in results}
    shapes, rows, y = [], {}, TOP
    for family in dict.fromkeys(kernel.family for kernel in CATALOG if kernel.name in labels):
        shapes.append(text(8, y + 14, family, 'font-weight="bold"'))
        for name in (labels[kernel.name] for kernel in CATALOG if kernel.family == family and kernel.name in labels):
            y = rows[name] = y + LINE
        y += LINE
    rows[MEAN] = y + LINE // 2
    for name, y in rows.items():
        shapes.append(text(LABELS, y + 14, name, 'text-anchor="end"' + ' font-weight="bold"' * (name == MEAN)))
    sizes = [size for size in SIZES if any(result.case.size == size for result in results)]
    for index, size in enumerate(sizes):
        shapes += panel(LABELS + 12 + DOUBLING + index * PANEL, size, results, rows)
    shapes.append(text(8, 20, "Speed-up over the best of gcc, clang and Polly", 'font-size="14" font-weight="bold"'))
    keys = [f'<tspan fill="{colour}">■</tspan> {LEGEND[fp]}' for fp, colour in COLOURS.items()]
    shapes.append(text(8, 38, "\u2003".join(keys + ["† held out"] * any(result.held_out for result in results))))
    size = f'width="{LABELS + 12 + PANEL * len(sizes)}" height="{rows[MEAN] + 2 * LINE}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
