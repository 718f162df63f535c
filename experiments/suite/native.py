"""Compiling C into shared libraries, once: a library's name is a hash of all that went into it."""

import hashlib
import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from suite.catalog import HERE

BUILD = HERE.parent.parent / "build"
CACHE = BUILD / "suite/compiled"
THREADS = len(os.sched_getaffinity(0))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@cache
def first_line(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[0]


@cache
def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), os.uname().machine)


def build(command: Sequence[str], text: str, *libraries: str) -> Path:
    library = CACHE / f"{digest(command, text, processor_name(), first_line(command[0], '--version'))}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        code, linked = library.with_suffix(".o"), library.with_suffix(".part")
        flags = ["-O3", "-march=native", "-fPIC", "-c", "-xc", "-"]
        subprocess.run([*command, *flags, "-o", code], input=text, text=True, check=True)
        # Linking with -ffast-math would flush denormals in the whole process. All share one OpenMP runtime.
        subprocess.run(["gcc", "-shared", "-fopenmp", code, "-o", linked, *libraries, "-lm"], check=True)
        linked.rename(library)
        code.unlink()
    return library


@cache
def build_own(name: str, *libraries: str) -> Path:
    """One of the suite's own C files."""
    return build(["gcc", "-fopenmp"], (HERE / name).read_text(), *libraries)
