"""Which rank to look at when an NCCL job hangs, dies or is slow."""

import json
import time
from signal import SIGABRT, SIGINT, SIGKILL, SIGSEGV, SIGTERM

import harness
import pytest
from harness import build_main, new_folder, one, select
from job_parts import NCCL, PATIENCE, Job, await_that, merge, ranks_of, saved, training_job
from tiers import long_except

SIZE, CULPRIT = 64, 21
ITS_GROUP = [16, 17, 18, 19, 20, 22, 23]


def others(size=SIZE, culprit=CULPRIT):
    return [rank for rank in range(size) if rank != culprit]


def hang(mistake, size=SIZE, culprit=CULPRIT, **how):
    with Job(training_job(), size, mistake, culprit, **how) as job:
        job.let_it_hang()
        job.end()
    return job.merged()


def line(mark):
    return training_job().line(mark)


def test_a_correct_job_is_clean():
    with Job(training_job(), SIZE, "none", 0) as job:
        assert {run.status for run in job.end(None)} == {0}
    report, text = job.merged()
    assert (report["verdict"], report["stalls"], report["threads"]) == ("clean", [], [])
    assert len({row["id"] for row in report["communicators"]}) == 1 + SIZE // 8
    assert {row["collectives"] for row in report["communicators"]} == {6, 7}
    assert "Stalls" not in text


def test_the_local_memory_of_nccls_kernels_is_counted_but_gets_no_advice():
    env = {"STANDIN_KERNELS": "ncclDevKernel_Generic=16KiB"}
    with Job(training_job(), 2, "none", 0, env=env) as job:
        job.end(None)
    first, _ = saved(job.folder)
    assert first["devices"][0]["balance"]["local_memory_bytes"] > 0
    assert not select(first["findings"], rule="local-memory")


def test_the_rank_that_skipped_a_collective_of_its_group_is_named_on_the_first_screen():
    report, text = hang("skips-group")
    stall = one(report["stalls"])
    one([stall], cause="did-not-arrive", rank=CULPRIT, line=line("input"))
    assert ranks_of(stall, role="called", line=line("group")) == ITS_GROUP
    # The other groups wait for that one, in the collective of all ranks.
    assert (
        ranks_of(stall, role="waits", call="cudaStreamSynchronize", line=line("wait")) == others()
    )
    path = new_folder() / "job.json"
    path.write_text(json.dumps(report))
    short = harness.run([harness.COMMAND, "report", "--short", path]).stdout
    screen = "\n".join(short.splitlines()[:24])
    assert (
        "rank 21 did not reach ncclAllReduce, collective 6 of a communicator of 8 ranks" in screen
    )
    for fact in (
        "ranks 16-20, 22-23 called",
        "ranks 0-20, 22-63 wait",
        f"nccl_job.c:{line('input')}",
    ):
        assert fact in screen
    assert "63 threads have been in cudaStreamSynchronize" in text
    assert report["verdict"] == "problems"


def test_a_mismatch_within_a_group_shows_each_side():
    report, text = hang("other-call")
    stall = one(report["stalls"])
    one([stall], cause="mismatch", rank=CULPRIT, line=line("other"))
    assert ranks_of(stall, call="ncclBroadcast", bytes=4096, line=line("other")) == [CULPRIT]
    assert ranks_of(stall, call="ncclAllReduce", bytes=4096, line=line("group")) == ITS_GROUP
    assert "disagree on collective 6 of a communicator of 8 ranks" in " ".join(
        text.split("\n\n")[1].split()
    )


def test_a_rank_that_crashed_is_the_cause_and_the_others_are_not():
    with Job(training_job(), SIZE, "crashes", CULPRIT) as job:
        job.let_it_hang()
        assert job.end()[CULPRIT].status == -SIGSEGV
    report, text = job.merged()
    stall = one(report["stalls"])
    one([stall], cause="died", rank=CULPRIT, line=line("crash"))
    assert ranks_of(stall, role="waits") == others()
    assert "rank 21 ended by SIGSEGV" in text.splitlines()[2]


def test_the_rank_that_comes_late_is_advice():
    with Job(training_job(), SIZE, "is-late", CULPRIT) as job:
        job.end(None)
    report, text = job.merged()
    late = max(select(report["findings"], rule="late-rank"), key=lambda row: row["late_ns"])
    assert late["rank"] == CULPRIT
    assert "the others waited ~" in text
    assert (report["verdict"], report["stalls"]) == ("clean", [])


def test_a_collective_of_another_size():
    stall = one(hang("other-size", 4, 2)[0]["stalls"])
    one([stall], cause="mismatch", rank=2)
    assert (ranks_of(stall, bytes=8192), ranks_of(stall, bytes=4096)) == ([2], [0, 1, 3])


def test_calls_in_another_order_on_two_communicators():
    report, text = hang("other-order", 4, 2)
    stall = one(report["stalls"])
    assert (stall["cause"], "wait for each other" in text) == ("call-order", True)
    assert ranks_of(stall, role="called", line=line("world")) == [2]
    assert ranks_of(stall, role="called", line=line("group")) == [0, 1, 3]


def test_peers_are_found_through_the_order_of_a_split():
    stall = one(hang("skips-send", 4, 2)[0]["stalls"])
    one([stall], cause="did-not-arrive", rank=2, line=line("input"))
    assert ranks_of(stall, call="ncclSend", line=line("send")) == [3]
    assert ranks_of(stall, call="ncclRecv", line=line("receive")) == [1]


def test_a_send_that_is_larger_than_its_receive():
    stall = one(hang("sends-more", 4, 2)[0]["stalls"], cause="mismatch")
    assert ranks_of(stall, call="ncclSend", bytes=64) == [2]
    assert ranks_of(stall, call="ncclRecv", bytes=32) == [1]


def test_a_rank_that_never_makes_the_communicator():
    stall = one(hang("never-joins", 3, 1)[0]["stalls"])
    one([stall], cause="did-not-arrive", rank=1, line=line("input"))
    assert ranks_of(stall, role="waits", call="ncclCommInitRank", line=line("join")) == [0, 2]


def test_a_rank_that_exits_early():
    report, text = hang("leaves", 3, 1)
    one([one(report["stalls"])], cause="did-not-arrive", rank=1, line=line("world"))
    assert "rank 1 exited before ncclAllReduce, collective 6" in text


def test_without_a_launcher_the_ranks_are_nccls():
    one(hang("skips-world", 3, 1, launcher=False)[0]["stalls"], cause="did-not-arrive", rank=1)


def test_without_a_launcher_a_missing_rank_is_noticed():
    report, _ = hang("is-killed", 3, 1, launcher=False)
    assert "No report from rank 1:" in one(report["notes"], name="missing-ranks")["text"]


def test_merging_in_two_stages_gives_the_same_cause():
    with Job(training_job(), 4, "skips-world", 3) as job:
        job.let_it_hang()
        job.end()
    files, halves = [job.folder / f"{rank.pid}.json" for rank in job.ranks], new_folder()
    for number, half in enumerate((files[:2], files[2:])):
        (halves / f"{number}.json").write_text(json.dumps(merge(*half)[0]))
    assert merge(halves)[0]["stalls"] == job.merged()[0]["stalls"] != []


def test_stall_gives_the_cause_while_the_job_still_runs():
    with Job(training_job(), 3, "skips-world", 1, options="stall=0.3") as job:
        job.let_it_hang()
        await_that(lambda: len(saved(job.folder)) == 3)
        (stall,) = await_that(lambda: select(job.merged()[0]["stalls"], cause="did-not-arrive"))
        assert [process.popen.poll() for process in job.ranks] == [None] * 3
    one([stall], rank=1, line=line("input"))


LAUNCHER = """
    import os, signal, subprocess, sys
    size = int(sys.argv[1])
    def start(rank):
        own = {"RANK": str(rank), "JOB_RANK": str(rank)}
        own |= {"WORLD_SIZE": str(size), "JOB_SIZE": str(size)}
        return subprocess.Popen(sys.argv[2:], env=os.environ | own, start_new_session=True)
    def end(number, _=None):
        for rank in ranks:
            rank.send_signal(number)
        for rank in ranks:
            try:
                rank.wait(3)
            except subprocess.TimeoutExpired:
                rank.kill()
        os._exit(1)
    ranks = [start(rank) for rank in range(size)]
    signal.signal(signal.SIGINT, end)
    signal.signal(signal.SIGTERM, end)
    os.wait()
    end(signal.SIGTERM)
"""
# As in PyTorch, the call returns at once, and a watchdog aborts the communicator and the process.
TRAINER = """
    import ctypes, os, queue, standin, sys, threading, time
    cuda, nccl = standin.load(), ctypes.CDLL("libnccl.so.2")
    class Id(ctypes.Structure):
        _fields_ = [("bytes", ctypes.c_char * 128)]
    rank, unique, comm, stream = int(os.environ["RANK"]), Id(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cudaStreamCreate(ctypes.byref(stream))
    nccl.ncclGetUniqueId(ctypes.byref(unique))
    nccl.ncclCommInitRank(ctypes.byref(comm), 2, unique, rank)
    def watchdog():
        sys.stdin.readline()
        nccl.ncclCommAbort(comm)
        is_free.wait()
        os.abort()
    is_free = threading.Event()
    for step in range(3):
        if step == 2 and rank == 1:
            os.write(1, b"ready\\n")
            queue.Queue().get()  # mark input
        nccl.ncclAllReduce(None, None, ctypes.c_size_t(8), 7, 0, comm, stream)  # mark call
        if step == 2:
            threading.Thread(target=watchdog, daemon=True).start()
            os.write(1, b"ready\\n")
        cuda.cudaStreamSynchronize(stream)  # mark wait
    is_free.set()
    time.sleep(100)
"""


def under_run(size, command):
    folder = new_folder()
    launcher = harness.script(LAUNCHER).command(size, *command)
    words = [harness.COMMAND, "run", f"--json={folder}/job.json", "--", *launcher]
    return harness.Process(words, harness.environment(STANDIN_NCCL_FOLDER=new_folder()), folder)


@pytest.mark.parametrize("ending", long_except(SIGINT, [SIGINT, SIGTERM, "time-out"]))
def test_a_python_job_under_its_launcher_however_it_is_ended(ending):
    trainer = harness.script(TRAINER)
    with under_run(2, trainer.command()) as process:
        assert [process.read_line(), process.read_line()] == ["ready"] * 2
        time.sleep(PATIENCE + 0.5)
        if ending == "time-out":
            process.popen.stdin.write(b"\n")
        else:
            process.send(ending)
        process.popen.wait(harness.TIMEOUT)
        run = process.finish()
    report = harness.read_report(run.folder / "job.json")
    stall = one(report["stalls"])
    one([stall], cause="did-not-arrive", rank=1, line=trainer.line("input"))
    assert ranks_of(stall, role="called", line=trainer.line("call")) == [0]
    assert ranks_of(stall, role="waits", line=trainer.line("wait")) == [0]
    # Inside CUDA, Python cannot raise KeyboardInterrupt, so the launcher had to kill rank 0.
    expected = {
        SIGINT: (None, "interrupt"),
        SIGTERM: (SIGTERM, None),
        "time-out": (SIGABRT, "abort"),
    }
    waiter = one(report["processes"], rank=0)
    assert (waiter["signal"], waiter["seen_at"]) == expected[ending]
    screen = run.text[run.text.index("cudatrace: 2 processes") :].splitlines()[:12]
    assert f"script.py:{trainer.line('input')}" in "\n".join(screen)


def test_a_rank_that_sigkill_ended_is_named():
    with under_run(3, training_job().command("is-killed", 1)) as process:
        run = process.finish()
    one([one(harness.read_report(run.folder / "job.json")["stalls"])], cause="died", rank=1)
    assert "rank 1 left no report, as after SIGKILL" in run.text


SETTING = """
    #include "libraries.h"
    #include <dlfcn.h>
    #include <signal.h>
    #include <unistd.h>
    static void *comms[2], *child;
    static cudaStream_t stream;
    static struct nccl_id id;
    #define REDUCE(comm) ncclAllReduce(NULL, NULL, 8, 7, 0, comm, stream)
"""
ALONE = """
    OK(cudaStreamCreate(&stream));
    OK(ncclGetUniqueId(&id));
    OK(ncclCommInitRank(comms, 1, id, 0));
"""


def with_nccl(body):
    return build_main(body, "shared", SETTING, NCCL)


def meeting():
    return {"STANDIN_NCCL_FOLDER": new_folder()}


def calls_on(communicator):
    return [communicator["operations"][index]["call"] for index in communicator["history"]]


def test_captures_failures_pauses_and_nccls_own_calls_leave_the_count_right():
    program = with_nccl(
        ALONE
        + """
        cudaGraph_t graph;
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(REDUCE(comms[0]));
        OK(cudaStreamEndCapture(stream, &graph));
        EXPECT(4, ncclReduce(NULL, NULL, 8, 7, 0, 5, comms[0], stream));
        OK(ncclBcast(NULL, 8, 7, 0, comms[0], stream));
        ((void (*)(void))dlsym(RTLD_DEFAULT, "cudatrace_shim_pause"))();
        OK(ncclGroupStart());
        OK(REDUCE(comms[0]));
        OK(ncclAllGather(NULL, NULL, 8, 9, comms[0], stream));
        OK(ncclGroupEnd());
        """
    )
    row = one(
        program.trace(options="stall=100", env=meeting(), compare=False).report["communicators"]
    )
    assert (row["collectives"], row["captured"]) == (3, 1)
    assert calls_on(row) == ["ncclBcast", "ncclAllReduce", "ncclAllGather"]
    one(row["operations"], call="ncclAllGather", count=8, type="bfloat16", bytes=16)


def test_a_split_that_does_not_block_gets_its_handle_later():
    program = with_nccl(
        ALONE
        + """
        int status;
        EXPECT(7, ncclCommSplit(comms[0], 0, 0, &child, &(struct nccl_config){0}));
        OK(ncclCommGetAsyncError(comms[0], &status));
        for (int i = 0; i < 1000; i++)
            OK(REDUCE(child));
        """
    )
    parent, child = program.trace(env=meeting()).report["communicators"]
    assert (calls_on(parent), child["parent"]) == (["ncclCommSplit"], parent["number"])
    assert (child["collectives"], len(child["history"]), len(child["operations"])) == (1000, 127, 2)


def test_communicators_of_one_unique_id_are_told_apart():
    program = with_nccl(ALONE + "OK(ncclCommInitRank(&child, 1, id, 0));")
    assert len({row["id"] for row in program.trace().report["communicators"]}) == 2


def test_one_process_with_two_ranks_names_the_one_that_it_left_out():
    program = with_nccl("""
        OK(cudaStreamCreate(&stream));
        OK(ncclCommInitAll(comms, 2, NULL));
        OK(REDUCE(comms[0])); // mark call
        alarm(2);
        cudaStreamSynchronize(stream);
    """)
    run = program.start(env=meeting()).finish()
    stall = one(run.report["stalls"])
    assert (stall["cause"], stall["rank"]) == ("did-not-arrive", 1)
    assert ranks_of(stall, line=program.line("call")) == [0]


def test_stall_notices_a_collective_while_the_host_waits_outside_cuda():
    program = with_nccl("""
        OK(cudaStreamCreate(&stream));
        OK(ncclGetUniqueId(&id));
        EXPECT(7, ncclCommInitRankConfig(comms, 2, id, 0, &(struct nccl_config){0}));
        OK(ncclGroupStart());
        OK(REDUCE(comms[0]));
        OK(ncclGroupEnd()); // mark launch
        pause(); // mark wait
    """)
    with program.start(options="stall=0.1", env=meeting()) as process:
        (stall,) = await_that(
            lambda: [
                s
                for r in process.reports()
                for s in select(r["stalls"], cause="collective-pending")
            ]
        )
        process.send(SIGKILL)
    one([stall], line=program.line("launch"))
    one(stall["related"], role="is", line=program.line("wait"))


def test_by_default_a_collective_brings_no_call_of_the_driver():
    def counts(times):
        path = new_folder() / "counts"
        program = with_nccl(ALONE + "for (int i = atoi(argv[1]); i > 0; i--) OK(REDUCE(comms[0]));")
        program.trace(times, options="timing=off", env={"STANDIN_COUNTS": path}, compare=False)
        return dict(each.split() for each in path.read_text().splitlines())

    few, many = counts(10), counts(110)
    assert [name for name in many if "Event" in name or "StreamQuery" in name] == []
    assert int(many["cuLaunchKernel"]) - int(few["cuLaunchKernel"]) == 100


def test_a_ranks_own_handler_of_sigterm_runs_and_its_job_may_go_on():
    program = build_main(
        """
        struct sigaction found;
        signal(SIGTERM, note);
        OK(ncclGetUniqueId(&id));
        OK(ncclCommInitRank(comms, 2, id, 0));
        sigaction(SIGTERM, NULL, &found);
        raise(SIGTERM);
        OK(REDUCE(comms[0]));
        printf("%d %d", noted, found.sa_handler == note);
        OK(ncclCommDestroy(comms[0]));
        """,
        "shared",
        SETTING + "static volatile int noted; static void note(int number) { noted = number; }",
        NCCL,
    )
    run = program.trace()
    assert (run.stdout, run.report["verdict"]) == (f"{SIGTERM:d} 1", "clean")
    assert (run.report["process"]["seen_at"], run.text.count("cudatrace: ")) == (None, 1)
