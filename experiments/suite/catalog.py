"""The kernels, with their families, sizes and operation counts."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

HERE = Path(__file__).resolve().parent
SIZES = ("large", "small")
Settings = dict[str, float]


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # of an element, in C
    extents: list[str]
    constant: bool


@dataclass(frozen=True)
class Kernel:
    name: str
    family: str
    operations: str  # additions, multiplications and the like in the source, as a formula of the sizes
    large: str
    small: str = ""
    scalars: str = ""  # the parameters that do not change with the size
    outputs: str = ""  # the arrays whose old contents it does not need
    requires: str = "True"  # of the sizes
    held_out: bool = False  # written without running the tuner, after it had been improved on the others
    original: "Kernel | None" = None  # of a variant
    own_text: str = ""  # of a kernel that has no file in kernels/

    @cached_property
    def text(self) -> str:
        return self.own_text or (HERE / "kernels" / f"{self.name}.c").read_text()

    @cached_property
    def signatures(self) -> dict[str, str]:
        return dict(re.findall(r"^void (\w+)\((.*?)\) {", self.text, re.MULTILINE | re.DOTALL))

    @property
    def function(self) -> str:
        return next(name for name in self.signatures if name != "init")

    def sizes(self, size: str) -> Settings:
        return parse_settings(self.large if size == "large" else self.small)

    def parameters(self, function: str) -> list[Parameter]:
        """A flat pointer has the extents of the original's array."""
        pattern = r"(const )?(\w+) (\*?)(\w+)((?:\[[^]]*\])*)"
        known = {p.name: p.extents for p in self.original.parameters(self.original.function)} if self.original else {}
        return [
            Parameter(name, element, known[name] if pointer else re.findall(r"\[([^]]*)\]", extents), bool(constant))
            for constant, element, pointer, name, extents in re.findall(pattern, self.signatures[function])
        ]


def parse_settings(text: str) -> Settings:
    return {name: float(value) for name, value in re.findall(r"(\w+)=([^,]+)", text)}


def settings_text(settings: Settings) -> str:
    return ",".join(f"{name}={value:.15g}" for name, value in settings.items())


def evaluate(formula: str, settings: Settings) -> float:
    """The formulas are the suite's own, and the extents in its kernels."""
    return float(eval(formula, {"__builtins__": {}}, settings))


CATALOG = [
    Kernel("gemm", "dense", "2*m*n*k", "m=700,n=700,k=700", "m=60,n=60,k=60", "alpha=1.5,beta=0.5"),
    Kernel("chain", "dense", "4*n**3", "n=550", "n=50", outputs="D"),
    Kernel("syrk", "dense", "n*n*k", "n=900,k=700", "n=80,k=60"),
    Kernel("trmm", "dense", "n*n*m", "n=750,m=750", "n=70,m=70"),
    Kernel("covariance", "dense", "n*m*m", "n=1000,m=650", "n=100,m=60", outputs="mean C"),
    Kernel("batched", "dense", "2*count*n**3", "count=20000,n=12", "count=60,n=12", outputs="C"),
    Kernel("gradient", "streaming", "4*m*n", "m=3500,n=3000", "m=180,n=150", outputs="r g"),
    Kernel("rank_one", "streaming", "4*n*n", "n=3200", "n=160", outputs="y"),
    Kernel("transpose", "streaming", "0", "m=2500,n=2300", "m=130,n=110", outputs="B"),
    Kernel("column_statistics", "streaming", "5*n*m", "n=5000,m=2000", "n=250,m=100", outputs="mean deviation largest"),
    Kernel("lu_dot", "solvers", "2*n**3/3", "n=900", "n=90"),
    Kernel("lu_right", "solvers", "2*n**3/3", "n=1300", "n=110"),
    Kernel("cholesky_dot", "solvers", "n**3/3", "n=1200", "n=110"),
    Kernel("trsm", "solvers", "n*n*m", "n=700,m=700", "n=70,m=70"),
    Kernel("gram_schmidt", "solvers", "2*m*n*n", "m=600,n=500", "m=70,n=60", outputs="R", requires="m>=n"),
    Kernel("levinson", "solvers", "2*n*n", "n=16000", "n=400", outputs="a"),
    Kernel("jacobi_1d", "stencils", "5*steps*n", "steps=80,n=2500000", "steps=40,n=4000", outputs="next"),
    Kernel("jacobi_2d", "stencils", "8*steps*n*n", "steps=40,n=1800", "steps=10,n=100", outputs="v"),
    Kernel("jacobi_3d", "stencils", "16*steps*n**3", "steps=15,n=160", "steps=8,n=22", outputs="v"),
    Kernel("gauss_seidel", "stencils", "6*steps*n*n", "steps=20,n=1300", "steps=8,n=80", "h=0.01"),
    Kernel("fdtd", "stencils", "11*steps*n*n", "steps=50,n=1400", "steps=12,n=90", "courant=0.5"),
    Kernel("wave", "stencils", "54*steps*n*n", "steps=15,n=2200", "steps=5,n=130", "dt=0.3"),
    Kernel("adi", "stencils", "28*steps*n*n", "steps=6,n=1200", "steps=3,n=70", "r=0.4", outputs="half"),
    Kernel("harris", "stencils", "66*h*w", "h=2400,w=3200", "h=100,w=130", outputs="response"),
    Kernel("shortest_paths", "dynamic programs", "2*n**3", "n=750", "n=70"),
    Kernel("alignment", "dynamic programs", "5*m*n", "m=5000,n=5000", "m=200,n=200", "gap=2", outputs="score"),
    Kernel("matrix_chain", "dynamic programs", "5*n**3/6", "n=1100", "n=100", outputs="cost"),
    Kernel(
        "convolution_layer",
        "applications",
        "18*batch*inputs*outputs*n*n",
        "batch=3,inputs=64,outputs=64,n=56",
        "batch=1,inputs=12,outputs=16,n=14",
        outputs="out",
    ),
    Kernel("softmax", "applications", "5*m*n", "m=4000,n=2500", "m=100,n=200", outputs="y"),
    Kernel("attention", "applications", "4*heads*n*n*d", "heads=8,n=520,d=64", "heads=2,n=60,d=32", outputs="out"),
    Kernel("nbody", "applications", "18*n*n", "n=8000", "n=250", "softening=0.0001", outputs="acceleration"),
    Kernel(
        "csr_product",
        "applications",
        "2*entries",
        "n=500000,entries=7000000",
        "n=1500,entries=21000",
        outputs="y",
        requires="entries>=n",
    ),
]
HELD_OUT = [
    Kernel("symm", "dense", "2*n*n*m", "n=650,m=600", "n=60,m=60", outputs="C"),
    Kernel("correlation", "dense", "n*m*m", "m=700,n=1000", "m=60,n=100", outputs="R"),
    Kernel("contraction", "dense", "2*(o*v)**3", "o=14,v=46", "o=4,v=15"),
    Kernel("row_statistics", "streaming", "5*m*n", "m=4000,n=2600", "m=120,n=200", outputs="mean variance range"),
    Kernel("cholesky_right", "solvers", "n**3/3", "n=1100", "n=110"),
    Kernel("recursive_blur", "stencils", "12*h*w", "h=3000,w=4000", "h=150,w=200", "alpha=0.3"),
    Kernel("unsharp", "stencils", "30*h*w", "h=2000,w=3000", "h=70,w=100", "amount=0.8", outputs="out"),
    Kernel("viterbi", "dynamic programs", "2*steps*n*n", "steps=800,n=500", "steps=60,n=50", outputs="score"),
    Kernel("layer_norm", "applications", "8*tokens*d", "tokens=13000,d=768", "tokens=100,d=192", outputs="y"),
    Kernel("nearest_centroid", "applications", "3*n*k*d", "n=100000,k=100,d=30", "n=800,k=16,d=12", outputs="label"),
    Kernel("histogram", "applications", "4*n", "n=12000000,bins=200", "n=25000,bins=50", "low=0.05,high=0.95", "count"),
]
CATALOG += [replace(kernel, held_out=True) for kernel in HELD_OUT]
KERNELS = {kernel.name: kernel for kernel in CATALOG}
