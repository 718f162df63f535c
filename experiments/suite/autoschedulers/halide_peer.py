"""Each of Halide's CPU autoschedulers, and then Halide's own recipe for autotuning until the budget ends: batches of
randomised Adams2019 schedules, whose times retrain its cost model."""

import ctypes
import importlib
import itertools
import math
import multiprocessing
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from suite.autoschedulers import contender, inputs_of, written_part
from suite.autoschedulers.pipelines import PIPELINES, Formula
from suite.catalog import Settings
from suite.native import THREADS
from suite.race import Race
from suite.workload import Array, Workload

hl: Any = importlib.import_module("halide")
HOME = Path(hl.install_dir())
TARGET = hl.get_host_target().with_feature(hl.TargetFeature.NoBoundsQuery)
BATCH = 32
# A schedule whose tiles overrun a buffer fails an assertion. It then writes nothing, and so counts as wrong.
IGNORE_ERROR = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)(lambda context, message: None)
Layout = tuple[str, Sequence[int]]  # an element type and a shape
Choice = tuple[str, dict[str, object]]  # an autoscheduler and its parameters


class Stage:
    """A Func or an ImageParam with its subscripts in C's order; Halide has the innermost first."""

    def __init__(self, func: Any) -> None:
        self.func = func

    def __call__(self, *subscripts: Any) -> Any:
        return self.func[subscripts[::-1]]


class Halide:
    def __init__(self) -> None:
        self.variables = [hl.Var(name) for name in "xyzw"]

    def stage(self, name: str, shape: Sequence[int], element: Formula) -> Stage:
        func, point = hl.Func(name), tuple(self.variables[: len(shape)])
        func[point] = element(*point[::-1])
        return Stage(func)

    def reduce(self, name: str, shape: Sequence[int], how: str, over: Sequence[int], term: Formula) -> Stage:
        func, point = hl.Func(name), tuple(self.variables[: len(shape)])
        domain = hl.RDom([(0, extent) for extent in over[::-1]])
        value = term(*point[::-1], *(domain[axis] for axis in reversed(range(len(over)))))
        element = (value + 0).type()
        func[point] = hl.cast(element, 0) if how == "sum" else element.min()
        func[point] = func[point] + value if how == "sum" else hl.max(func[point], value)
        return Stage(func)

    def exp(self, shape: Sequence[int], array: Formula) -> Stage:
        return self.stage("power", shape, lambda *point: hl.fast_exp(array(*point)))

    def relu(self, value: Any) -> Any:
        return hl.max(value, 0)


def fix_layout(buffer: Any, shape: Sequence[int]) -> None:
    """Tells the autoscheduler the sizes, and lets the compiler rely on them and on alignment."""
    buffer.set_estimates([(0, extent) for extent in shape[::-1]])
    buffer.set_host_alignment(64)
    for axis, extent in enumerate(shape[::-1]):
        buffer.dim(axis).set_bounds(0, extent).set_stride(math.prod(shape[len(shape) - axis :]))


def plugin(autoscheduler: str) -> Path:
    return next(HOME.glob(f"lib*/libautoschedule_{autoscheduler.lower()}.so"))


def trained_weights() -> bytes:
    """Retraining starts from a file of Adams2019's weights, which the wheel holds only inside the plugin."""
    code = plugin("Adams2019").read_bytes()
    return code[code.rindex(b"1fwh") :]


def compile_sample(
    kernel: str, settings: Settings, inputs: dict[str, Layout], outputs: dict[str, Layout], choice: Choice, path: Path
) -> bool:
    """False if the autoscheduler cannot handle the pipeline."""
    types = {"float32": hl.Float(32), "float64": hl.Float(64)}
    images = {name: hl.ImageParam(types[dtype], len(shape), f"{name}_") for name, (dtype, shape) in inputs.items()}
    halide = Halide()
    stages: Any = PIPELINES[kernel](halide, {name: Stage(image) for name, image in images.items()}, settings)
    for name, (_, shape) in inputs.items():
        fix_layout(images[name], shape)
    for name, (_, shape) in outputs.items():
        if stages[name].func.has_update_definition():  # only a stage before the last can keep its sums in registers
            stages[name] = halide.stage(f"{name}_copy", shape, stages[name])
        stages[name].func.set_estimates([(0, extent) for extent in shape[::-1]])
        fix_layout(stages[name].func.output_buffer(), shape)
    pipeline, (name, parameters) = hl.Pipeline([stages[name].func for name in outputs]), choice
    hl.load_plugin(str(plugin(name)))
    texts = {key: str(value) for key, value in (parameters | {"parallelism": THREADS}).items()}
    try:
        scheduled = pipeline.apply_autoscheduler(TARGET, hl.AutoschedulerParams(name, texts))
        target = TARGET.with_feature(hl.TargetFeature.NoRuntime)
        pipeline.compile_to_object(str(path.with_suffix(".o")), list(images.values()), "kernel", target)
    except hl.HalideError:
        return False
    path.with_suffix(".features").write_bytes(bytes(scheduled.featurization))
    link(path.with_suffix(".o"), path, path.parent / "runtime.so")
    return True


def link(code: Path, library: Path, *needed: Path) -> None:
    subprocess.run(["gcc", "-shared", code, "-Wl,--no-as-needed", *needed, "-o", library, "-lm"], check=True)


def choices(batch: int, weights: Path) -> list[Choice]:
    model: dict[str, object] = {"weights_path": weights}
    samples: list[Choice] = [("Adams2019", model | {"beam_size": 32})]
    if batch == 0:
        samples += [("Mullapudi2016", {}), ("Li2018", {})]
    greedy = model | {"beam_size": 1, "random_dropout": 1}
    return samples + [("Adams2019", greedy | {"random_dropout_seed": BATCH * batch + n}) for n in range(1, BATCH)]


def add_sample(library: Path, seconds: float) -> None:
    files = [library.with_suffix(".features"), seconds, 0, library.stem, library.with_suffix(".sample")]
    subprocess.run([HOME / "bin/featurization_to_sample", *map(str, files)], check=True)


def retrain(weights: Path) -> None:
    options = [f"--epochs={BATCH}", "--rates=0.0001", f"--num_cores={THREADS}", f"--weights_out={weights}"]
    options += [f"--best_{what}={weights.parent}/best.{what}" for what in ("benchmark", "schedule")]
    options += [f"--initial_weights={weights}"]
    samples = "".join(f"{sample}\n" for sample in weights.parent.glob("*.sample"))
    program = HOME / "bin/adams2019_retrain_cost_model"
    subprocess.run([program, *options], input=samples, text=True, check=True)


def search(workload: Workload, budget: float, folder: Path) -> str:
    hl.compile_standalone_runtime(str(folder / "runtime.o"), TARGET)
    link(folder / "runtime.o", folder / "runtime.so")  # all samples share it, and so one pool of threads
    inputs = {name: (array.dtype.name, array.shape) for name, array in inputs_of(workload).items()}
    parts = {name: written_part(workload, workload.initial[name]) for name in workload.copies}
    outputs = {name: (part.dtype.name, part.shape) for name, part in parts.items()}
    compile_to = partial(compile_sample, workload.kernel.name, workload.settings, inputs, outputs)
    deadline, weights, numbers = time.monotonic() + budget, folder / "model.weights", itertools.count()
    weights.write_bytes(trained_weights())
    timed: list[tuple[float, Path, str]] = []
    with ProcessPoolExecutor(THREADS, multiprocessing.get_context("spawn")) as pool:
        for batch in itertools.count():
            waiting = choices(batch, weights)
            while waiting and (time.monotonic() < deadline or not timed):
                group, waiting = waiting[: 2 * THREADS], waiting[2 * THREADS :]
                libraries = [folder / f"{next(numbers)}.so" for _ in group]
                compiled = list(pool.map(compile_to, group, libraries))
                for (name, _), library in itertools.compress(zip(group, libraries, strict=True), compiled):
                    race = Race({name: contender("Halide", workload, library)}, turn=0.02).run(1)
                    if not race.wrong:
                        timed.append((race.seconds[name], library, name))
                        if name == "Adams2019":
                            add_sample(library, race.seconds[name])
            if time.monotonic() >= deadline:
                break
            retrain(weights)
    _, best, name = min(timed)
    best.rename(folder / "best.so")
    return f"Halide: {name}, of {len(timed)} schedules"


class Buffer(ctypes.Structure):
    """A halide_buffer_t of reals."""

    _fields_ = [
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("axes", ctypes.POINTER(ctypes.c_int32)),  # the start, extent, stride and flags of each
        ("padding", ctypes.c_void_p),
    ]


def buffer_of(array: Array) -> Buffer:
    axes = [(0, array.shape[axis], array.strides[axis] // array.itemsize, 0) for axis in reversed(range(array.ndim))]
    numbers = (ctypes.c_int32 * (4 * array.ndim))(*itertools.chain(*axes))
    return Buffer(host=array.ctypes.data, code=2, bits=8 * array.itemsize, lanes=1, dimensions=array.ndim, axes=numbers)


def load(library: Path, inputs: Sequence[Array], outputs: Sequence[Array]) -> Callable[[], object]:
    code = ctypes.CDLL(str(library))
    code.halide_set_error_handler(IGNORE_ERROR)
    return partial(code.kernel, *(ctypes.byref(buffer_of(a)) for a in [*inputs, *outputs]))
