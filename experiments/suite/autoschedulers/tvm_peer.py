"""TVM's MetaSchedule, with its own space, evolutionary search and cost model, until the budget ends."""

import importlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from suite.autoschedulers import inputs_of
from suite.autoschedulers.pipelines import PIPELINES, Formula
from suite.native import THREADS
from suite.workload import Array, Workload

tvm: Any = importlib.import_module("tvm")
te: Any = importlib.import_module("tvm.te")
topi: Any = importlib.import_module("tvm.topi")
meta: Any = importlib.import_module("tvm.s_tir.meta_schedule")
derived_object: Any = importlib.import_module("tvm.ir.utils").derived_object
BATCH = 32
NOT_TIMED = 1e9  # a candidate that did not run is recorded with more seconds than this


class Tensors:
    def stage(self, name: str, shape: Sequence[int], element: Formula) -> Any:
        return te.compute(shape, lambda *point: element(*point), name=name)

    def reduce(self, name: str, shape: Sequence[int], how: str, over: Sequence[int], term: Formula) -> Any:
        axes = [te.reduce_axis((0, extent), f"r{index}") for index, extent in enumerate(over)]
        return self.stage(name, shape, lambda *point: getattr(te, how)(term(*point, *axes), axis=axes))

    def exp(self, shape: Sequence[int], array: Formula) -> Any:
        return topi.fast_exp(array)

    def relu(self, value: Any) -> Any:
        return te.max(value, 0.0)


def import_intrinsics() -> None:
    """Only the host's: those of other machines take half a minute."""
    other_cpu = "arm_cpu" if os.uname().machine == "x86_64" else "x86"
    for machine in ("cuda", "rocm", "hexagon", "riscv_cpu", other_cpu):
        sys.modules[f"tvm.s_tir.tensor_intrin.{machine}"] = ModuleType(machine)
    importlib.import_module("tvm.s_tir.tensor_intrin")


def builder_until(deadline: float, folder: Path) -> Any:
    """TVM's own builder starts new processes for each batch, and each would spend half a minute on imports. This one
    builds the same code in threads."""

    built = itertools.count()

    def build_one(given: Any) -> Any:
        if next(built) >= THREADS and time.monotonic() > deadline:
            return meta.builder.BuilderResult(None, "out of time")
        library = f"{tempfile.mkdtemp(dir=folder)}/candidate.so"  # TVM removes the folder when it has run
        try:
            tvm.tirx.build(given.mod, target=given.target).export_library(library)
        except (RuntimeError, ValueError) as error:
            return meta.builder.BuilderResult(None, str(error))
        return meta.builder.BuilderResult(library, None)

    def build(_: Any, batch: Sequence[Any]) -> list[Any]:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(build_one, batch))

    return derived_object(type("Builder", (meta.builder.PyBuilder,), {"build": build}))()


def stopper_at(deadline: float) -> Any:
    def apply(*_: Any) -> None:
        if time.monotonic() > deadline:
            raise RuntimeError("out of time")

    return derived_object(type("Stopper", (meta.measure_callback.PyMeasureCallback,), {"apply": apply}))()


def search(workload: Workload, budget: float, folder: Path) -> str:
    """The clock starts once TVM has loaded, and the candidates that are built by the end are still timed."""
    import_intrinsics()
    inputs = {name: te.placeholder(a.shape, a.dtype.name, name=f"{name}_") for name, a in inputs_of(workload).items()}
    stages = PIPELINES[workload.kernel.name](Tensors(), inputs, workload.settings)
    function = te.create_prim_func([*inputs.values(), *(stages[name] for name in workload.copies)])
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": THREADS, "fast-math": True})
    database = meta.database.JSONDatabase(work_dir=str(folder))
    # The defaults are for hours on many cores. In a minute they would measure one batch, and never consult the model.
    model = meta.cost_model.XGBModel(num_warmup_samples=BATCH)
    population = min(512, max(BATCH, int(2 * budget)))
    strategy = meta.search_strategy.EvolutionarySearch(population_size=population, init_min_unmeasured=BATCH // 2)
    runner = meta.runner.LocalRunner(evaluator_config=meta.runner.EvaluatorConfig(number=1, min_repeat_ms=20))
    deadline = time.monotonic() + budget
    try:
        meta.tune_tir(
            function,
            target,
            str(folder),
            max_trials_global=10**6,
            num_trials_per_iter=BATCH,
            strategy=strategy,
            builder=builder_until(deadline, folder),
            runner=runner,
            database=database,
            cost_model=model,
            measure_callbacks=[*meta.MeasureCallback.create("default"), stopper_at(deadline)],
            num_tuning_cores=THREADS,
            seed=1,
        )
    except RuntimeError:  # TVM turns any exception of a callback into this one
        if time.monotonic() < deadline:
            raise
    schedule = meta.tir_integration.compile_tir(database, function, target)
    tvm.tirx.build(schedule.mod, target=target).export_library(str(folder / "best.so"))
    timed = [record for record in database.get_all_tuning_records() if float(record.run_secs[0]) < NOT_TIMED]
    return f"TVM: {len(timed)} schedules"


def load(library: Path, inputs: Sequence[Array], outputs: Sequence[Array]) -> Callable[[], object]:
    return partial(tvm.runtime.load_module(str(library)).main, *map(tvm.runtime.from_dlpack, [*inputs, *outputs]))
