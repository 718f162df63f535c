"""The GPU benchmark's kernels: their arguments, and the same computations in PyTorch."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

torch: Any = importlib.import_module("torch")
Tensor = Any
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    name: str
    # What it is measured against: cuBLAS, the copy bandwidth, or naive CUDA and torch.compile.
    group: Literal["product", "streaming", "reuse"]
    scalars: dict[str, int | float]
    shapes: tuple[Shape, ...]
    # Takes the arrays, and changes them as the kernel does.
    peer: Callable[..., None]
    fp: str = "fma"
    double: bool = False
    scratch: int = 0  # arrays that the naive CUDA version needs

    @property
    def bytes(self) -> int:
        return sum(map(math.prod, self.shapes)) * (8 if self.double else 4)


def copy(source: Tensor, target: Tensor) -> None:
    target.copy_(source)


def sgemm(a: Tensor, b: Tensor, c: Tensor) -> None:
    c.addmm_(a, b, alpha=1.5)


def sgemm_transposed(a: Tensor, b: Tensor, c: Tensor) -> None:
    torch.mm(a, b.T, out=c)


def triad(x: Tensor, y: Tensor, z: Tensor) -> None:
    torch.add(x, y, alpha=1.5, out=z)


def dot(x: Tensor, y: Tensor, result: Tensor) -> None:
    torch.dot(x, y, out=result)


def transpose(a: Tensor, b: Tensor) -> None:
    b.copy_(a.T)


def laplace(a: Tensor, b: Tensor) -> None:
    b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1])


def heat(a: Tensor, b: Tensor) -> None:
    inner = slice(1, -1)
    for source, target in ((a, b), (b, a)) * 5:
        around = source[:-2, inner, inner] + source[2:, inner, inner] + source[inner, :-2, inner]
        around = around + source[inner, 2:, inner] + source[inner, inner, :-2] + source[inner, inner, 2:]
        target[inner, inner, inner] = 0.4 * source[inner, inner, inner] + 0.1 * around


def windows(array: Tensor, size: int) -> list[Tensor]:
    rows, columns = array.shape[0] - size + 1, array.shape[1] - size + 1
    return [array[u : u + rows, v : v + columns] for u in range(size) for v in range(size)]


def filter_(weights: Tensor, a: Tensor, b: Tensor) -> None:
    b[2:-2, 2:-2] = sum(weights[k // 5, k % 5] * window for k, window in enumerate(windows(a, 5)))


def unsharp(image: Tensor, sharp: Tensor) -> None:
    across = 0.25 * (image[:, :-2] + image[:, 2:]) + 0.5 * image[:, 1:-1]
    blurred = 0.25 * (across[:-2] + across[2:]) + 0.5 * across[1:-1]
    sharp[1:-1, 1:-1] = image[1:-1, 1:-1] + 1.5 * (image[1:-1, 1:-1] - blurred)


def corners(image: Tensor, response: Tensor) -> None:
    dx, dy = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    xx, xy, yy = (sum(windows(product, 3)) for product in (dx * dx, dx * dy, dy * dy))
    response[2:-2, 2:-2] = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy)


def minplus(a: Tensor, b: Tensor, c: Tensor) -> None:
    c.copy_(torch.minimum(c, (a[:, :, None] + b[None]).amin(1)))


def nbody(x: Tensor, y: Tensor, z: Tensor, mass: Tensor, *accelerations: Tensor) -> None:
    distances = [axis[None] - axis[:, None] for axis in (x, y, z)]
    pull = mass * torch.rsqrt(sum(distance * distance for distance in distances) + 0.01) ** 3
    for acceleration, distance in zip(accelerations, distances, strict=True):
        acceleration.copy_((pull * distance).sum(1))


def cases(shrink: int) -> dict[str, Case]:
    """By name, with the sides of the arrays divided by `shrink`. The first only measures the device."""
    side, pixels, cells, bodies, length = (size // shrink for size in (4096, 8192, 384, 65536, (1 << 26) // shrink))
    matrix, image, vector, half = (side, side), (pixels, pixels), (length,), side // 2
    product: dict[str, int | float] = {"m": side, "n": side, "k": side}
    plane: dict[str, int | float] = {"m": pixels, "n": pixels}
    listed = [
        Case("copy", "streaming", {}, ((4 * length,),) * 2, copy),
        Case("sgemm", "product", {**product, "alpha": 1.5}, (matrix,) * 3, sgemm),
        Case("sgemm_transposed", "product", product, (matrix,) * 3, sgemm_transposed),
        Case("triad", "streaming", {"n": length, "alpha": 1.5}, (vector,) * 3, triad),
        Case("dot", "streaming", {"n": length}, (vector, vector, ()), dot, double=True),
        Case("transpose", "streaming", plane, (image,) * 2, transpose),
        Case("laplace", "streaming", plane, (image,) * 2, laplace),
        Case("heat", "reuse", {"steps": 5, "n": cells}, ((cells,) * 3,) * 2, heat),
        Case("filter", "reuse", plane, ((5, 5), image, image), filter_),
        Case("unsharp", "reuse", {**plane, "gain": 1.5}, (image,) * 2, unsharp, scratch=2),
        Case("corners", "reuse", plane, (image,) * 2, corners, scratch=2),
        Case("minplus", "reuse", {"n": half}, ((half, half),) * 3, minplus),
        Case("nbody", "reuse", {"n": bodies}, ((bodies,),) * 7, nbody, fp="fast"),
    ]
    return {case.name: case for case in listed}
