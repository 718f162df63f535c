"""Fair timing: contenders take turns, and each keeps its least time."""

import math
import statistics
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

TURN_SECONDS = 0.06  # a contender repeats its call for this long in each round
ALONE_SECONDS, SHORT_TURN_SECONDS = 2, 0.008
LONG_SECONDS = 0.1  # a call this long hides the waking of its threads, so one is a whole turn


@dataclass(frozen=True)
class Contender:
    time: Callable[[], float]  # runs it from the initial data
    is_right: Callable[[], bool] = lambda: True  # about the run that has just ended
    threads: str = "OpenMP"  # whose pool it runs on


@dataclass
class Race:
    contenders: dict[str, Contender]
    groups: Iterable[Collection[str]] = ()  # of contenders of which only the fastest matters
    turn: float = TURN_SECONDS
    samples: dict[str, list[float]] = field(default_factory=dict)  # the least of each turn
    wrong: list[str] = field(default_factory=list)
    rounds: int = 0

    @property
    def seconds(self) -> dict[str, float]:
        return {name: min(times) for name, times in self.samples.items()}

    def run(self, rounds: int) -> "Race":
        """Adds rounds to those that it has run."""
        for _ in range(rounds):
            threads = ""
            for name in [name for name in self.contenders if not self.is_beaten(name)]:
                if threads != self.contenders[name].threads:
                    threads = self.contenders[name].threads
                    wait_until_idle()
                self.take_turn(name)
            self.rounds += 1
        return self

    def take_turn(self, name: str) -> None:
        contender, deadline = self.contenders[name], time.monotonic() + self.turn
        times = [contender.time()]
        while time.monotonic() < deadline or (len(times) == 1 and times[0] < LONG_SECONDS):
            times.append(contender.time())
        if name not in self.samples and not contender.is_right():
            self.wrong.append(name)
        self.samples.setdefault(name, []).append(min(times))

    def paired(self, name: str, rival: str) -> float:
        """The median ratio of their times within a round. One quiet spell of the host can decide a ratio of minima."""
        return statistics.median(a / b for a, b in zip(self.samples[name], self.samples[rival], strict=True))

    def is_beaten(self, name: str) -> bool:
        """Twice as slow as its group's best after one round, 1.25 times after two, 1.11 times after three..."""
        return self.rounds > 0 and any(
            self.seconds[name] > (1 + self.rounds**-2) * self.least(group) for group in self.groups if name in group
        )

    def least(self, group: Collection[str]) -> float:
        right = (seconds for name, seconds in self.seconds.items() if name in group and name not in self.wrong)
        return min(right, default=math.inf)


def time_alone(contender: Contender) -> float:
    """What `tune` reports: the lower quartile of the best of many short turns. They outlast a host's slow spells."""
    least, end = math.inf, time.monotonic() + ALONE_SECONDS
    wait_until_idle()
    while time.monotonic() < end:
        deadline, times = time.monotonic() + SHORT_TURN_SECONDS, [contender.time()]
        while time.monotonic() < deadline:
            times.append(contender.time())
        least = min(least, sorted(times)[(len(times) - 1) // 4])
    return least


def wait_until_idle() -> None:
    """A pool's threads spin for a while after each call, and would take cores from another pool."""
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(0.012)  # longer than the kernel's tick, at which it charges other threads their time
        if time.process_time() - used < 0.001:
            return
    raise RuntimeError("a library's threads never stop spinning; unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")
