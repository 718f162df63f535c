"""Running `tune`. A search is kept with its files, so that all the studies that need it share it."""

import hashlib
import json
import math
import resource
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from suite.catalog import Kernel, settings_text
from suite.native import digest, processor_name

Command = Sequence[str | Path]


def seconds_of(entry: dict[str, Any]) -> float:
    return float(entry["seconds"]) if entry["outcome"] in ("ok", "same") else math.inf


@dataclass(frozen=True)
class Search:
    library: Path  # the applied schedule
    summary: dict[str, Any]  # what --json printed
    wall: float
    peak_bytes: int  # of all its processes together; 0 unless watched

    @property
    def trials(self) -> int:
        return int(self.summary["trials"])

    @property
    def reported(self) -> float:
        return float(self.summary["best"]["seconds"])

    @cached_property
    def entries(self) -> list[dict[str, Any]]:
        """The baseline's, and then each candidate's."""
        documents = yaml.load_all(self.library.with_suffix(".journal").read_text(), yaml.CSafeLoader)
        return [entry for entry in documents if "outcome" in entry]

    @property
    def history(self) -> list[tuple[float, float]]:
        """When each was measured, and its time."""
        return [(float(entry["at"]), seconds_of(entry)) for entry in self.entries]

    def steps_at(self, seconds: float) -> list[Any]:
        """Those of the candidate that led after so much tuning time."""
        measured = (entry for entry in self.entries if float(entry["at"]) <= seconds)
        return list(min(measured, key=seconds_of, default={"steps": []})["steps"])

    def first_within(self, seconds: float) -> tuple[float, float]:
        """How many candidates and how much tuning time it took to be that fast; infinite if it never was."""
        reached = ((float(count), at) for count, (at, taken) in enumerate(self.history) if taken <= seconds)
        return next(reached, (math.inf, math.inf))

    @property
    def least(self) -> float:
        return min(seconds for _, seconds in self.history)


class Tuner:
    def __init__(self, program: Path, folder: Path, budget: float, seed: int, again: bool) -> None:
        """With `again`, it does not reuse the searches of earlier runs."""
        self.program, self.folder, self.budget, self.seed = program, folder, budget, seed
        self.build = hashlib.sha256(program.read_bytes()).hexdigest()[:10]
        self.since = time.time() if again else 0
        folder.mkdir(parents=True, exist_ok=True)

    def command(self, kernel: Kernel, *words: str | Path) -> Command:
        """The kernel's file goes after `words`."""
        source = self.folder / f"{kernel.name}.c"
        source.write_text(kernel.text)
        return [self.program, *words, source, f"--function={kernel.function}"]

    def search(
        self, kernel: Kernel, size: str, fp: str, *extra: str, seed: int = 0, watch: bool = False, launcher: str = ""
    ) -> Search:
        """`seed` is added to the run's own. `watch` samples the memory in use, which takes time."""
        settings = ",".join(filter(None, [settings_text(kernel.sizes(size)), kernel.scalars]))
        options = [f"--set={settings}", f"--fp={fp}", f"--budget={self.budget:g}", f"--seed={self.seed + seed}", *extra]
        options += ["--init=init"] if "init" in kernel.signatures else []
        key = digest(self.build, processor_name(), kernel.text, options, watch, launcher)
        record = self.folder / f"{kernel.name}-{size}-{fp}-{key}.json"
        schedule, journal = record.with_suffix(".yaml"), record.with_suffix(".journal")
        if not record.exists() or record.stat().st_mtime < self.since:
            for stale in (record, schedule, journal):
                stale.unlink(missing_ok=True)
            options += ["--target=cpu", "--json", "-q", "-o", str(schedule), f"--journal={journal}"]
            figures = run_search([*launcher.split(), *self.command(kernel), *options], watch)
            self.apply(kernel, schedule)
            record.write_text(json.dumps(figures))
        return Search(record.with_suffix(".so"), **json.loads(record.read_text()))

    def apply(self, kernel: Kernel, schedule: Path, form: str = ".so") -> Path:
        output = schedule.with_suffix(form)
        subprocess.run([*self.command(kernel, "apply"), schedule, "-q", "-o", output], check=True)
        return output

    def library(self, kernel: Kernel, fp: str, steps: Sequence[Any] = ()) -> Path:
        """Without steps, it is the baseline."""
        schedule = self.folder / f"{kernel.name}-steps-{fp}-{digest(self.build, kernel.text, steps)}.yaml"
        schedule.write_text(yaml.safe_dump({"fp": fp, "steps": list(steps)}))
        return self.apply(kernel, schedule)

    def analysis_seconds(self, kernel: Kernel) -> float:
        """The processor time of `tune explain`, which finds every dependence."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(self.command(kernel, "explain"), stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_search(command: Command, watch: bool) -> dict[str, Any]:
    start, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.1 if watch else None)
                break
            peak = max(peak, memory_of(process.pid))
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, " ".join(map(str, command)))
    return {"summary": json.loads(output), "wall": time.monotonic() - start, "peak_bytes": peak}


def descendants(pid: int) -> Iterator[int]:
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from descendants(int(child))


def memory_of(pid: int) -> int:
    """The proportional set size of a process and its descendants, which counts shared pages once."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):  # a runner ended; the next sample sees its successor
        for member in descendants(pid):
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
            total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total
