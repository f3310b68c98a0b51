"""How the tracer's memory, its cost per call and its report grow. None of it needs a GPU."""

from dataclasses import asdict, dataclass, field

from bench import Bench
from contenders import BARE, TRACED, Contender
from table import Line, added, verdict

MIB = 1 << 20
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
    for work, resident, target, met in (
        (f"after {few:,} calls", early, "under 16 MiB", early < 16 * MIB),
        (f"after {many:,} calls", late, "the same, within 0.25 MiB", late < early + SAME_MEMORY),
        (f"with {blocks:,} live blocks", holding, "", None),
    ):
        cells = {TRACED: f"{resident / MIB:+.1f} MiB"}
        bench.add(Line(f"Resident memory {work}", cells, target, target and verdict(met)))


@dataclass
class Case:
    title: str
    blocks: int
    stacks: int = 1
    pair_ns: dict[str, float] = field(default_factory=dict)
    exit_ns: dict[str, float] = field(default_factory=dict)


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
    cases = [
        Case("1 live block", 1),
        Case(f"{blocks:,} live blocks", blocks),
        Case(f"{stacks:,} distinct stacks", stacks, stacks),
    ]
    measure_cases(bench, cases)
    for case in cases:
        bench.add(Line(f"`cudaMalloc` + `cudaFree`, {case.title}", added(case.pair_ns, BARE)))
    for case in cases:
        bench.add(Line(f"Exit and report, {case.title}", added(case.exit_ns, BARE)))
