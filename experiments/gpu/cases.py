"""The GPU benchmark's kernels: their arguments, and the same computations in PyTorch."""

import importlib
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
    scalars: tuple[int | float, ...]
    shapes: tuple[Shape, ...]
    # Takes the arrays, and changes them as the kernel does.
    peer: Callable[..., None]
    fp: str = "fma"
    double: bool = False
    scratch: int = 0  # arrays that the naive CUDA version needs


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


MATRIX, IMAGE, VECTOR = (4096, 4096), (8192, 8192), (1 << 26,)

CASES = [
    Case("sgemm", "product", (4096, 4096, 4096, 1.5), (MATRIX,) * 3, sgemm),
    Case("sgemm_transposed", "product", (4096, 4096, 4096), (MATRIX,) * 3, sgemm_transposed),
    Case("triad", "streaming", (*VECTOR, 1.5), (VECTOR,) * 3, triad),
    Case("dot", "streaming", VECTOR, (VECTOR, VECTOR, ()), dot, double=True),
    Case("transpose", "streaming", IMAGE, (IMAGE,) * 2, transpose),
    Case("laplace", "streaming", IMAGE, (IMAGE,) * 2, laplace),
    Case("heat", "reuse", (5, 384), ((384, 384, 384),) * 2, heat),
    Case("filter", "reuse", IMAGE, ((5, 5), IMAGE, IMAGE), filter_),
    Case("unsharp", "reuse", (*IMAGE, 1.5), (IMAGE,) * 2, unsharp, scratch=2),
    Case("corners", "reuse", IMAGE, (IMAGE,) * 2, corners, scratch=2),
    Case("minplus", "reuse", (2048,), ((2048, 2048),) * 3, minplus),
    Case("nbody", "reuse", (65536,), ((65536,),) * 7, nbody, fp="fast"),
]
