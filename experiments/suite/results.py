"""The results file: one line of JSON for each case, appended as it arrives."""

import json
import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from suite.peers import COMPILERS, OPENBLAS
from suite.roofline import MEMORY

TUNED, BASELINE, ORIGINAL = "tuned", "baseline", "original"
EARLY = f"{TUNED} early"  # the candidate that led after ten seconds


class Case(NamedTuple):
    study: str
    kernel: str
    size: str
    fp: str
    peer_budget: float  # 0 where no peer searches


@dataclass(frozen=True)
class Finding:
    seconds: dict[str, float] = field(default_factory=dict)  # of each contender
    wrong: list[str] = field(default_factory=list)  # the contenders whose results differed
    figures: dict[str, float] = field(default_factory=dict)
    note: str = ""
    error: str = ""  # why nothing was measured


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    case: Case
    family: str
    held_out: bool
    budget: float
    seed: int
    commit: str
    build: str  # a hash of the program
    setting: str  # the machine and the versions

    @property
    def failed(self) -> bool:
        """A peer's wrong result only takes it out of the comparison."""
        return bool(self.error) or any(name.startswith((TUNED, BASELINE, ORIGINAL)) for name in self.wrong)

    def fastest(self, names: Collection[str]) -> str:
        """Of those that ran and were right; empty if there is none."""
        right = (name for name in self.seconds if name in names and name not in self.wrong)
        return min(right, key=self.seconds.__getitem__, default="")

    def over(self, *names: str) -> float:
        """The tuned code's speed, with the fastest of `names` as 1. NaN if there is none."""
        return self.seconds.get(self.fastest(names), math.nan) / self.seconds[TUNED]

    def early(self) -> float:
        return 1 / self.over(EARLY)

    def speedup(self) -> float:
        return self.over(*COMPILERS)

    def of_openblas(self) -> float:
        return self.over(OPENBLAS)

    def of_bandwidth(self) -> float:
        return self.over(*MEMORY)

    def of_roofline(self) -> float:
        return max(self.of_bandwidth(), self.figures["arithmetic"] / self.seconds[TUNED])

    def reported_ratio(self) -> float:
        """`tune` reports a lower quartile, so that is what it is held against."""
        return self.figures["reported"] / self.figures.get("quartile", math.nan)

    def append_to(self, path: Path) -> None:
        with path.open("a") as file:
            print(json.dumps(asdict(self)), file=file)


def read_results(path: Path) -> list[Result]:
    """In the order of their arrival."""
    records = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [Result(**record | {"case": Case(*record["case"])}) for record in records]


def latest(results: list[Result]) -> list[Result]:
    return list({result.case: result for result in results}.values())


def first_held_out(results: list[Result]) -> list[Result]:
    held_out = [result for result in results if result.held_out and result.case.study == "compilers"]
    return latest(held_out[::-1])[::-1]
