"""Kernels beside the catalog, for single studies: retyped ones, other products, images, and one very long file."""

import itertools
from dataclasses import replace
from pathlib import Path
from string import Template

from suite.catalog import KERNELS, Kernel

HERE = Path(__file__).resolve().parent
GEMM = KERNELS["gemm"]


def variant(original: str, suffix: str, text: str = "", large: str = "") -> Kernel:
    kernel = KERNELS[original]
    name = f"{original}_{suffix}"
    return replace(
        kernel, name=name, own_text=text or kernel.text, large=large or kernel.large, small="", original=kernel
    )


def from_file(kernel: Kernel) -> Kernel:
    return replace(kernel, own_text=(HERE / f"{kernel.name}.c").read_text())


def rewritten(original: str, suffix: str) -> Kernel:
    """From a file here, with the original's `init`."""
    init = KERNELS[original].text.partition("\nvoid init(")[1:]
    return variant(original, suffix, "".join([(HERE / f"{original}_{suffix}.c").read_text(), *init]))


def edited(original: str, suffix: str, edits: dict[str, str]) -> Kernel:
    """Its function is renamed too, since its signature is another."""
    text = KERNELS[original].text.replace(f"void {original}(", f"void {original}_{suffix}(")
    for old, new in edits.items():
        assert old in text, f"{original} no longer holds {old}"
        text = text.replace(old, new)
    return variant(original, suffix, text)


def reordered_product(order: str) -> Kernel:
    extents = {"i": "m", "j": "n", "p": "k"}
    loops = " ".join(f"for (int {counter} = 0; {counter} < {extents[counter]}; {counter}++)" for counter in order)
    scaling = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) C[i][j] *= beta;"
    body = f"  {scaling}\n  {loops} C[i][j] += alpha * A[i][p] * B[p][j];\n"
    return variant("gemm", order, f"void gemm({GEMM.signatures['gemm']}) {{\n{body}}}\n")


def shaped_product(suffix: str, m: int, n: int, k: int) -> Kernel:
    return variant("gemm", suffix, large=f"m={m},n={n},k={k}")


def many_nests(count: int) -> Kernel:
    """The five nests of nests.txt, of four statements each, over and over on seven arrays."""
    arrays, nests = "ABCDEFG", (HERE / "nests.txt").read_text().split("\n\n")
    body = "\n".join(
        Template(nests[index % 5]).substitute(a=arrays[index % 7], b=arrays[(index + 1) % 7], c=arrays[(index + 3) % 7])
        for index in range(count)
    )
    parameters = ", ".join(f"double {array}[n][n]" for array in arrays)
    text = f"void nests(int n, double x[n], {parameters}) {{\n{body}\n}}\n"
    return Kernel(f"nests_{count}", "", "0", "n=200", own_text=text)


GEMM_F32 = edited("gemm", "f32", {"double": "float"})
RETYPED = [
    *(reordered_product("".join(order)) for order in itertools.permutations("ijp")),
    edited("gemm", "transposed", {"B[k][n]": "B[n][k]", "B[p][j]": "B[j][p]"}),
    rewritten("gemm", "flat"),
    GEMM_F32,
    replace(edited("gemm", "i32", {"double": "int"}), scalars="alpha=3,beta=2"),
    shaped_product("512", 512, 512, 512),
    shaped_product("701", 701, 701, 701),
    rewritten("gradient", "scalars"),
    rewritten("lu_right", "columns"),
    rewritten("trsm", "scalars"),
    rewritten("jacobi_2d", "flat"),
    variant("jacobi_2d", "2048", large="steps=40,n=2048"),
    variant("jacobi_2d", "1801", large="steps=40,n=1801"),
    edited("shortest_paths", "f32", {"int distance": "float distance"}),
]
SQUARE_PRODUCTS = [
    shaped_product("square", 1200, 1200, 1200),
    replace(GEMM_F32, name="gemm_square_f32", large="m=1200,n=1200,k=1200"),
]
OTHER_PRODUCTS = [
    shaped_product("tall", 20000, 16, 200),
    shaped_product("wide", 16, 4000, 500),
    shaped_product("shallow", 1500, 1500, 8),
    shaped_product("deep", 24, 24, 50000),
    shaped_product("tiny", 12, 12, 12),
    shaped_product("small", 48, 48, 48),
    shaped_product("odd", 131, 257, 67),
    from_file(Kernel("dense_layer", "dense", "2*m*n*k", "m=4000,n=500,k=128")),
]
SLOW_PRODUCT = shaped_product("slow", 2000, 2000, 2000)
SMALL_PRODUCT = shaped_product("64", 64, 64, 64)
IMAGES = [
    from_file(Kernel("blur", "images", "2*h*w*size*size", "h=2000,w=2000", "h=200,w=200", "size=5")),
    from_file(Kernel("sharpen", "images", "7*h*w", "h=3000,w=4000", "h=200,w=400", "threshold=100")),
    from_file(Kernel("smooth", "images", "4*n*n", "n=3000", "n=300")),
    from_file(Kernel("flip", "images", "0", "h=2500,w=2300", "h=503,w=601")),
]
