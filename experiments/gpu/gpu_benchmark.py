#!/usr/bin/env python3
"""Tunes each kernel for arrays that live on the GPU, and races the applied library against its peers.

Needs a GPU, nvcc and PyTorch. Whatever fails costs only its own figure, and results.json grows row by row.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cases import Case, cases, torch

HERE = Path(__file__).resolve().parent
Record = dict[str, Any]


class Contestant:
    """A process of contestant.py, which gets ready while the tuner searches."""

    def __init__(self, options: argparse.Namespace, case: Case, name: str, library: Path | None = None) -> None:
        self.result, self.log = (options.work / f"{case.name}.{name}.{kind}" for kind in ("json", "log"))
        self.patience = options.patience
        command = [sys.executable, HERE / "contestant.py", case.name, options.shrink, library or name, self.result]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=log, stderr=log)

    def run(self) -> Record:
        try:
            self.process.communicate(timeout=self.patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return {"error": f"no result in {self.patience:g} s"}
        if self.process.returncode != 0:
            cause = self.log.read_text().strip().rpartition("\n")[2]
            return {"error": f"status {self.process.returncode}: {cause}"}
        record: Record = json.loads(self.result.read_text())
        self.result.unlink()
        return record


def attempt(command: list[Any], seconds: float) -> str:
    """Its standard output. A failure is a RuntimeError."""
    try:
        finished = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RuntimeError(str(error)) from error
    if finished.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with status {finished.returncode}")
    return finished.stdout


def tune(options: argparse.Namespace, case: Case, library: Path) -> Record:
    schedule = library.with_suffix(".yaml")
    schedule.unlink(missing_ok=True)
    library.unlink(missing_ok=True)
    common = [HERE / "kernels" / f"{case.name}.ir", "--resident", "--fp", case.fp, "-q"]
    settings = ",".join(f"{name}={value}" for name, value in case.scalars.items())
    search = [options.tune, *common, "--set", settings, "--budget", options.budget, "--json", "-o", schedule]
    try:
        summary = json.loads(attempt(search, options.budget + options.patience))
        attempt([options.tune, "apply", *common, schedule, "-o", library], options.patience)
    except RuntimeError as error:
        return {"errors": {"tune": str(error)}}
    return {key: summary[key] for key in ("trials", "outcomes", "steps")}


def agree(first: Record, second: Record) -> bool:
    for ours, theirs in zip(first["samples"], second["samples"], strict=True):
        allowed = 1e-3 * max(map(abs, ours))
        if not all(abs(a - b) <= allowed for a, b in zip(ours, theirs, strict=True)):
            return False
    return True


def run_case(options: argparse.Namespace, case: Case, bandwidth: float | None) -> Record:
    library = options.work / f"{case.name}.so"
    # torch.compile goes first, so that it is not still using the GPU while the others are timed.
    entrants: dict[str, Path | None] = {"torch": None}
    if case.group == "reuse":
        entrants = {"torch.compile": None} if options.compile else {}
        entrants["naive"] = options.work / "naive.so"
    entrants["nestune"] = library
    contestants = {name: Contestant(options, case, name, path) for name, path in entrants.items()}
    row: Record = {"kernel": case.name, "group": case.group, "errors": {}, **tune(options, case, library)}
    records = {name: contestant.run() for name, contestant in contestants.items()}
    row["errors"] |= {name: record["error"] for name, record in records.items() if "error" in record}
    row["seconds"] = {name: record["seconds"] for name, record in records.items() if "error" not in record}
    row["ratios"] = {}
    if ours := row["seconds"].get("nestune"):
        for name, seconds in row["seconds"].items():
            if not agree(records["nestune"], records[name]):
                row["errors"][name] = "its results differ from nestune's, or are not finite"
            elif name != "nestune":
                row["ratios"][name] = seconds / ours
        if case.group == "streaming" and bandwidth:
            row["ratios"]["copy bandwidth"] = case.bytes / ours / bandwidth
    return row


def show(row: Record) -> None:
    milliseconds = row["seconds"].get("nestune", float("nan")) * 1e3
    against = ", ".join(f"{ratio:.2f}x {name}" for name, ratio in row["ratios"].items())
    print(f"{row['kernel']:17} {milliseconds:8.3f} ms  {row.get('trials', 0):4} candidates  {against}", flush=True)
    for name, error in row["errors"].items():
        print(f"  {name} FAILED: {error}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="which to run, in this order (all)")
    programs = [HERE.parents[1] / folder / "tune" for folder in ("bin", "build")]
    parser.add_argument("--tune", default=next(filter(Path.exists, programs), "tune"))
    parser.add_argument("--budget", type=float, default=30, help="seconds for each search (30)")
    parser.add_argument("--patience", type=float, default=20, help="seconds for anything else (20)")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this, for a rehearsal")
    parser.add_argument("--work", type=Path, help="where schedules, journals, logs and results.json go")
    parser.add_argument("--no-compile", dest="compile", action="store_false", help="leave out torch.compile")
    options = parser.parse_args()
    known = list(cases(1))[1:]
    if set(options.kernels) - set(known):
        parser.error(f"the kernels are {', '.join(known)}")
    options.kernels = options.kernels or known
    options.work = (options.work or Path(tempfile.mkdtemp(prefix="nestune-gpu-"))).resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    return options


def main() -> None:
    options, start = parse_options(), time.monotonic()
    known = cases(options.shrink)
    print(f"schedules and results.json go to {options.work}", flush=True)
    copier = Contestant(options, known["copy"], "torch")
    try:
        nvcc = ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC", HERE / "naive.cu"]
        attempt([*nvcc, "-o", options.work / "naive.so"], 3 * options.patience)
    except RuntimeError as error:
        print(f"there will be no naive CUDA: {error}", flush=True)
    copied = copier.run()
    bandwidth = known["copy"].bytes / copied["seconds"] if "seconds" in copied else None
    print(f"{copied['device']}: a copy moves {bandwidth / 1e9:.0f} GB/s" if bandwidth else copied["error"], flush=True)

    rows: list[Record] = []
    report = {"device": copied.get("device"), "torch": torch.__version__, "budget": f"{options.budget:g}s"}
    report |= {"shrink": options.shrink, "copy_bytes_per_second": bandwidth, "results": rows}
    for name in options.kernels:
        rows.append(run_case(options, known[name], bandwidth))
        show(rows[-1])
        (options.work / "results.json").write_text(json.dumps(report, indent=1) + "\n")
    for peer in ("naive", "torch.compile"):
        if ratios := [row["ratios"][peer] for row in rows if peer in row["ratios"]]:
            print(f"geometric mean over {peer}, of {len(ratios)} kernels: {statistics.geometric_mean(ratios):.2f}x")
    print(f"it took {time.monotonic() - start:.0f} s")
    if not bandwidth or any(row["errors"] for row in rows):
        raise SystemExit("some figures are missing")


if __name__ == "__main__":
    main()
