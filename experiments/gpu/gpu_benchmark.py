#!/usr/bin/env python3
"""Tunes each kernel for arrays that live on the GPU, and races the applied library against its peers.

Needs a GPU, nvcc and PyTorch. All are timed alike, on PyTorch's stream, and must agree on their results.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cases import CASES, Case, Tensor, torch

HERE = Path(__file__).resolve().parent
Call = Callable[..., None]


def seconds_of(call: Callable[[], object]) -> float:
    """The median of nine timings, each of enough calls in a row to hide the cost of launching."""

    def timed(count: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(count):
            call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / count

    timed(1)
    count = max(1, min(50, round(0.01 / timed(2))))
    return statistics.median(timed(count) for _ in range(9))


def copy_bandwidth() -> float:
    """In bytes read and written per second."""
    source = torch.rand(1 << 28, device="cuda")
    target = torch.empty_like(source)
    return 2 * float(source.nbytes) / seconds_of(lambda: target.copy_(source))


def library_call(library: Path, case: Case, scratch: int = 0) -> Call:
    function = getattr(ctypes.CDLL(str(library)), case.name)
    scalars = [ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_float(value) for value in case.scalars]
    spare = [torch.zeros(case.shapes[0], device="cuda") for _ in range(scratch)]

    def call(*arrays: Tensor) -> None:
        pointers = [array.data_ptr() for array in arrays]
        pointers += [torch.cuda.current_stream().cuda_stream, *(array.data_ptr() for array in spare)]
        status = function(*scalars, *map(ctypes.c_void_p, pointers))
        if status != 0:
            raise RuntimeError(f"{library.name}: {case.name} returned {status}")

    return call


def tune(options: argparse.Namespace, case: Case) -> tuple[Path, dict[str, Any]]:
    kernel = HERE / "kernels" / f"{case.name}.ir"
    schedule, library = options.work / f"{case.name}.yaml", options.work / f"{case.name}.so"
    schedule.unlink(missing_ok=True)
    common = [str(kernel), "--resident", "--fp", case.fp, "-q"]
    search = [options.tune, *common, "--budget", options.budget, "--json", "-o", schedule]
    summary = json.loads(subprocess.run(search, check=True, stdout=subprocess.PIPE).stdout)
    subprocess.run([options.tune, "apply", *common, schedule, "-o", library], check=True)
    return library, summary


def race(case: Case, calls: dict[str, Call]) -> dict[str, float]:
    dtype = torch.float64 if case.double else torch.float32
    inputs = [torch.rand(shape, device="cuda", dtype=dtype) for shape in case.shapes]
    times, expected = {}, None
    for name, call in calls.items():
        arrays = [array.clone() for array in inputs]
        call(*arrays)
        expected = expected or [array.clone() for array in arrays]
        for array, wanted in zip(arrays, expected, strict=True):
            error = float((array - wanted).abs().max() / wanted.abs().max())
            if not error < 1e-3:
                raise RuntimeError(f"{case.name}: {name} is off by {error:.2g}")
        times[name] = seconds_of(lambda call=call, arrays=arrays: call(*arrays))  # type: ignore[misc]
    return times


def run_case(options: argparse.Namespace, case: Case, naive: Path, bandwidth: float) -> dict[str, Any]:
    library, summary = tune(options, case)
    calls = {"nestune": library_call(library, case)}
    if case.group == "reuse":
        calls["naive"] = library_call(naive, case, case.scratch)
    if case.group != "reuse":
        calls["torch"] = case.peer
    elif not options.no_compile:
        calls["torch.compile"] = torch.compile(case.peer)
    times = race(case, calls)
    ratios = {name: seconds / times["nestune"] for name, seconds in times.items() if name != "nestune"}
    if case.group == "streaming":
        moved = sum(torch.Size(shape).numel() for shape in case.shapes) * (8 if case.double else 4)
        ratios["copy bandwidth"] = moved / times["nestune"] / bandwidth
    against = ", ".join(f"{ratio:.2f}x {name}" for name, ratio in ratios.items())
    print(f"{case.name:17} {times['nestune'] * 1e3:8.3f} ms  {summary['trials']:4} candidates  {against}", flush=True)
    kept = {key: summary[key] for key in ("trials", "outcomes", "steps")}
    return {"kernel": case.name, "group": case.group, "seconds": times, "ratios": ratios, **kept}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="which to run (all)")
    programs = [HERE.parents[1] / folder / "tune" for folder in ("bin", "build")]
    parser.add_argument("--tune", default=next(filter(Path.exists, programs), "tune"))
    parser.add_argument("--budget", default="30s", help="for each kernel")
    parser.add_argument("--work", type=Path, help="where schedules, journals and results.json go")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    options.work = (options.work or Path(tempfile.mkdtemp(prefix="nestune-gpu-"))).resolve()
    options.work.mkdir(parents=True, exist_ok=True)

    naive = options.work / "naive.so"
    subprocess.run(
        ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", HERE / "naive.cu", "-o", naive], check=True
    )
    torch.backends.cuda.matmul.allow_tf32 = False
    bandwidth, device = copy_bandwidth(), torch.cuda.get_device_name()
    print(f"{device}, PyTorch {torch.__version__}; a copy moves {bandwidth / 1e9:.0f} GB/s", flush=True)
    results: list[dict[str, Any]] = []
    report = {
        "device": device,
        "torch": torch.__version__,
        "budget": options.budget,
        "copy_bytes_per_second": bandwidth,
    }
    chosen = [case for case in CASES if case.name in options.kernels or not options.kernels]
    for case in chosen:
        try:
            results.append(run_case(options, case, naive, bandwidth))
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(f"{case.name:17} FAILED: {error}", flush=True)
        (options.work / "results.json").write_text(json.dumps({**report, "results": results}, indent=1) + "\n")
    if len(results) < len(chosen):
        raise SystemExit("some kernels failed")
    for peer in ("naive", "torch.compile"):
        ratios = [result["ratios"][peer] for result in results if peer in result["ratios"]]
        if ratios:
            print(f"geometric mean over {peer}: {statistics.geometric_mean(ratios):.2f}x")
    print(f"schedules and results.json are in {options.work}")


if __name__ == "__main__":
    main()
