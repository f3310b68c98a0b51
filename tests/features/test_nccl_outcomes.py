"""NCCL's deadlocks, its failures that arrive later, and its newer functions."""

import json
from signal import SIGKILL

import pytest
from harness import MIB, build_main, new_folder, one, select
from job_parts import NCCL, Job, await_that, merge, ranks_of

SETTING = """
    #include "libraries.h"
    #include <string.h>
    #include <unistd.h>
    static void *world, *other;
    static cudaStream_t stream;
    static struct nccl_id id;
    static int rank, size, state;
    #define IS(name) (strcmp(argv[1], name) == 0)
    #define REDUCE(comm) ncclAllReduce(NULL, NULL, 8, 7, 0, comm, stream)
    #define SEND ncclSend(NULL, 8, 7, (rank + 1) % size, world, stream)
    #define RECEIVE ncclRecv(NULL, 8, 7, (rank + size - 1) % size, world, stream)
"""
START = """
    OK(cudaStreamCreate(&stream));
    OK(ncclGetUniqueId(&id));
"""
RANK = """
    rank = atoi(getenv("JOB_RANK")), size = atoi(getenv("JOB_SIZE"));
    OK(ncclCommInitRank(&world, size, id, rank));
    OK(ncclCommSplit(world, 0, 0, &other, NULL));
    OK(rank ? REDUCE(world) : ncclAllReduceConfig(NULL, NULL, 8, 7, 0, world, stream, NULL));
    OK(cudaStreamSynchronize(stream));
    puts("joined\\nready"), fflush(stdout);
    if (IS("opposite") && rank == 1) {
        OK(REDUCE(other)); // mark early
        OK(REDUCE(world));
    } else if (IS("opposite")) {
        OK(REDUCE(world)); // mark usual
        OK(REDUCE(other));
    } else if (IS("skips")) {
        OK(rank == 1 ? pause() : ncclAllReduceConfig(NULL, NULL, 8, 7, 0, world, stream, NULL));
    } else {
        OK(IS("grouped") && ncclGroupStart());
        OK(SEND); // mark send
        OK(IS("sends-and-waits") && cudaStreamSynchronize(stream));
        OK(RECEIVE);
        OK(IS("grouped") && ncclGroupEnd());
    }
    OK(cudaStreamSynchronize(stream)); // mark wait
    OK(ncclCommDestroy(other) || ncclCommDestroy(world) || cudaStreamDestroy(stream));
"""


def with_nccl(body):
    return build_main(START + body, "shared", SETTING, NCCL)


def hang(mistake, size):
    with Job(with_nccl(RANK), size, mistake) as job:
        job.let_it_hang()
        job.end()
    return job.merged()[0]


def test_two_communicators_in_opposite_orders():
    report, line = hang("opposite", 3), with_nccl(RANK).line
    stall = one(report["stalls"])
    one([stall], cause="call-order", rank=1, line=line("early"))
    assert ranks_of(stall, role="called", line=line("usual")) == [0, 2]
    assert ranks_of(stall, role="waits", line=line("wait")) == [0, 1, 2]
    assert "same order" in one(report["diagnosis"])["cure"]
    path = new_folder() / "job.json"
    path.write_text(json.dumps(report))
    assert merge(path)[0]["stalls"] == report["stalls"]


@pytest.mark.parametrize(("mistake", "size"), [("sends", 2), ("sends", 3), ("sends-and-waits", 2)])
def test_every_rank_sends_first(mistake, size):
    report = hang(mistake, size)
    stall = one(report["stalls"])
    one([stall], cause="ungrouped-transfers", line=with_nccl(RANK).line("send"))
    assert "each sends before it receives" in stall["explanation"]
    assert ranks_of(stall, role="called", call="ncclSend") == list(range(size))
    assert "ncclGroupStart" in one(report["diagnosis"])["cure"]


def test_in_a_group_they_may_and_a_configured_collective_matches_a_plain_one():
    with Job(with_nccl(RANK), 2, "grouped") as job:
        assert {run.status for run in job.end(None)} == {0}
    report = job.merged()[0]
    assert (report["verdict"], report["stalls"]) == ("clean", [])
    for row in select(report["communicators"], parent=None):
        assert len({transfer["age_ns"] for transfer in row["transfers"]}) == 1
        assert {operation["stream"] for operation in row["operations"]} == {None}


def test_a_rank_that_skips_a_configured_collective():
    stall = one(hang("skips", 2)["stalls"], cause="did-not-arrive", rank=1)
    assert "ncclAllReduceConfig" in stall["explanation"]


def test_a_configured_collective_that_fails_and_a_grown_communicator_that_leaks():
    program = with_nccl("""
        OK(ncclCommInitRank(&world, 1, id, 0));
        OK(ncclCommGrow(world, 2, &id, -1, &other, NULL)); // mark grow
        EXPECT(4, ncclAllReduceConfig(NULL, NULL, 8, 7, 0, NULL, stream, NULL)); // mark call
        OK(ncclCommDestroy(world) || cudaStreamDestroy(stream));
    """)
    report = program.trace().report
    one(report["errors"], call="ncclAllReduceConfig", line=program.line("call"))
    one(report["leaks"], call="ncclCommGrow", bytes=6 * MIB, line=program.line("grow"))


def test_ranks_that_a_communicator_grew_by_are_compared_with_each_other():
    program = with_nccl("""
        rank = atoi(getenv("JOB_RANK"));
        OK(rank < 2 && ncclCommInitRank(&world, 2, id, rank));
        OK(ncclCommGrow(world, 4, rank == 1 ? NULL : &id, rank < 2 ? -1 : rank, &other, NULL));
        puts("joined\\nready"), fflush(stdout);
        OK(rank == 3 ? pause() : REDUCE(other) || cudaStreamSynchronize(stream));
    """)
    with Job(program, 4) as job:
        job.let_it_hang()
        job.end()
    one(job.merged()[0]["stalls"], cause="did-not-arrive", rank=3)


POLLER = """
    EXPECT(7, ncclCommInitRankConfig(&world, atoi(argv[1]), id, 0, &(struct nccl_config){0}));
    OK(ncclGroupStart() || REDUCE(world));
    ncclGroupEnd();
    for (int i = 0; i < 5 || argc > 2; i++) {
        OK(ncclCommGetAsyncError(world, &state)); // mark poll
        usleep(1000);
    }
    OK(ncclCommAbort(world) || cudaStreamDestroy(stream));
"""


@pytest.mark.parametrize("options", ["", "stall=100", "timeline=trace.json"])
@pytest.mark.parametrize(("code", "name"), [(2, "ncclSystemError"), (8, "ncclTimeout")])
def test_a_failure_that_a_poll_brings_is_one_error(code, name, options):
    program = with_nccl(POLLER)
    env = {"STANDIN_NCCL_POLLS": 2, "STANDIN_NCCL_FAILURE": code}
    error = one(program.trace(1, options=options, env=env).report["errors"])
    one([error], call="ncclCommGetAsyncError", name=name, count=1, line=program.line("poll"))


@pytest.mark.parametrize(
    ("code", "is_stopped", "listed_in"),
    [(6, True, "probes"), (6, False, "errors"), (3, True, "errors")],
)
def test_a_peer_that_goes_while_the_job_is_stopped_is_no_error(code, is_stopped, listed_in):
    stop = "#include <signal.h>\nstatic void note(int number) {}\n"
    body = f"signal(SIGTERM, note); OK({is_stopped:d} && raise(SIGTERM));"
    program = build_main(START + body + POLLER, "shared", SETTING + stop, NCCL)
    report = program.trace(1, env={"STANDIN_NCCL_POLLS": 2, "STANDIN_NCCL_FAILURE": code}).report
    one(report[listed_in], call="ncclCommGetAsyncError", code=code)
    assert len(report["errors"] + report["probes"]) == 1


def test_a_call_in_progress_is_no_error():
    run = with_nccl(POLLER).trace(1, options="stall=100", env={"STANDIN_NCCL_POLLS": 3})
    assert (run.report["verdict"], run.report["stalls"]) == ("clean", [])


@pytest.mark.parametrize("polls", [3, 10**9], ids=["launched-late", "never-launched"])
def test_stall_notices_a_collective_that_does_not_block(polls):
    env = {"STANDIN_NCCL_POLLS": polls, "STANDIN_NCCL_FOLDER": new_folder()}
    with with_nccl(POLLER).start(2, "forever", options="stall=0.1", env=env) as process:
        stalls = await_that(lambda: [s for report in process.reports() for s in report["stalls"]])
        process.send(SIGKILL)
    assert stalls[0]["cause"] == "collective-pending"
