"""on_fault=dump. The stand-in writes dumps that were recorded on a GPU, from tests/dumps."""

import json
import lzma
import os
import signal
import stat
import struct
import sys

import pytest
from feature_parts import notes, words
from harness import COMMAND, ROOT, build_main, new_folder, one, run

sys.path.insert(0, str(ROOT / "tests" / "dumps"))
from record import sections

PROCESSORS, LANES, PARAMETERS = 0x8000000B, 0x8000000F, 0x80000012
ABORTED = -signal.SIGABRT
LINE_OF_PUT, LINE_OF_CALL = 8, 13  # in faults.cu

# `bad` raises the fault, so that `scatter` can also succeed. The clock is real, as a file's is.
SCATTER = """
    #include <signal.h>
    #include <string.h>
    #include <unistd.h>
    #define IS(word) (strcmp(argv[1], word) == 0)
    static cudaStream_t first;
    KERNEL(bad)
    KERNEL(after)
    KERNEL_NAMED(scatter, "_Z7scatterPfl")
    static const long far_away = 1L << 36;
    #define SCATTER(blocks, jump, stream) \\
        OK(cudaLaunchKernel(scatter, (dim3){blocks, 1, 1}, (dim3){32, 1, 1}, \\
                            (void *[]){&(long){0x7f0000000000}, &(long){jump}}, 0, stream))
    static void leave(int number) { _exit(3); }
    static void forgive(int number) { _exit(0); }
"""
LAUNCHES = """
    if (IS("handler"))
        signal(SIGABRT, leave);
    if (IS("forgiving"))
        signal(SIGABRT, forgive);
    OK(cudaStreamCreate(&first));
    if (IS("failed-exec"))
        execl("/bin/true", "true", memset(calloc(MIB, 1), 'x', MIB - 1), NULL);
    SCATTER(2, far_away, first); // mark finished
    OK(cudaDeviceSynchronize());
    usleep(30000); /* a file's time is coarse */
    SCATTER(2, 0, first); // mark other arguments
    SCATTER(3, far_away, first); // mark other shape
    SCATTER(2, far_away, first); // mark guilty
    if (IS("twice"))
        SCATTER(2, far_away, 0); // mark twin
    if (!IS("healthy"))
        OK(LAUNCH(bad, first));
    for (int left = IS("far-ahead") ? 5000 : 100; left > 0; left--)
        LAUNCH(after, first);
    int status = cudaDeviceSynchronize();
    if (IS("_exit"))
        _exit(status);
    return status != 0;
"""
GRAPH = """
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    OK(cudaStreamCreate(&first));
    SCATTER(3, far_away, first);
    OK(cudaDeviceSynchronize());
    usleep(30000);
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    SCATTER(3, 0, first);
    SCATTER(3, far_away, first); // mark captured
    OK(LAUNCH(bad, first));
    OK(cudaStreamEndCapture(first, &graph));
    OK(cudaGraphInstantiate(&replay, graph, 0));
    OK(cudaGraphLaunch(replay, first)); // mark replay
    cudaDeviceSynchronize();
"""


def recorded(name="illegal"):
    """With the pointer that the programs here give their kernel."""
    dump = bytearray(lzma.decompress((ROOT / f"tests/dumps/{name}.dump.xz").read_bytes()))
    for _, kind, offset, size in sections(dump):
        if kind == PARAMETERS and size == 16:
            struct.pack_into("<Q", dump, offset, 0x7F0000000000)
    return dump


def without(dump, *tables):
    for place, kind, _, _ in sections(dump):
        if kind in tables:
            struct.pack_into("<I", dump, place + 4, 0)
    return dump


def setting(dump=None, **more):
    path = new_folder() / "recorded"
    path.write_bytes(recorded() if dump is None else dump)
    faulty = {"STANDIN_KERNELS": "bad=fault,scatter=1ms", "STANDIN_DUMP": path}
    return {**faulty, "TMPDIR": new_folder(), **more}


@pytest.fixture
def made():
    return build_main(LAUNCHES, before=SCATTER)


def trace(made, mode="plain", dump=None, options="on_fault=dump", status=ABORTED, **more):
    env = setting(dump, **more)
    done = made.trace(mode, options=f"timing=off {options}", env=env, status=status, compare=False)
    assert not list(env["TMPDIR"].iterdir())
    return done


def suspected_lines(fault):
    return [row["site"]["line"] for row in fault["suspects"]]


def test_the_launch_is_told_from_others_by_its_shape_and_arguments(made):
    done = trace(made)
    fault = one(done.report["faults"], certain=True, line=made.line("guilty"))
    assert (fault["name"], fault["exception"]) == ("cudaErrorIllegalAddress", "an illegal address")
    assert (fault["kernel"], fault["device"]) == ("scatter(float*, long)", 0)
    assert fault["threads"] == "the warp that starts at thread (0,0,0) of block (1,0,0)"
    assert suspected_lines(fault) == [made.line("guilty")]
    inside = one(fault["related"], role="access", line=LINE_OF_PUT)
    assert [frame["line"] for frame in inside["stack"]] == [LINE_OF_PUT, LINE_OF_CALL]
    item = one(done.report["diagnosis"], cause="kernel-fault", line=made.line("guilty"))
    one(item["related"], role="access", line=LINE_OF_PUT)
    assert "on_fault" not in done.text


def test_two_lines_that_launched_the_same_are_both_suspects(made):
    fault = one(trace(made, "twice").report["faults"], certain=False, site=None)
    assert fault["kernel"] == "scatter(float*, long)"
    assert sorted(suspected_lines(fault)) == [made.line("guilty"), made.line("twin")]


@pytest.mark.parametrize("mode", ["plain", "far-ahead"])
def test_a_warp_that_had_exited_leaves_the_kernel_and_its_lines(made, mode):
    fault = one(trace(made, mode, without(recorded(), LANES)).report["faults"], certain=False)
    assert (fault["kernel"], fault["threads"]) == ("scatter(float*, long)", None)
    marks = ("guilty", "other shape", "other arguments")
    assert set(suspected_lines(fault)) >= {made.line(mark) for mark in marks}
    one(fault["related"], role="access", line=LINE_OF_PUT)


def test_a_kernel_in_a_graph_has_its_capture_and_its_replay():
    made = build_main(GRAPH, before=SCATTER)
    report = trace(made, dump=recorded("graph")).report
    fault = one(report["faults"], certain=True, line=made.line("replay"))
    one(fault["related"], role="captured", line=made.line("captured"))


def test_a_kernel_without_lines_still_has_its_launch(made):
    fault = one(trace(made, dump=recorded("no-lines")).report["faults"], line=made.line("guilty"))
    assert fault["related"] == []


@pytest.mark.parametrize("mode", ["plain", "_exit"])
def test_an_exit_does_not_outrun_the_dump(made, mode):
    report = trace(made, mode, STANDIN_DUMP_HIDES_FAULT=1).report
    one(report["faults"], certain=True, line=made.line("guilty"))


def test_a_handler_that_ends_the_program_keeps_its_status(made):
    one(trace(made, "handler", status=3).report["faults"], certain=True, line=made.line("guilty"))


def test_the_users_own_dump_never_changes_the_status(made):
    done = trace(made, "forgiving", options="", status=0, CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1)
    one(done.report["faults"], code=700)


def test_the_users_own_dump_does_not_hold_up_the_exit(made):
    """The stand-in's dump begins, and then waits for a pipe that never ends."""
    os.mkfifo(endless := new_folder() / "endless")
    env = setting(CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1, STANDIN_DUMP_HIDES_FAULT=1)
    with (
        endless.open("r+b", buffering=0),
        made.start("plain", env=env | {"STANDIN_DUMP": endless}) as process,
    ):
        assert process.finish(timeout=25).status == 0
        (report,) = process.reports()
    assert (report["verdict"], len(report["faults"])) == ("problems", 1)


def test_a_fault_after_a_failed_exec_still_has_its_dump(made):
    one(trace(made, "failed-exec").report["faults"], certain=True, line=made.line("guilty"))


@pytest.mark.parametrize("may_be_triggered", [0, 1])
def test_a_dump_that_the_user_may_have_triggered_proves_no_fault(made, may_be_triggered):
    dump = without(recorded(), LANES, PROCESSORS)
    report = trace(made, dump=dump, CUDA_ENABLE_USER_TRIGGERED_COREDUMP=may_be_triggered).report
    assert len(report["faults"]) == (0 if may_be_triggered else 1)
    assert "core dump shows no fault" in notes(report)


@pytest.mark.parametrize(
    ("end", "start", "reason"),
    [(100000, b"\x7fELF", "is cut short"), (None, b"\x7fFLE", "is of an unknown version")],
)
def test_a_dump_of_no_use_leaves_the_suspects_and_a_note(made, end, start, reason):
    report = trace(made, dump=start + recorded()[4:end]).report
    fault = one(report["faults"], code=None, certain=False)
    assert made.line("guilty") in suspected_lines(fault)
    assert f"core dump {reason}" in notes(report)


def asserting():
    made = build_main(
        "LAUNCH(check, 0); // mark guilty\ncudaDeviceSynchronize();",
        before='KERNEL_NAMED(check, "_Z11check_limitj")',
    )
    message = (
        "faults.cu:23: void check_limit(unsigned int): block: [0,0,0], thread: [30,0,0] "
        "Assertion `threadIdx.x < limit`"
    )
    return made, message


def test_an_assert_is_heard_though_a_dump_makes_it_a_failed_launch():
    made, message = asserting()
    env = {"STANDIN_KERNELS": "check=719", "STANDIN_ASSERT": message}
    report = made.trace(env=env | {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1}).report
    one(report["faults"], code=719, condition="threadIdx.x < limit", line=made.line("guilty"))
    assert report["diagnosis"][0]["cause"] == "failed-assert"


@pytest.mark.parametrize("end", [None, 100000])
def test_an_assert_keeps_its_condition_whether_or_not_the_dump_is_whole(end):
    made, message = asserting()
    dump = recorded("assert")[:end]
    report = trace(made, dump=dump, STANDIN_KERNELS="check=710", STANDIN_ASSERT=message).report
    (fault,) = report["faults"]
    assert (fault["code"], fault["condition"]) == (710, "threadIdx.x < limit")
    assert fault["threads"] == (None if end else "thread (30,0,0) of block (0,0,0)")
    assert suspected_lines(fault) == [made.line("guilty")]


def test_a_healthy_job_is_unchanged_and_leaves_nothing(made):
    report = trace(made, "healthy", status=0).report
    assert not report["faults"]
    assert "dump" not in notes(report)


def test_a_kept_dump_is_only_the_users_to_read(made):
    done = trace(made, options="keep_dump=kept.%p")
    (kept,) = done.folder.iterdir()
    assert (kept.name, kept.read_bytes()) == (f"kept.{done.pid}", recorded())
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert f"target cudacore {kept}" in notes(done.report)


@pytest.mark.parametrize(
    ("options", "env"),
    [
        ("on_fault=dump", {"CUDA_COREDUMP_FILE": "mine"}),
        ("", {"CUDA_COREDUMP_FILE": "mine", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1}),
        ("", {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1}),
    ],
)
def test_the_users_own_dump_is_read_and_stays(made, options, env):
    done = trace(made, options=options, **env)
    assert made.line("guilty") in suspected_lines(one(done.report["faults"], code=700))
    (kept,) = done.folder.glob(env.get("CUDA_COREDUMP_FILE", f"core_*_{done.pid}.nvcudmp"))
    assert kept.read_bytes() == recorded()


@pytest.mark.parametrize("aborter", ["a thread that uses CUDA", "another, much later"])
def test_a_peers_dump_under_the_same_name_is_not_read(aborter):
    made = build_main(
        """
        pthread_t thread;
        int is_late = argv[1][1] == 'n';
        OK(cudaFree(0));
        OK(rename(getenv("STANDIN_DUMP"), "shared"));
        OK(utime("shared", is_late ? &(struct utimbuf){1, time(NULL) - 600} : NULL));
        if (!is_late)
            abort();
        pthread_create(&thread, NULL, (void *(*)(void *))abort, NULL);
        pthread_join(thread, NULL);
        """,
        before="#include <pthread.h>\n#include <utime.h>",
    )
    users = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1, "CUDA_COREDUMP_FILE": "shared"}
    report = trace(made, aborter, options="", **users).report
    assert not report["faults"]
    assert "dump" not in notes(report)


@pytest.mark.parametrize("mapping", range(1, 5))
def test_a_signal_that_finds_a_dump_and_the_shims_locks_held_leaves_a_report(mapping):
    made = build_main(
        """
        char path[4096];
        glob_t folder;
        OK(cudaFree(0));
        sprintf(path, "%s/cudatrace-dump.*", getenv("TMPDIR"));
        OK(glob(path, 0, NULL, &folder));
        sprintf(path, "%s/dump", folder.gl_pathv[0]);
        OK(rename(getenv("STANDIN_DUMP"), path));
        countdown = atoi(argv[1]);
        for (void *block;;)
            OK(cudaMalloc(&block, 1));
        """,
        before="""
        #include "shim_mappings.h"
        #include <glob.h>
        #include <signal.h>
        static int countdown;
        static bool on_shim_mapping(void) { return --countdown != 0 || raise(SIGTERM) == 0; }
        """,
        flags=("-rdynamic", f"-I{ROOT}/tests/tracer"),
    )
    assert trace(made, mapping, status=-signal.SIGTERM).calls["cudaFree"] == 1


def test_an_earlier_runs_dump_is_not_read():
    made = build_main("OK(cudaFree(0)); abort();")
    env = setting(CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1)
    env["CUDA_COREDUMP_FILE"] = env["STANDIN_DUMP"]
    assert not made.trace(env=env, status=ABORTED).report["faults"]


@pytest.mark.parametrize(
    ("options", "env", "reason"),
    [
        ("", {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 0}, "the driver refused"),
        ("", {"CUDA_COREDUMP_GENERATION_FLAGS": "skip_abort"}, "would hide the fault"),
        ("", {"NV_SANITIZER_INJECTION_PORT_BASE": 1}, "debugger or profiler"),
        ("signals=0", {}, "signals=0"),
        ("keep_dump=missing/dump", {}, "keep_dump must name a file"),
        ("keep_dump=.", {}, "keep_dump must name a file"),
    ],
)
def test_where_there_can_be_no_dump_the_program_goes_on(made, options, env, reason):
    done = trace(made, options=f"on_fault=dump {options}", status=1, **env)
    one(done.report["faults"], code=700, exception=None)
    assert reason in notes(done.report)
    assert "on_fault=dump is off" in words(done.text)


def test_check_implies_the_dump_unless_on_fault_is_given(made):
    one(trace(made, options="on_fault=continue check=1", status=1).report["faults"], exception=None)
    done = run([COMMAND, "run", "--check", "--json", "job.json", made.path, "plain"], setting())
    one(
        json.loads((done.folder / "job.json").read_text())["faults"], exception="an illegal address"
    )
