"""How the tracer's memory, its cost per call and its report grow. None of it needs a GPU."""

from dataclasses import asdict, dataclass

from bench import Bench
from contenders import BARE, TRACED, Contender
from table import Line, added, duration, verdict

MIB = 1 << 20
# What "the same" and "linear" allow for noise and for the processor's caches.
TOLERANCE = 1.25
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
class Costs:
    pair_ns: dict[str, float]
    exit_ns: dict[str, float]


def costs_with(bench: Bench, blocks: int, stacks: int) -> Costs:
    costs = Costs({}, {})
    with bench.team(bench.calls, bare_and_traced(bench)) as team:
        team.receive_all()
        for worker in team:
            worker.ask("stacks", stacks)
            worker.ask("leak", blocks)
        for _ in range(4 * bench.rounds):
            for worker in team:
                ns = worker.time_ns("malloc", PAIRS)
                costs.pair_ns[worker.name] = min(ns, costs.pair_ns.get(worker.name, ns))
        costs.exit_ns = {worker.name: 1e9 * worker.finish() for worker in team}
    bench.raw[f"{blocks} blocks, {stacks} stacks"] = asdict(costs)
    return costs


def extra(times: dict[str, float]) -> float:
    return times[TRACED] - times[BARE]


def measure_scaling(bench: Bench) -> None:
    base = costs_with(bench, 1, 1)
    allowed = TOLERANCE * extra(base.pair_ns)
    bench.add(Line("`cudaMalloc` + `cudaFree`, 1 live block", added(base.pair_ns, BARE)))
    blocks, stacks = (10**5, 10**3) if bench.quick else (10**6, 10**4)
    for noun, size in (("live blocks", blocks), ("distinct stacks", stacks)):
        costs = {
            count: costs_with(bench, count, count if noun == "distinct stacks" else 1)
            for count in (size // 10, size)
        }
        for count, cost in costs.items():
            work = f"`cudaMalloc` + `cudaFree`, {count:,} {noun}"
            target = f"adds the same: at most {duration(allowed)}"
            met = extra(cost.pair_ns) <= allowed
            bench.add(Line(work, added(cost.pair_ns, BARE), target, verdict(met)))
        small, large = costs[size // 10].exit_ns, costs[size].exit_ns
        linear = 10 * TOLERANCE * small[TRACED]
        bench.add(Line(f"Exit and report, {size // 10:,} {noun}", added(small, BARE)))
        target, met = f"linear: at most {duration(linear)} in all", large[TRACED] <= linear
        bench.add(
            Line(f"Exit and report, {size:,} {noun}", added(large, BARE), target, verdict(met))
        )
