"""A function's later calls take a shorter way than its first, and must be seen just the same."""

import shutil
from pathlib import Path

import harness
import pytest
from harness import MIB, build_library, build_main, one

# Asking for a timeline keeps every hook but the getters' closed.
LONG_WAY = "timeline=timeline.json"

MISTAKES_AFTER_PRACTICE = """
    char *block, *pinned, host[64];
    int device;
    cudaStream_t stream;
    for (int i = 0; i < 40; i++) {
        OK(cudaGetDeviceCount(&device));
        OK(cudaStreamCreate(&stream));
        OK(cudaMalloc((void **)&block, 64));
        OK(cudaMallocHost((void **)&pinned, 64));
        OK(cudaMemcpy(block, host, 64, cudaMemcpyHostToDevice));
        OK(cudaMemset(block, 0, 64));
        OK(LAUNCH(step, stream));
        OK(LAUNCH(step, stream));
        OK(cudaStreamSynchronize(stream));
        OK(cudaFree(block));
        OK(cudaFreeHost(pinned));
        OK(cudaStreamDestroy(stream));
        OK(cudaGetLastError());
    }
    EXPECT(1, cudaFree(block));
    OK(cudaMalloc((void **)&block, 32));
    OK(cudaMallocHost((void **)&pinned, 64));
    EXPECT(1, cudaFree(pinned));
    EXPECT(1, cudaMemcpy(block, host, 64, cudaMemcpyHostToDevice));
    EXPECT(21, cudaMemcpy(block, host, 8, (enum cudaMemcpyKind)9));
    EXPECT(1, cudaMemset(block, 0, 33));
    EXPECT(2, cudaMalloc((void **)&pinned, (size_t)1 << 50));
    for (int i = 0; i < 40; i++)
        OK(LAUNCH(step, 0));
    EXPECT(1, cudaLaunchKernel(step, (dim3){1, 1, 1}, (dim3){2048, 1, 1}, NULL, 0, 0));
    EXPECT(1, cudaGetDeviceCount(NULL));
    EXPECT(1, cudaGetLastError());
    OK(cudaDeviceSynchronize());
    OK(cuCtxSetCurrent(NULL));
    OK(cudaGetDeviceCount(&device));
"""


# What depends on the moment: times, which calls were drawn to be timed, and ids.
VARYING = ("_ns", "timed", "estimated", "unmeasured", "per_second", "history")
VARYING += ("run", "instance", "pid", "thread", "_unix_us")
# A step's sampled fields vary too, and so do the figures in the diagnosis.
VARYING += ("histogram", "slowest", "slow_count", "diagnosis")


def facts(value):
    """The whole report, but for those values."""
    if isinstance(value, list):
        return sorted(map(facts, value), key=str)
    if not isinstance(value, dict):
        return value
    varying = (*VARYING, "host") if "median_ns" in value else VARYING
    return {name: facts(each) for name, each in value.items() if not name.endswith(varying)}


def test_both_ways_give_the_same_report(any_build):
    # On a virtual clock, a busy machine cannot make one of the runs earn advice.
    clock = harness.ROOT / "tests/features/virtual_clock.h"
    program = build_main(MISTAKES_AFTER_PRACTICE, any_build, f'#include "{clock}"\nKERNEL(step)')
    short, long = (program.trace(options=options).report for options in ("", LONG_WAY))
    assert facts(short) == facts(long)
    items = [[(row["cause"], row["site"]) for row in each["diagnosis"]] for each in (short, long)]
    assert items[0] == items[1] != []
    causes = {"double-free", "wrong-deallocator", "out-of-bounds", "out-of-memory"}
    assert causes < {row["cause"] for row in short["errors"]}
    one(short["kernels"], name="step", launches=120)


TURNS = """
    cudaStream_t streams[3];
    OK(cudaMalloc(&a, MIB));
    TIMES(3) OK(cudaStreamCreate(&streams[i]));
    // A stream's first work is timed on the host's clock, which is not frozen.
    TIMES(3) OK(cudaMemsetAsync(a, 0, 4, streams[i]));
    OK(cudaDeviceSynchronize());
    for (int round = 0; round < 30; round++) {
        for (int turn = 0; turn < 3; turn++) {
            OK(cudaMemsetAsync(a, 0, 4, cudaStreamLegacy));
            TIMES(200) OK(LAUNCH(step, streams[turn]));
        }
        OK(cudaDeviceSynchronize());
    }
"""


@pytest.mark.parametrize("options", [LONG_WAY, "ranges=1"])
def test_every_way_gives_the_same_advice_lines_and_times(any_build, options):
    made = build_main(
        TURNS, any_build, "#define TIMES(n) for (int i = 0; i < n; i++)\nKERNEL(step) void *a;"
    )
    env = {"STANDIN_KERNELS": "step=50us", "STANDIN_FROZEN_TIME": 1}
    short, long = (made.trace(options=each, env=env).report for each in ("", options))
    assert facts(short) == facts(long)
    for report in (short, long):
        # From the second round on, each turn but the first and last could have overlapped.
        assert one(report["findings"], rule="legacy-stream")["host_ns"] == pytest.approx(
            29 * 200 * 50_000, rel=0.1
        )
        assert one(report["kernels"])["gpu_ns"] == pytest.approx(18_000 * 50_000, rel=0.1)


def test_host_times_agree_with_the_programs_own_clock():
    """On the real clock, which the shim follows by the processor's counter."""
    body = """
        struct timespec start, end;
        OK(cudaFree(0));
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < 1000; i++)
            OK(cudaStreamSynchronize(0));
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%ld", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
    """
    env = {"STANDIN_CALLS": "cuStreamSynchronize=100us"}
    run = build_main(body, before="#include <time.h>").trace(env=env, compare=False)
    host_ns = one(run.report["calls"], name="cudaStreamSynchronize")["host_ns"]
    assert 0.99 * 1000 * 100_000 <= host_ns <= 1.01 * int(run.stdout)


def test_a_known_launch_that_fails_is_explained_and_not_counted(any_build):
    program = build_main(
        """
        int failures = 0;
        for (int i = 0; i < 2000; i++)
            failures += LAUNCH(step, 0) != 0;
        printf("%d", failures);
        """,
        any_build,
        "KERNEL(step)",
    )
    env = {"STANDIN_CALLS": "cuLaunchKernel=701@1500-1509"}
    short, long = (program.trace(options=options, env=env) for options in ("", LONG_WAY))
    assert facts(short.report) == facts(long.report)
    assert short.stdout == "10"
    one(short.report["kernels"], name="step", launches=1990)
    assert "grid (1, 1, 1)" in one(short.report["errors"], code=701, count=10)["explanation"]


def test_a_pause_closes_the_short_way_and_counts_stay_exact(build_with_lines):
    program = build_main(
        """
        void (*change[2])(void) = {dlsym(RTLD_DEFAULT, "cudatrace_shim_pause"),
                                   dlsym(RTLD_DEFAULT, "cudatrace_shim_resume")};
        for (int i = 0, device; i < 500; i++) {
            OK(cudaGetDeviceCount(&device));
            OK(LAUNCH(step, 0));
            if (i % 100 == 99 && change[0])
                change[i / 100 % 2]();
        }
        """,
        build_with_lines,
        "#include <dlfcn.h>\nKERNEL(step)",
    )
    run = program.trace()
    assert run.calls["cudaGetDeviceCount"] == run.calls["cudaLaunchKernel"] == 300
    one(run.report["kernels"], launches=300)


def test_a_forked_child_counts_only_its_own_calls():
    program = build_main(
        """
        int count;
        for (int i = 0; i < 10; i++)
            OK(cudaSetDevice(0));
        if (fork() == 0) {
            for (int i = 0; i < 3; i++)
                cudaSetDevice(0), cudaGetDeviceCount(&count);
            exit(0);
        }
        wait(NULL);
        """,
        before="#include <sys/wait.h>\n#include <unistd.h>",
    )
    reports = program.trace().reports
    assert sorted(one(r["calls"], name="cudaSetDevice")["count"] for r in reports) == [3, 10]
    assert all("static-runtime" in report["routes"] for report in reports)


def versioned_library(soname, source, name=None):
    """With the symbol versions of `soname`, as a wheel's renamed copy of a library has."""
    script = harness.new_folder() / "versions"
    script.write_text(f"{soname} {{ global: *; }};")
    flags = (f"-Wl,--version-script={script}", f"-Wl,-soname,{name or soname}")
    return build_library(source, "none", flags, output=name or soname).path


def test_a_getter_that_fails_inside_a_library_is_a_probe_each_time():
    source = """
        int cuCtxGetDevice(int *);
        int cublasGetVersion_v2(void *handle, int *out) { return cuCtxGetDevice(out) != 201; }
    """
    library = versioned_library("libcublas.so.13", source)
    program = build_main(
        "OK(cuInit(0)); for (int i = 0, n; i < 5; i++) OK(cublasGetVersion_v2(0, &n));",
        "none",
        "int cublasGetVersion_v2(void *, int *);",
        (library, "-lcuda"),
    )
    report = program.trace(env={"LD_LIBRARY_PATH": f"{library.parent}:{harness.STANDIN}"}).report
    assert report["errors"] == []
    one(report["probes"], call="cuCtxGetDevice", code=201, count=5)


def test_a_getter_that_the_runtime_looks_up_for_the_program_is_counted():
    body = """
        int (*flags_of_context)(unsigned *);
        unsigned flags;
        OK(cudaSetDevice(0));
        OK(cudaGetDriverEntryPointByVersion("cuCtxGetFlags", (void **)&flags_of_context, 13000, 0,
                                            NULL));
        for (int i = 0; i < 5; i++)
            OK(flags_of_context(&flags));
    """
    assert build_main(body).trace().calls["cuCtxGetFlags"] == 5


def test_a_pure_getter_is_watched_until_it_succeeds_and_is_never_counted(build_with_lines):
    body = """
        int device;
        for (int i = 0; i < 3; i++)
            EXPECT(1, cudaGetDevice(NULL));
        for (int i = 0; i < 4; i++) {
            OK(cudaSetDevice(i % 2));
            OK(cudaGetDevice(&device));
            printf("%d", device);
        }
    """
    run = build_main(body, build_with_lines).trace()
    assert run.stdout == "0101"
    one(run.report["errors"], call="cudaGetDevice", count=3)
    assert run.runtime_calls == {"cudaSetDevice": 4}


def test_each_module_keeps_its_own_private_copy_of_a_library():
    copies = [
        versioned_library(
            "libcublas.so.13",
            f"""
            int cublasGetMathMode(void *handle, int *out) {{ return *out += {number}, 0; }}
            int cublasGetVersion_v2(void *handle, int *out) {{ return *out += {number}0, 0; }}
            """,
            f"libcublas-{number}.so.13",
        )
        for number in (1, 2)
    ]
    caller = """
        int cublasGetMathMode(void *, int *), cublasGetVersion_v2(void *, int *);
        int work(void) {
            int sum = 0;
            for (int i = 0; i < 10; i++)
                cublasGetMathMode(0, &sum), cublasGetVersion_v2(0, &sum);
            return sum;
        }
    """
    plugins = []
    for copy in (copies[0], copies[1], copies[0], copies[0]):
        built = build_library(caller, "none", (copy, f"-Wl,-rpath,{copy.parent}")).path
        plugins.append(shutil.copy(built, harness.new_folder()))
    program = build_main(
        """
        for (int i = 0; i < 2 * (argc - 1); i++) {
            int (*work)(void) = dlsym(dlopen(argv[1 + i % (argc - 1)], RTLD_NOW), "work");
            printf("%d ", work());
        }
        """,
        "none",
        "#include <dlfcn.h>",
    )
    run = program.trace(*plugins)
    assert run.stdout == "110 220 110 110 " * 2
    assert run.calls == {"cublasGetMathMode": 80, "cublasGetVersion": 80}


@pytest.mark.parametrize(
    ("soname", "function", "types"),
    [
        ("libcublas.so.13", "cublasSaxpy_v2", ["long"] * 7),
        ("libcublas.so.13", "cublasSetVector_64", ["long"] * 6),
        ("libcublas.so.13", "cublasSetMatrixAsync", ["long"] * 8),
        ("libcublas.so.13", "cublasSsyrk_v2", ["long"] * 11),
        ("libcublas.so.13", "cublasGemmStridedBatchedEx", ["long"] * 23),
        ("libcurand.so.10", "curandGenerateNormalDouble", ["long"] * 3 + ["double"] * 2),
    ],
)
def test_every_argument_arrives_even_from_the_top_of_a_coroutines_stack(soname, function, types):
    prototype = f"int {function}({', '.join(f'{t} a{i}' for i, t in enumerate(types))})"
    body = "".join(f'printf("%g ", (double)a{i});' for i in range(len(types)))
    library = versioned_library(soname, f"#include <stdio.h>\n{prototype} {{ {body} return 0; }}")
    values = [str(i + 1) for i in range(len(types))]
    program = build_main(
        "run_as_coroutine(work); work();",
        "none",
        f'#include "coroutine.h"\n{prototype};\n'
        f"void work(void) {{ for (int i = 0; i < 3; i++) OK({function}({', '.join(values)})); }}",
        (library, f"-I{Path(__file__).parent}"),
    )
    run = program.trace(env={"LD_LIBRARY_PATH": library.parent})
    assert run.stdout.split() == values * 6
    assert list(run.calls.values()) == [6]


LEAVING = """
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <string.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static sigjmp_buf back;
    static volatile pid_t waiter;
    static void jump(int number) { siglongjmp(back, 1); }
    static void later(void *unused) {
        volatile char used[16384];
        void *block;
        memset((char *)used, 0x5a, sizeof used);
        OK(cudaMalloc(&block, MIB)); // mark leak
    }
    static void *wait_for_ever(void *unused) {
        pthread_cleanup_push(later, NULL);
        OK(cudaStreamSynchronize(0));
        waiter = syscall(SYS_gettid);
        if (!sigsetjmp(back, 1))
            exit(98 + cudaStreamSynchronize(0));
        pthread_cleanup_pop(1);
        return NULL;
    }
    static int sleeps(pid_t thread) {
        char path[64], line[512] = "";
        sprintf(path, "/proc/self/task/%d/stat", thread);
        FILE *file = fopen(path, "r");
        fgets(line, sizeof line, file);
        fclose(file);
        return strstr(line, ") S ") != NULL;
    }
"""


@pytest.mark.parametrize("options", ["", "nvtx=0 " + LONG_WAY])
@pytest.mark.parametrize("way", ["pthread_kill(thread, SIGUSR1)", "pthread_cancel(thread)"])
def test_a_call_that_never_returns_does_not_harm_the_next(build_with_lines, way, options):
    program = build_main(
        f"""
        pthread_t thread;
        signal(SIGUSR1, jump);
        pthread_create(&thread, NULL, wait_for_ever, NULL);
        while (!waiter || !sleeps(waiter))
            usleep(1000);
        OK({way});
        OK(pthread_join(thread, NULL));
        """,
        build_with_lines,
        LEAVING,
    )
    run = program.trace(options=options, env={"STANDIN_CALLS": "cuStreamSynchronize=100s@2"})
    one(run.report["leaks"], bytes=MIB, call="cudaMalloc", line=program.line("leak"))
