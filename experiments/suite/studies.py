"""What is measured. Each study takes one kernel, size and mode at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from suite import autoschedulers
from suite.catalog import CATALOG, KERNELS, SIZES, Kernel, Settings, evaluate, settings_text
from suite.peers import C_OUTPUT, COMPILERS, compile_output, compile_with, compiled_peers, openblas_peer
from suite.race import Race, time_alone
from suite.results import BASELINE, EARLY, ORIGINAL, TUNED, Finding
from suite.roofline import MEMORY, arithmetic_seconds, memory_peers, peak
from suite.tuner import Search, Tuner
from suite.variants import IMAGES, OTHER_PRODUCTS, RETYPED, SLOW_PRODUCT, SMALL_PRODUCT, SQUARE_PRODUCTS, many_nests
from suite.workload import Workload

MODES = ("fma", "fast")
LEAST_SPEEDUP = 0.95  # a race that falls short goes on, since a shared machine can stall threads for a while
C_OUTPUT_SLOWDOWN = 1.1  # likewise
DISPATCH_SECONDS = 20e-9
EARLY_SECONDS = 10
LADDER = (4, 5, 8, 13, 16, 23, 32, 47, 64, 97, 128, 199, 256, 509, 1024, 2039, 4096, 16381, 65536, 262139, 1048576)
LADDER_SECONDS = 3e-3  # the ladder ends where the baseline takes this long
SAME_SPEED = 1.03  # identical code differs by this much from run to run


@dataclass(frozen=True)
class Bench:
    tuner: Tuner
    kernel: Kernel
    size: str
    fp: str
    rounds: int
    peer_budget: float

    def search(self, *options: str, seed: int = 0, watch: bool = False, launcher: str = "") -> Search:
        return self.tuner.search(self.kernel, self.size, self.fp, *options, seed=seed, watch=watch, launcher=launcher)

    def workload(self) -> Workload:
        return Workload(self.kernel, self.kernel.sizes(self.size))


def finding(race: Race, search: Search, note: str = "", **figures: float) -> Finding:
    """With the figures that any search gives."""
    figures |= {"trials": search.trials, "wall": search.wall, "reported": search.reported}
    figures |= {"nearly": search.first_within(search.least / 0.9)[1]}
    figures |= {"wrong candidates": search.summary["outcomes"]["wrong"]}
    return Finding(race.seconds, race.wrong, figures, note)


def against_compilers(bench: Bench) -> Finding:
    search, workload = bench.search(), bench.workload()
    # At once, since the host's speed drifts, and restoring what `tune` restores.
    alone = workload.repeater(search.library, workload.copies.keys() - search.summary["restored"])
    quartile = time_alone(alone)
    libraries = compiled_peers(bench.kernel, bench.fp) | {TUNED: search.library}
    if search.wall > EARLY_SECONDS:
        libraries[EARLY] = bench.tuner.library(bench.kernel, bench.fp, search.steps_at(EARLY_SECONDS))
    contenders = {name: workload.contender(library) for name, library in libraries.items()}
    race = Race(contenders | memory_peers(workload) | openblas_peer(workload), [COMPILERS, MEMORY]).run(bench.rounds)
    if race.least(COMPILERS) < LEAST_SPEEDUP * race.seconds[TUNED]:
        race.run(2 * bench.rounds)
    figures = {"quartile": quartile, "quartile again": time_alone(alone)}
    figures |= {"arithmetic": arithmetic_seconds(workload), "peak": peak()}
    return finding(race, search, "", footprint=workload.footprint, **figures)


def against_openblas(bench: Bench) -> Finding:
    search, workload = bench.search(), bench.workload()
    race = Race(openblas_peer(workload) | {TUNED: workload.contender(search.library)}).run(2 * bench.rounds)
    return finding(race, search, operations=workload.operations)


def against_autoschedulers(bench: Bench) -> Finding:
    search, workload = bench.search(), bench.workload().with_reference()
    peers, note = autoschedulers.peers(workload, bench.peer_budget)
    tuned = workload.repeater(search.library, bench.kernel.outputs.split())
    return finding(Race({TUNED: tuned} | peers).run(2 * bench.rounds), search, note)


def at_other_sizes(bench: Bench) -> Finding:
    """Gives the times at the worst size, and notes every size that misses."""
    kernel, search = bench.kernel, bench.search()
    libraries = {BASELINE: bench.tuner.library(kernel, bench.fp), "clang": compile_with("clang", kernel, bench.fp)}
    libraries[TUNED] = search.library

    def speedup(race: Race, rival: str = BASELINE) -> float:
        return race.seconds[rival] / max(race.seconds[TUNED] - DISPATCH_SECONDS, 1e-9)

    def measure(sizes: Settings) -> Race:
        workload = Workload(kernel, sizes)
        race = Race({name: workload.contender(library) for name, library in libraries.items()}, turn=0.002).run(2)
        if speedup(race) < LEAST_SPEEDUP:
            race.turn = 0.01
            race.run(2 * bench.rounds)
        race.contenders = {}  # frees the arrays
        return race

    tuned, races = kernel.sizes(bench.size), {}
    for extent in LADDER:
        sizes = dict.fromkeys(tuned, float(extent))
        race = races[settings_text(sizes)] = measure(sizes)
        if race.seconds[BASELINE] > LADDER_SECONDS:
            break
    races |= {settings_text(sizes): measure(sizes) for sizes in lopsided(kernel, tuned)}
    worst = min(races, key=lambda sizes: speedup(races[sizes]))
    misses = [f"{sizes}: {speedup(race):.2f}×" for sizes, race in races.items() if speedup(race) < LEAST_SPEEDUP]
    wrong = [f"{name} at {sizes}" for sizes, race in races.items() for name in race.wrong]
    figures = {"sizes": len(races), "least": speedup(races[worst])}
    figures["clang"] = min(speedup(race, "clang") for race in races.values())
    return Finding(races[worst].seconds, wrong, figures, "; ".join(misses) or worst)


def lopsided(kernel: Kernel, sizes: Settings) -> Iterator[Settings]:
    """One long extent at a time shrinks to 4."""
    shapes = (sizes | {name: 4} for name, extent in sizes.items() if extent >= 32)
    return (shape for shape in shapes if evaluate(kernel.requires, shape))


def against_original(bench: Bench) -> Finding:
    original = bench.kernel.original
    assert original
    search, first = bench.search(), bench.tuner.search(original, bench.size, bench.fp)
    workload, model = bench.workload().with_reference(), Workload(original, original.sizes(bench.size)).with_reference()
    contenders = {TUNED: workload.contender(search.library), ORIGINAL: model.contender(first.library)}
    race = Race(contenders | openblas_peer(workload)).run(bench.rounds)
    return finding(race, search, work=workload.operations * workload.width / (model.operations * model.width))


def with_five_seeds(bench: Bench) -> Finding:
    searches = {f"{TUNED} {seed}" if seed else TUNED: bench.search(seed=seed) for seed in range(5)}
    workload = bench.workload().with_reference()
    race = Race({name: workload.contender(search.library) for name, search in searches.items()}).run(2 * bench.rounds)
    return finding(race, searches[TUNED], spread=max(race.seconds.values()) / min(race.seconds.values()))


def against_random(bench: Bench) -> Finding:
    guided, random = bench.search(), bench.search("--strategy=random")
    workload = bench.workload().with_reference()
    contenders = {TUNED: workload.contender(guided.library), f"{TUNED} at random": workload.contender(random.library)}
    needed, _ = guided.first_within(SAME_SPEED * random.least)
    return finding(Race(contenders).run(bench.rounds), guided, needed=needed, drawn=random.trials)


def with_slow_baseline(bench: Bench) -> Finding:
    search, workload = bench.search(), bench.workload()
    race = Race(openblas_peer(workload) | {TUNED: workload.contender(search.library)}).run(bench.rounds)
    return finding(race, search, baseline=workload.contender(bench.tuner.library(bench.kernel, bench.fp)).time())


def with_many_nests(bench: Bench) -> Finding:
    """A file without loops gives the cost of starting, which is not analysis."""
    kernels = (many_nests(0), many_nests(5), bench.kernel)
    start, few, many = (min(bench.tuner.analysis_seconds(kernel) for _ in range(3)) for kernel in kernels)
    search, workload = bench.search(), bench.workload()
    libraries = {name: compile_with(name, bench.kernel, bench.fp) for name in ("gcc", "clang")}
    contenders = {name: workload.contender(library) for name, library in (libraries | {TUNED: search.library}).items()}
    return finding(Race(contenders).run(bench.rounds), search, few=few - start, many=many - start)


def as_c_output(bench: Bench) -> Finding:
    """The bits must be the object's, unless `fast` lets each compiler round in its own way."""
    search, workload = bench.search(), Workload(bench.kernel, bench.kernel.sizes(bench.size), bench.fp != "fast")
    source = bench.tuner.apply(bench.kernel, search.library.with_suffix(".yaml"), ".c")
    contenders = {TUNED: workload.contender(search.library)}
    contenders |= {name: workload.contender(compile_output(cc, source), threads=cc) for name, cc in C_OUTPUT.items()}
    race = Race(contenders).run(3 * bench.rounds)
    if max(race.paired(name, TUNED) for name in C_OUTPUT) > C_OUTPUT_SLOWDOWN:
        race.run(10 * bench.rounds)
    return finding(race, search, "", **{name: race.paired(name, TUNED) for name in C_OUTPUT})


def own_costs(bench: Bench) -> Finding:
    search = bench.search(watch=True)
    figures = {"trials": search.trials, "wall": search.wall, "peak": search.peak_bytes}
    return Finding(figures=figures | {"footprint": bench.workload().footprint})


def on_two_ranks(bench: Bench) -> Finding:
    launchers = {"one": "taskset --cpu-list 0", "two": "mpirun --allow-run-as-root -np 2"}
    return Finding(figures={name: bench.search("--threads=1", launcher=how).trials for name, how in launchers.items()})


@dataclass(frozen=True)
class Study:
    measure: Callable[[Bench], Finding]
    kernels: list[Kernel]
    usual: tuple[str, ...] = ("*",)  # the kernels that it takes unless others are named
    sizes: tuple[str, ...] = ("large",)
    modes: tuple[str, ...] = ("fma",)


SAMPLE = ("gemm", "lu_right", "jacobi_2d")
ONE_OF_EACH_FAMILY = (*SAMPLE, "gradient", "shortest_paths", "softmax")
STUDIES = {
    "compilers": Study(against_compilers, CATALOG, sizes=SIZES, modes=MODES),
    "sizes": Study(at_other_sizes, CATALOG),
    "products": Study(against_openblas, SQUARE_PRODUCTS + OTHER_PRODUCTS),
    "retyped": Study(against_original, RETYPED),
    "seeds": Study(with_five_seeds, CATALOG, SAMPLE),
    "random": Study(against_random, CATALOG, SAMPLE),
    "slow": Study(with_slow_baseline, [SLOW_PRODUCT]),
    "nests": Study(with_many_nests, [many_nests(50)]),
    "costs": Study(own_costs, [SMALL_PRODUCT, SQUARE_PRODUCTS[0]]),
    "ranks": Study(on_two_ranks, CATALOG, ONE_OF_EACH_FAMILY, SIZES),
    "c_output": Study(as_c_output, CATALOG + IMAGES),
    "autoschedulers": Study(against_autoschedulers, [KERNELS[name] for name in autoschedulers.NAMES], modes=("fast",)),
}
