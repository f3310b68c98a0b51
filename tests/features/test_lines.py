"""GPU time, waiting and idleness by the user's line."""

import harness
import pytest
from feature_parts import program, sandbox
from harness import COMMAND, build_library, build_main, one, script, select
from tiers import long_except

MS = 1_000_000
FROZEN = {"STANDIN_FROZEN_TIME": 1}


def total(report, field, line):
    return sum(row[field] for row in select(report["lines"], line=line))


def test_work_is_charged_to_the_line_that_gave_it(build_with_lines):
    made = program(
        """
        OK(cudaMalloc(&a, 4 * MIB));
        TIMES(300) {
            OK(LAUNCH(step, 0)); // mark once
            for (int j = 0; j < 3; j++)
                OK(LAUNCH(step, 0)); // mark thrice
            OK(LAUNCH(after, 0)); // mark other
        }
        OK(cudaMemsetAsync(a, 0, 4 * MIB, 0)); // mark memset
        OK(cudaDeviceSynchronize());
        """,
        build_with_lines,
    )
    report = made.trace(env={"STANDIN_KERNELS": "step=100us,after=1ms"} | FROZEN).report
    for mark, launches, each_ms in (("once", 300, 0.1), ("thrice", 900, 0.1), ("other", 300, 1)):
        assert total(report, "launches", made.line(mark)) == launches
        gpu_ns = total(report, "gpu_ns", made.line(mark))
        assert gpu_ns == pytest.approx(launches * each_ms * MS, rel=0.02)
    assert one(report["lines"], line=made.line("memset"), launches=0)["gpu_ns"] > 0
    in_all = sum(row["gpu_ns"] for row in report["lines"])
    assert in_all == pytest.approx(report["process"]["gpu_ns"], abs=10)


def test_work_of_one_class_can_take_another_time_at_each_line():
    made = program("""
        OK(cudaMalloc(&a, 4 * MIB));
        OK(cudaMallocHost(&pinned, 4 * MIB));
        TIMES(200) {
            OK(cudaMemcpyAsync(a, pinned, 2100000, TO_DEVICE, 0)); // mark first
            OK(cudaMemcpyAsync(a, pinned, 3100000, TO_DEVICE, 0)); // mark second
        }
        OK(cudaDeviceSynchronize());
    """)
    report = made.trace(env=FROZEN).report
    first, second = (total(report, "gpu_ns", made.line(mark)) for mark in ("first", "second"))
    assert second / first == pytest.approx(31 / 21, rel=0.02)


def test_waits_are_charged_to_the_line_that_blocked():
    made = program("""
        OK(cudaMalloc(&a, MIB));
        OK(cudaMallocHost(&pinned, MIB));
        TIMES(10) {
            OK(LAUNCH(step, 0));
            OK(cudaMemcpyAsync(pinned, a, 4, TO_HOST, 0)); // mark asynchronous
            cudaStreamQuery(0); // mark asks
            OK(cudaStreamSynchronize(0)); // mark synchronise
            OK(LAUNCH(step, 0));
            OK(cudaMemcpy(host, a, 4, TO_HOST)); // mark blocking
        }
    """)
    report = made.trace(env={"STANDIN_KERNELS": "step=5ms"}).report
    for mark in ("synchronise", "blocking"):
        assert total(report, "waits", made.line(mark)) == 10
        assert total(report, "wait_ns", made.line(mark)) == pytest.approx(50 * MS, rel=0.05)
    for mark in ("asynchronous", "asks"):
        assert total(report, "waits", made.line(mark)) == 0


# Samples are taken in real time, so these programs measure their own truth.
TIMED = """
    #include <time.h>
    #include <unistd.h>
    KERNEL(step)
    static long now(void) {
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        return time.tv_sec * 1000000000 + time.tv_nsec;
    }
"""
PHASES = """
    cudaStream_t streams[2];
    for (int i = 0; i < 2; i++)
        OK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    usleep(500000);
    long start = now();
    for (int round = 0; round < 2; round++) {
        OK(LAUNCH(step, streams[0])); // mark next
        OK(LAUNCH(step, streams[1]));
        OK(cudaDeviceSynchronize());
        if (round == 0)
            usleep(atoi(argv[1]) * 1000);
    }
    printf("%ld", now() - start);
    usleep(500000);
"""


@pytest.fixture(scope="module")
def phases():
    folder, made = harness.new_folder(), build_main(PHASES, before=TIMED)
    env = {"STANDIN_KERNELS": "step=400ms"}
    for name, pause_ms in (("brisk", 0), ("slow", 1600)):
        run = made.trace(pause_ms, options=f"json={folder}/{name}", env=env, compare=False)
    return made, run, folder


def test_streams_that_overlap_count_once_and_only_between_first_and_last_work(phases):
    made, run, folder = phases
    report = harness.read_report(folder / "slow")
    device = report["devices"][0]
    assert device["busy_ns"] == pytest.approx(800 * MS, rel=0.25)
    assert device["idle_ns"] == pytest.approx(int(run.stdout) - 800 * MS, rel=0.25)
    assert device["busy_history"] == sorted(device["busy_history"])
    before = total(report, "idle_before_ns", made.line("next"))
    assert before == pytest.approx(device["idle_ns"], rel=0.25)
    assert "GPU     busy ~" in run.text
    assert "* idle until this line gave it work" in run.text


@pytest.mark.parametrize("kind", long_except("static", ["static", "per-thread"]))
@pytest.mark.parametrize("first", ["copy", "launch"])
def test_idle_time_goes_to_the_work_that_ends_it(kind, first):
    work = {
        "copy": "OK(cudaMemcpyAsync(block, &block, 8, cudaMemcpyHostToDevice, 0)); // mark copy\n",
        "launch": "OK(LAUNCH(step, 0)); // mark launch\n",
    }
    in_order = work.pop(first) + work.popitem()[1]
    made = build_main(
        "void *block; OK(cudaMalloc(&block, 8)); for (int i = 0; i < 4; i++) {\n"
        + f"usleep(300000);\n {in_order} OK(cudaStreamSynchronize(0)); }} OK(cudaFree(block));",
        kind,
        TIMED,
    )
    report = made.trace(env={"STANDIN_KERNELS": "step=150ms"}).report
    device = report["devices"][0]
    assert device["busy_ns"] == pytest.approx(600 * MS, rel=0.25)
    before = total(report, "idle_before_ns", made.line(first))
    assert before == pytest.approx(device["idle_ns"], rel=0.25)


def test_time_that_no_reading_explains_stays_busy():
    body = """
        OK(LAUNCH(step, 0));
        OK(cudaDeviceSynchronize());
        cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
        early.val.programmaticStreamSerializationAllowed = 1;
        cudaLaunchConfig_t config = {{1, 1, 1}, {1, 1, 1}, 0, 0, &early, 1};
        OK(cudaLaunchKernelExC(&config, endless, NULL));
        usleep(800000);
    """
    made = build_main(body, before=TIMED + "KERNEL(endless)")
    report = made.trace(env={"STANDIN_KERNELS": "endless=100s"}).report
    assert not one(report["kernels"], name="endless")["gpu_ns"]
    assert report["devices"][0]["busy_ns"] > 600 * MS


def test_the_page_the_comparison_and_a_busy_job(phases):
    made, _, folder = phases
    brisk = harness.run([COMMAND, "report", folder / "brisk"]).stdout
    assert "Time by line, GPU busy ~" in brisk
    changes = harness.run([COMMAND, "diff", folder / "brisk", folder / "slow"]).stdout
    first_row = changes.split("Lines that changed most")[1].split("\n")[1]
    assert f"idle: main  program.c:{made.line('next')}" in first_row
    harness.run([COMMAND, "html", folder / "slow", "-o", folder / "page.html"])
    page = (folder / "page.html").read_text()
    for title in ("When device 0 was busy", "GPU time", "The host waiting", "The GPU idle"):
        assert f"<h3>{title}</h3>" in page


def test_the_lines_of_ranks_are_summed():
    made = program("TIMES(20) OK(LAUNCH(step, 0)); // mark launch\nOK(cudaDeviceSynchronize());")
    folder = harness.new_folder()
    for rank in range(2):
        made.trace(options=f"json={folder}/%r.json", env={"RANK": rank, "WORLD_SIZE": 2})
    harness.run([COMMAND, "report", "--json", "-o", folder / "merged", folder])
    merged = harness.read_report(folder / "merged")
    one(merged["lines"], line=made.line("launch"), launches=40, processes=[0, 1])


@pytest.mark.parametrize(("options", "length"), [("", "20ms"), ("timing=off", "500ms")])
def test_the_busy_share_is_unknown_rather_than_guessed(options, length):
    made = build_main("OK(LAUNCH(step, 0)); OK(cudaDeviceSynchronize());", before=TIMED)
    run = made.trace(options=options, env={"STANDIN_KERNELS": f"step={length}"})
    assert (run.report["devices"][0]["busy_ns"], run.report["devices"][0]["idle_ns"]) == (
        None,
        None,
    )
    assert "GPU busy" not in run.text


@pytest.mark.parametrize("version", long_except("3.12", ["3.9", "3.11", "3.12", "3.14"]))
def test_python_lines_are_charged_their_launches_waits_and_idle_time(version):
    made = script(
        """
        import standin, time
        cuda = standin.load()
        step = standin.kernel(cuda, "step")
        def next_batch():
            time.sleep(0.3)  # mark loader
        time.sleep(0.2)
        loading = 0
        for number in range(4):
            cuda.cudaLaunchKernel(*step)  # mark launch
            cuda.cudaDeviceSynchronize()  # mark wait
            start = time.monotonic_ns()
            if number < 3:
                next_batch()
            loading += time.monotonic_ns() - start
        time.sleep(0.4)  # mark end
        print(loading)
        """,
        version,
    )
    run = made.trace(env={"STANDIN_KERNELS": "step=100ms"}, compare=False)
    report = run.report
    assert total(report, "launches", made.line("launch")) == 4
    assert total(report, "waits", made.line("wait")) == 4
    assert total(report, "idle_ns", made.line("loader")) == pytest.approx(int(run.stdout), rel=0.25)
    assert total(report, "idle_ns", made.line("end")) == 0
    assert f"next_batch  script.py:{made.line('loader')}" in run.text


def test_a_pools_worker_between_tasks_waits_for_the_main_thread():
    made = script("""
        import concurrent.futures, standin, time
        cuda = standin.load()
        step = standin.kernel(cuda, "step")
        def infer():
            cuda.cudaLaunchKernel(*step)
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            for request in range(8):
                pool.submit(infer).result()
                time.sleep(0.1)  # mark prepare
    """)
    report = made.trace().report
    idle_ns = total(report, "idle_ns", made.line("prepare"))
    assert idle_ns == pytest.approx(report["devices"][0]["idle_ns"], rel=0.25)


def test_a_thread_that_keeps_entering_a_generator_is_still_found():
    made = script("""
        import standin
        cuda = standin.load()
        step = standin.kernel(cuda, "step")
        for _ in range(10):
            cuda.cudaLaunchKernel(*step)
            sum(hash(str(i)) for i in range(1000000))  # mark count
    """)
    report = made.trace().report
    idle_ns = total(report, "idle_ns", made.line("count"))
    assert idle_ns == pytest.approx(report["devices"][0]["idle_ns"], rel=0.1)


@pytest.mark.parametrize("whose", ["package", "program"])
def test_text_that_is_run_belongs_to_whoever_ran_it(tmp_path, whose):
    made = script("""
        import standin, sys, time
        sys.path.insert(0, sys.argv[1])
        import lazy
        cuda = standin.load()
        step = standin.kernel(cuda, "step")
        run = lazy.run if sys.argv[2] == "package" else exec
        for _ in range(6):
            run("cuda.cudaLaunchKernel(*step); time.sleep(0.1)", globals())  # mark run
    """)
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "lazy.py").write_text("def run(text, names): exec(text, names)\n")
    report = made.trace(tmp_path / "site-packages", whose).report
    line = made.line("run")
    assert total(report, "launches", line) == 6
    assert total(report, "idle_ns", line) == pytest.approx(
        report["devices"][0]["idle_ns"], rel=0.25
    )


def test_a_sandbox_that_kills_for_reading_harms_neither_the_job_nor_its_lines():
    made = script(
        """
        import ctypes, os, standin, sys, time
        assert ctypes.CDLL(sys.argv[1]).enter_sandbox() == 0
        cuda = standin.load()
        step = standin.kernel(cuda, "step")
        def memory_files():
            links = [f"/proc/self/fd/{n}" for n in range(100)]
            return [n for n, link in enumerate(links) if os.path.realpath(link).endswith("/mem")]
        def pause():
            cuda.cudaLaunchKernel(*step)
            time.sleep(0.3)  # mark before
            for number in memory_files():
                os.dup2(1, number)
            time.sleep(0.3)  # mark after
            cuda.cudaLaunchKernel(*step)
        pause()
        time.sleep(0.3)
        if os.fork() == 0:
            os._exit(len(memory_files()))
        print(os.wait()[1])
        """
    )
    run = made.trace(build_library(sandbox(), "none").path)
    assert run.stdout == "0\n"
    for mark in ("before", "after"):
        assert total(run.report, "idle_ns", made.line(mark)) > 0
    assert "sandbox" not in run.text


@pytest.mark.long
def test_a_long_job_still_divides_its_idle_time_between_its_lines():
    made = script("""
        import standin, time
        cuda = standin.load()
        step = standin.kernel(cuda, "step")
        for number in range(800):
            cuda.cudaLaunchKernel(*step)
            time.sleep(0.01)  # mark short
            time.sleep(0.03)  # mark long
        cuda.cudaLaunchKernel(*step)
    """)
    report = made.trace(compare=False).report
    short, long = (total(report, "idle_ns", made.line(mark)) for mark in ("short", "long"))
    assert short + long == pytest.approx(report["devices"][0]["idle_ns"], rel=0.05)
    assert long / (short + long) == pytest.approx(0.75, abs=0.08)


def test_a_line_has_its_total_and_then_the_lines_of_the_package_that_it_called(tmp_path):
    made = script("""
        import standin, sys
        sys.path.insert(0, sys.argv[1])
        import trainer.loop, trainer.text.loop
        cuda = standin.load()
        for fit in trainer.loop.fit, trainer.text.loop.fit:
            fit(cuda.cudaLaunchKernel, standin.kernel(cuda, "step"))  # mark fit
        cuda.cudaDeviceSynchronize()
    """)
    package = tmp_path / "site-packages" / "trainer"
    (package / "text").mkdir(parents=True)
    (package / "text" / "loop.py").write_text("def fit(f, k):\n  for _ in 1, 2: f(*k)\n")
    (package / "loop.py").write_text("def fit(f, k):\n  f(*k)\n  for _ in 1, 2, 3: f(*k)\n")
    run = made.trace(package.parent, env={"STANDIN_KERNELS": "step=11000ms"} | FROZEN)
    rows = [row.split("~")[:2] for row in run.text.split("Time by line")[1].split("\n")[1:5]]
    # The kernel is so long that a host which is held up in a launch changes no digit.
    assert [(label.strip(), time.split()[0]) for label, time in rows] == [
        (f"<module>  script.py:{made.line('fit')}", "66.0"),
        ("in trainer: loop.py:3", "33.0"),
        ("in trainer: text/loop.py:2", "22.0"),
        ("in trainer: loop.py:2", "11.0"),
    ]


def test_a_faults_suspects_have_python_lines():
    made = script("""
        import standin
        cuda = standin.load()
        cuda.cudaLaunchKernel(*standin.kernel(cuda, "bad"))  # mark launch
        cuda.cudaDeviceSynchronize()
    """)
    fault = one(made.trace(env={"STANDIN_KERNELS": "bad=fault"}).report["faults"])
    one(fault["suspects"], kernel="bad", line=made.line("launch"))


@pytest.mark.parametrize(
    "then",
    [
        """
        cudaGraph_t graph;
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(LAUNCH(step, stream));
        usleep(30000);
        OK(cudaStreamEndCapture(stream, &graph));
        OK(cudaGraphDestroy(graph));
        OK(cudaStreamDestroy(stream));
        """,
        "OK(cudaStreamDestroy(stream)); usleep(30000);",
        "OK(cudaStreamDestroy(stream)); OK(cudaDeviceReset()); usleep(30000);",
    ],
    ids=["capture", "destroy", "reset"],
)
def test_a_question_under_way_harms_nothing(then):
    body = f"""
        for (int i = 0; i < 8; i++) {{
            cudaStream_t stream;
            OK(cudaStreamCreate(&stream));
            OK(LAUNCH(step, stream));
            usleep(25000);
            {then}
        }}
    """
    env = {"STANDIN_KERNELS": "step=40ms", "STANDIN_CALLS": "cuStreamQuery=20ms"}
    run = build_main(body, before=TIMED).trace(env=env)
    assert run.text.startswith("cudatrace")
    assert run.report["errors"] == []


def test_the_sampler_asks_nothing_while_there_is_no_work(tmp_path):
    body = "OK(LAUNCH(step, 0)); OK(cudaDeviceSynchronize()); usleep(1000000);"
    build_main(body, before=TIMED).trace(env={"STANDIN_COUNTS": tmp_path / "counts"}, compare=False)
    counts = dict(map(str.split, (tmp_path / "counts").read_text().splitlines()))
    assert int(counts.get("cuStreamQuery", 0)) <= 3


def test_a_forked_child_and_its_parent_both_end():
    body = """
        OK(LAUNCH(step, 0));
        for (int i = 0; i < 50; i++) {
            if (fork() == 0)
                exit(0);
            wait(NULL);
            usleep(5000);
        }
    """
    made = build_main(body, before=TIMED + "#include <sys/wait.h>")
    assert made.trace(env={"STANDIN_KERNELS": "step=hang"}).report["verdict"] == "clean"
