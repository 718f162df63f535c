"""One contestant of one row, in a process of its own: a fault spoils a CUDA context for good, and a compiler may hang.

    contestant.py CASE SHRINK torch|torch.compile|LIBRARY RESULT.json

It gets ready at once, and runs when its standard input closes. All are timed alike, on PyTorch's stream.
"""

import ctypes
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from cases import Case, Tensor, cases, torch

SAMPLED_ELEMENTS = 1 << 16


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


def library_call(library: str, case: Case) -> Callable[..., None]:
    """Only naive CUDA takes the scratch arrays after the stream."""
    function = getattr(ctypes.CDLL(library), case.name)
    scalars = [(ctypes.c_int64(x) if isinstance(x, int) else ctypes.c_float(x)) for x in case.scalars.values()]
    scratch = [torch.zeros(case.shapes[0], device="cuda") for _ in range(case.scratch)]
    stream = torch.cuda.current_stream().cuda_stream

    def call(*arrays: Tensor) -> None:
        pointers = [*(array.data_ptr() for array in arrays), stream, *(array.data_ptr() for array in scratch)]
        status = function(*scalars, *map(ctypes.c_void_p, pointers))
        if status != 0:
            raise RuntimeError(f"{case.name} returned the status {status}")

    return call


def sample(array: Tensor) -> list[float]:
    """The same elements in every contestant."""
    torch.manual_seed(2)
    places = torch.randint(array.numel(), (min(array.numel(), SAMPLED_ELEMENTS),), device="cuda")
    return list(array.flatten()[places].tolist())


def main(name: str, shrink: str, contestant: str, result: str) -> None:
    case = cases(int(shrink))[name]
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.manual_seed(1)
    dtype = torch.float64 if case.double else torch.float32
    arrays = [torch.rand(shape, dtype=dtype, device="cuda") for shape in case.shapes]
    call = case.peer
    if contestant == "torch.compile":
        call = torch.compile(call, dynamic=False)
        call(*(array.clone() for array in arrays))
    torch.cuda.synchronize()
    sys.stdin.read()
    if contestant.endswith(".so"):
        call = library_call(contestant, case)
    call(*arrays)
    samples = [sample(array) for array in arrays]
    seconds = seconds_of(lambda: call(*arrays))
    Path(result).write_text(
        json.dumps({"device": torch.cuda.get_device_name(), "seconds": seconds, "samples": samples})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
