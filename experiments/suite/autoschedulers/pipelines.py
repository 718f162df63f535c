"""The kernels as stages of whole arrays, written once for Halide and TVM. Subscripts are in C's order."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from suite.catalog import Settings

Formula = Callable[..., Any]  # from subscripts to an element; an array is one too
Arrays = dict[str, Formula]


class Language(Protocol):
    def stage(self, name: str, shape: Sequence[int], element: Formula) -> Formula: ...

    def reduce(self, name: str, shape: Sequence[int], how: str, over: Sequence[int], term: Formula) -> Formula:
        """`how` is sum or max. `term` takes the stage's subscripts, and then one for each extent in `over`."""

    def exp(self, shape: Sequence[int], array: Formula) -> Formula:
        """The language's fast approximation, of a stage."""

    def relu(self, value: Any) -> Any: ...


def extents(settings: Settings, names: str) -> list[int]:
    return [int(settings[name]) for name in names.split()]


def gemm(use: Language, given: Arrays, settings: Settings) -> Arrays:
    m, n, k = extents(settings, "m n k")
    a, b, c, alpha, beta = given["A"], given["B"], given["C"], settings["alpha"], settings["beta"]
    product = use.reduce("product", [m, n], "sum", [k], lambda i, j, p: a(i, p) * b(p, j))
    return {"C": use.stage("result", [m, n], lambda i, j: alpha * product(i, j) + beta * c(i, j))}


def batched(use: Language, given: Arrays, settings: Settings) -> Arrays:
    (count, n), a, b = extents(settings, "count n"), given["A"], given["B"]
    return {"C": use.reduce("product", [count, n, n], "sum", [n], lambda s, i, j, k: a(s, i, k) * b(s, k, j))}


def gradient(use: Language, given: Arrays, settings: Settings) -> Arrays:
    (m, n), a, x, b = extents(settings, "m n"), given["A"], given["x"], given["b"]
    product = use.reduce("product", [m], "sum", [n], lambda i, j: a(i, j) * x(j))
    r = use.stage("residual", [m], lambda i: product(i) - b(i))
    return {"r": r, "g": use.reduce("gradient", [n], "sum", [m], lambda j, i: a(i, j) * r(i))}


def harris(use: Language, given: Arrays, settings: Settings) -> Arrays:
    """Each stage starts at 0, so the response is the middle of the C kernel's."""
    (h, w), image = extents(settings, "h w"), given["image"]
    inner, middle = [h - 2, w - 2], [h - 4, w - 4]

    def smooth(difference: Formula) -> Any:
        return difference(0) + 2 * difference(1) + difference(2)

    def window(name: str, a: Formula, b: Formula) -> Formula:
        product = use.stage(name, inner, lambda y, x: a(y, x) * b(y, x))
        offsets = [(dy, dx) for dy in range(3) for dx in range(3)][1:]
        return use.stage(
            f"{name}_sum", middle, lambda y, x: sum((product(y + dy, x + dx) for dy, dx in offsets), product(y, x))
        )

    gx = use.stage("gx", inner, lambda y, x: smooth(lambda d: image(y + d, x + 2) - image(y + d, x)))
    gy = use.stage("gy", inner, lambda y, x: smooth(lambda d: image(y + 2, x + d) - image(y, x + d)))
    xx, xy, yy = window("xx", gx, gx), window("xy", gx, gy), window("yy", gy, gy)
    trace = use.stage("trace", middle, lambda y, x: xx(y, x) + yy(y, x))
    determinant = use.stage("determinant", middle, lambda y, x: xx(y, x) * yy(y, x) - xy(y, x) * xy(y, x))
    return {"response": use.stage("score", middle, lambda y, x: determinant(y, x) - trace(y, x) * trace(y, x) / 25)}


def convolution_layer(use: Language, given: Arrays, settings: Settings) -> Arrays:
    shape, window = extents(settings, "batch outputs n n"), [*extents(settings, "inputs"), 3, 3]
    image, weight, bias = given["in"], given["weight"], given["bias"]
    sums = use.reduce(
        "sums", shape, "sum", window, lambda b, o, y, x, c, dy, dx: weight(o, c, dy, dx) * image(b, c, y + dy, x + dx)
    )
    return {"out": use.stage("activation", shape, lambda b, o, y, x: use.relu(sums(b, o, y, x) + bias(o)))}


def softmax(use: Language, given: Arrays, settings: Settings) -> Arrays:
    (m, n), x = extents(settings, "m n"), given["x"]
    top = use.reduce("top", [m], "max", [n], x)
    power = use.exp([m, n], use.stage("lowered", [m, n], lambda i, j: x(i, j) - top(i)))
    total = use.reduce("total", [m], "sum", [n], power)
    return {"y": use.stage("share", [m, n], lambda i, j: power(i, j) / total(i))}


PIPELINES = {pipeline.__name__: pipeline for pipeline in (gemm, batched, gradient, harris, convolution_layer, softmax)}
