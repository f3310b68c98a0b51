"""How the tracer's memory, its cost per call and its report grow. None of it needs a GPU."""

from dataclasses import asdict, dataclass, field

from bench import Bench
from contenders import BARE, TRACED, Contender
from table import Line, added, duration, verdict

MIB = 1 << 20
# What "the same" and "linear" allow for noise and for the processor's caches.
TOLERANCE = 1.25
MANY_STACKS_FACTOR = 1.5
SAME_MEMORY = MIB // 4
PAIRS = 20000


def bare_and_traced(bench: Bench) -> list[Contender]:
    return [contender for contender in bench.contenders if contender.name in (BARE, TRACED)]


def measure_memory(bench: Bench) -> None:
    few, many, blocks = (10**4, 10**6, 10**5) if bench.quick else (10**6, 10**8, 10**6)
    with bench.team(bench.calls, bare_and_traced(bench)) as team:
        team.receive_all()

        def resident_after(work: str, count: int) -> int:
            """What the traced process holds beyond the bare one."""
            for done in range(0, count, 10**6):
                for worker in team:
                    worker.send(work, min(10**6, count - done))
                resident = {worker.name: answer[1] for worker, answer in team.receive_all().items()}
            return resident[TRACED] - resident[BARE]

        early, late = resident_after("mix", few), resident_after("mix", many - few)
        holding = resident_after("leak", blocks)
        team.finish()
    bench.raw["resident_bytes"] = {"early": early, "late": late, "holding": holding}
    for work, resident, allowed, target in (
        (f"after {few:,} calls", early, 16 * MIB, "under 16 MiB"),
        (f"after {many:,} calls", late, early + SAME_MEMORY, "the same, within 0.25 MiB"),
        (
            f"with {blocks:,} live blocks",
            holding,
            16 * MIB + 128 * blocks,
            "128 bytes a block more",
        ),
    ):
        cells = {TRACED: f"{resident / MIB:+.1f} MiB"}
        bench.add(Line(f"Resident memory {work}", cells, target, verdict(resident < allowed)))


@dataclass
class Case:
    title: str
    blocks: int
    stacks: int = 1
    pair_ns: dict[str, float] = field(default_factory=dict)
    exit_ns: dict[str, float] = field(default_factory=dict)

    @property
    def added_ns(self) -> float:
        return self.pair_ns[TRACED] - self.pair_ns[BARE]


def measure_cases(bench: Bench, cases: list[Case]) -> None:
    """All take turns, so that a busy moment on the host is not taken for growth."""
    contenders = bare_and_traced(bench)
    with bench.team(bench.calls, contenders * len(cases)) as team:
        team.receive_all()
        workers = [(worker, cases[i // len(contenders)]) for i, worker in enumerate(team)]
        for worker, case in workers:
            worker.ask("stacks", case.stacks)
            worker.ask("leak", case.blocks)
        for _ in range(4 * bench.rounds):
            for worker, case in workers:
                ns = worker.time_ns("malloc", PAIRS)
                case.pair_ns[worker.name] = min(ns, case.pair_ns.get(worker.name, ns))
        for worker, case in workers:
            case.exit_ns[worker.name] = 1e9 * worker.finish()
    bench.raw["cases"] = [asdict(case) for case in cases]


def measure_scaling(bench: Bench) -> None:
    blocks, stacks = (10**5, 10**3) if bench.quick else (10**6, 10**4)
    base = Case("1 live block", 1)
    by_blocks = [Case(f"{count:,} live blocks", count) for count in (blocks // 10, blocks)]
    by_stacks = [Case(f"{n:,} distinct stacks", n, n) for n in (stacks // 10, stacks)]
    measure_cases(bench, [base, *by_blocks, *by_stacks])

    pair = "`cudaMalloc` + `cudaFree`"
    bench.add(Line(f"{pair}, {base.title}", added(base.pair_ns, BARE)))
    for case in (*by_blocks, *by_stacks):
        factor = MANY_STACKS_FACTOR if case in by_stacks else TOLERANCE
        allowed = factor * base.added_ns
        target = f"adds at most {factor} × as much: {duration(allowed)}"
        met = case.added_ns <= allowed
        bench.add(Line(f"{pair}, {case.title}", added(case.pair_ns, BARE), target, verdict(met)))
    for small, large in (by_blocks, by_stacks):
        linear = 10 * TOLERANCE * small.exit_ns[TRACED]
        target, met = f"linear: at most {duration(linear)} in all", large.exit_ns[TRACED] <= linear
        bench.add(Line(f"Exit and report, {small.title}", added(small.exit_ns, BARE)))
        bench.add(
            Line(
                f"Exit and report, {large.title}", added(large.exit_ns, BARE), target, verdict(met)
            )
        )
