"""Which lines' tensors hold the memory, on a mock of PyTorch."""

import harness
import pytest
from harness import COMMAND, MIB, one
from tiers import long_except
from torch_parts import libraries, linked_to, notes, peaks, program, script

VERSIONS = long_except("3.12", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])

PEAK = """
    cache_reserve(1024 * MIB);
    if (argc > 1 && !strcmp(argv[1], "miscount"))
        cache_miscount();
    if (argc > 1 && !strcmp(argv[1], "pool"))
        cache_use_pool();
    tensor_delete(tensor_new(300 * MIB), 300 * MIB); // mark before
    tensor_new(100 * MIB); // mark weights
    TIMES(argc > 2 ? 6 : 4)
        tensor_new(25 * MIB); // mark shards
    void *scratch = tensor_new(200 * MIB); // mark scratch
    tensor_delete(scratch, 200 * MIB);
    tensor_new(50 * MIB); // mark after
    printf("%ld\\n", mock_heard());
"""


@pytest.mark.parametrize("backend", ["native", "pool"])
def test_the_peak_by_line(backend):
    made = program(PEAK)
    run = made.trace(backend)
    report = run.report
    held = {"weights": 100 * MIB, "shards": 100 * MIB, "scratch": 200 * MIB}
    assert peaks(report) == {(made.line(mark), False): size for mark, size in held.items()}
    one(report["tensors"], line=made.line("shards"), count=4, peak_count=4, live_bytes=100 * MIB)
    one(report["tensors"], line=made.line("after"), peak_bytes=0, live_bytes=50 * MIB)
    totals = report["devices"][0]["tensors"]
    assert (totals["peak_bytes"], totals["live_bytes"]) == (400 * MIB, 250 * MIB)
    assert report["verdict"] == "clean"
    assert "tensor" not in {row["kind"] for row in report["leaks"]}
    assert "segments" not in notes(report)
    if backend == "native":
        assert report["devices"][0]["peak_bytes"] == 1024 * MIB
        assert "400 MiB in all, beside 624 MiB that the cache had reserved" in run.text


def test_the_option_turns_it_off():
    report = program(PEAK).trace(options="tensors=0").report
    assert (report["tensors"], report["devices"][0]["tensors"]) == ([], None)
    assert "PyTorch's memory shows as the segments" in notes(report)


def test_totals_that_disagree_give_segments_and_a_note():
    report = program(PEAK).trace("miscount").report
    assert (report["tensors"], report["devices"][0]["tensors"]) == ([], None)
    assert "differs from what it announced" in notes(report)


def test_each_device_has_its_own_peak():
    made = program("""
        cache_use_device(0);
        tensor_delete(tensor_new(8 * MIB), 8 * MIB); // mark first
        cache_use_device(1);
        tensor_new(2 * MIB); // mark second
    """)
    rows = made.trace().report["tensors"]
    one(rows, device=0, peak_bytes=8 * MIB, line=made.line("first"))
    one(rows, device=1, peak_bytes=2 * MIB, line=made.line("second"))


def test_two_devices_may_use_one_address():
    made = program("""
        void *address = (void *)0x1000;
        TIMES(2)
            cache_use_device(i), cache_reserve(8 * MIB);
        memory_usage(address, 8 * MIB, 8 * MIB, 8 * MIB, 0x001);
        memory_usage(address, -8 * MIB, 0, 8 * MIB, 0x001);
        memory_usage(address, 2 * MIB, 2 * MIB, 2 * MIB, 0x101);
        memory_usage(address, -2 * MIB, 0, 2 * MIB, 0x101);
        memory_usage(address, 3 * MIB, 3 * MIB, 8 * MIB, 0x001);
    """)
    totals = [device["tensors"] for device in made.trace().report["devices"]]
    assert [(t["peak_bytes"], t["live_bytes"]) for t in totals] == [
        (8 * MIB, 3 * MIB),
        (2 * MIB, 0),
    ]


@pytest.mark.parametrize("options", ["", "timing=off", "interval=0.001"])
def test_no_tensor_is_lost_whoever_enters_the_notes(options):
    made = program(
        """
        cache_reserve(1024 * MIB);
        TIMES(300000) {
            void *brief = tensor_new(MIB); // mark brief
            if (i % 1000 == 0)
                LAUNCH(step, 0);
            if (i % 3 == 0)
                tensor_new(512); // mark kept
            tensor_delete(brief, MIB);
        }
        """,
        "KERNEL(step)",
    )
    report = made.trace(options=options).reports[-1]
    kept = 100000 * 512
    one(report["tensors"], line=made.line("brief"), count=300000, live_bytes=0, peak_bytes=MIB)
    one(report["tensors"], line=made.line("kept"), count=100000, live_bytes=kept)
    assert report["devices"][0]["tensors"]["peak_bytes"] == kept + MIB


def test_a_pause_leaves_out_new_tensors_and_still_settles_old_ones():
    made = program(
        """
        void *old = tensor_new(8 * MIB);
        cudatrace_pause();
        tensor_delete(old, 8 * MIB);
        void *unseen = tensor_new(64 * MIB);
        cudatrace_resume();
        tensor_delete(unseen, 64 * MIB);
        tensor_new(MIB);
        """,
        "#include <cudatrace/tracer.h>",
    )
    totals = made.trace().report["devices"][0]["tensors"]
    assert (totals["peak_bytes"], totals["live_bytes"]) == (8 * MIB, MIB)


def test_a_span_counts_tensors_in_a_warm_cache():
    made = program(
        """
        cache_reserve(64 * MIB);
        tensor_new(MIB);
        cudatrace_span_begin();
        tensor_new(8 * MIB);
        printf("%ld %ld", cudatrace_span_count(CUDATRACE_PEAK_BYTES),
               cudatrace_span_count(CUDATRACE_LEAKS));
        """,
        "#include <cudatrace/tracer.h>",
    )
    assert made.trace(compare=False).stdout == f"{8 * MIB} 0"


@pytest.mark.parametrize("version", VERSIONS)
def test_python_lines_and_their_backward_pass(version):
    made = script(
        """
        def layer(layout, size):
            return torch.node_new(layout, size)  # mark layer
        old = layer(3, 4 * MIB)
        new = torch.node_new(2, 2 * MIB)  # mark new
        torch.tensor_new(MIB)  # mark forward
        torch.node_run(new, torch.node_that_accumulates(512))
        torch.node_run_here(old)
        torch.tensor_new(1024)  # mark later
        print(torch.mock_heard())
        """,
        version,
    )
    assert peaks(made.trace().report) == {
        (made.line("layer"), True): 4 * MIB,
        (made.line("new"), True): 2 * MIB + 512,
        (made.line("forward"), False): MIB,
        (made.line("later"), False): 1024,
    }


def test_nodes_of_two_threads_have_equal_numbers_and_their_own_lines():
    made = script("""
        nodes = []
        def replica():
            nodes.append(torch.node_new(3, MIB))  # mark replica
        nodes.append(torch.node_new(3, 2 * MIB))  # mark main
        thread = threading.Thread(target=replica)
        thread.start()
        thread.join()
        torch.node_run(*nodes)
    """)
    expected = {(made.line("replica"), True): MIB, (made.line("main"), True): 2 * MIB}
    assert peaks(made.trace().report) == expected


def test_a_hook_in_the_backward_pass_has_its_own_line():
    made = script("""
        @ctypes.CFUNCTYPE(None)
        def hook():
            torch.tensor_new(MIB)  # mark hook
        node = torch.node_new(3, 0)
        torch.node_set_hook(node, hook)
        torch.node_run(node, None)
    """)
    assert peaks(made.trace().report) == {(made.line("hook"), True): MIB}


def test_an_allocation_and_a_failure_in_the_backward_pass_have_the_forward_line():
    made = script("""
        def layer(size):
            return torch.node_new(3, size)
        large = layer(200 * MIB)  # mark large
        failing = layer(0)  # mark failing
        torch.node_set_hook(failing, ctypes.cast(torch.cudaDeviceSynchronize, pointer))
        torch.node_run(large, failing)
    """)
    report = made.trace(env={"STANDIN_CALLS": "cuCtxSynchronize=999"}).report
    segment = one(report["leaks"], bytes=200 * MIB, owner="framework")
    for row, mark in ((segment, "large"), (one(report["errors"], code=999), "failing")):
        assert row["site"]["function"] == "backward pass of layer"
        assert row["stack"][-1]["line"] == made.line(mark)


def test_advice_from_the_backward_pass_has_the_forward_line():
    made = script("""
        import functools
        size = ctypes.pointer(ctypes.c_size_t())
        ask = ctypes.CFUNCTYPE(None)(functools.partial(torch.cudaMemGetInfo, size, size))
        node = torch.node_new(3, 0)  # mark forward
        torch.node_set_hook(node, ctypes.cast(ask, pointer))
        for _ in range(20):
            torch.node_run(node, None)
    """)
    report = made.trace(env={"STANDIN_CALLS": "cuMemGetInfo=10ms"}).report
    one(report["findings"], rule="slow-query", line=made.line("forward"))


def test_nodes_of_an_unknown_layout_get_no_line_and_a_note():
    report = script("torch.node_run(torch.node_new(4, MIB), None)").trace().report
    assert peaks(report) == {(None, False): MIB}
    assert "forward lines of this PyTorch's backward pass could not be found" in notes(report)


def test_idle_time_after_a_node_has_thrown_is_not_its_forward_lines():
    engine = harness.build_library(
        """
        extern "C" void node_run_here(void *), node_set_hook(void *, void (*)());
        extern "C" int run_and_catch(void *node) {
            node_set_hook(node, [] { throw 7; });
            try { node_run_here(node); } catch (int thrown) { return thrown; }
            return 0;
        }
        """,
        "none",
        linked_to(libraries()[1]),
        name="engine.cpp",
    )
    made = script(f"""
        import standin, time
        cuda, engine = standin.load(), ctypes.CDLL({str(engine.path)!r})
        kernel = standin.kernel(cuda, "step")
        cuda.cudaLaunchKernel(*kernel)
        assert engine.run_and_catch(pointer(torch.node_new(3, 512))) == 7
        for _ in range(10):
            time.sleep(0.03)  # mark idle
            cuda.cudaLaunchKernel(*kernel)
    """)
    idlest = max(made.trace().report["lines"], key=lambda row: row["idle_ns"])
    assert idlest["site"]["line"] == made.line("idle")


def test_a_jump_out_of_a_node_ends_the_backward_pass():
    made = program(
        """
        cache_reserve(8 * MIB);
        struct node *node = node_new(3, 0);
        node_set_hook(node, leave);
        if (!setjmp(caught))
            node_run_here(node);
        deep(50);
        """,
        """
        #include <setjmp.h>
        static jmp_buf caught;
        static void leave(void) { longjmp(caught, 1); }
        static void deep(int levels) {
            char filler[512] = {0};
            if (levels)
                deep(levels - 1 + filler[0]);
            else
                tensor_new(MIB); // mark deep
        }
        """,
    )
    assert peaks(made.trace().report) == {(made.line("deep"), False): MIB}


@pytest.mark.parametrize("version", VERSIONS)
def test_code_that_takes_the_address_of_dead_code_has_its_own_lines(version):
    made = script(
        """
        for number in range(1, 41):
            code = compile("\\n" * (number % 4) + f"new({number})", f"cell{number % 7}.py", "exec")
            exec(code, {"new": torch.tensor_new})
            del code
        """,
        version,
    )
    expected = {}
    for number in range(1, 41):
        place = f"cell{number % 7}.py", number % 4 + 1
        expected[place] = expected.get(place, 0) + number
    rows = made.trace().report["tensors"]
    assert {(r["site"]["file"], r["site"]["line"]): r["peak_bytes"] for r in rows} == expected


def test_the_line_inside_a_package_tells_rows_apart():
    made = script("""
        sys.path.insert(0, sys.argv[1])
        import zoo
        zoo.build(torch)  # mark call
    """)
    packages = harness.new_folder() / "site-packages"
    packages.mkdir()
    (packages / "zoo.py").write_text("def build(t):\n  t.tensor_new(512)\n  t.tensor_new(1024)\n")
    run = made.trace(packages)
    one(run.report["tensors"], line=made.line("call"), inside="zoo.py:2", peak_bytes=512)
    one(run.report["tensors"], line=made.line("call"), inside="zoo.py:3", peak_bytes=1024)
    assert "via zoo.py:3" in run.text


def test_rows_past_the_cap_still_add_up():
    made = script("\n".join(f"torch.tensor_new({512 * size})" for size in range(1, 301)))
    report = made.trace().report
    assert len(report["tensors"]) == 257
    total = sum(row["peak_bytes"] for row in report["tensors"])
    assert total == report["devices"][0]["tensors"]["peak_bytes"] == 512 * 300 * 301 // 2


def test_two_copies_of_pytorch_each_get_their_own_calls():
    made = script(f"""
        other = ctypes.CDLL({str(libraries("-other")[1].path)!r})
        for _ in range(3):
            other.node_new(3, 0), other.tensor_new(512)
            torch.tensor_new(512), torch.tensor_new(512)
        print(torch.mock_heard(), other.mock_heard())
    """)
    assert made.trace().stdout == "24 12\n"


def test_a_forked_worker_goes_on_calling_pytorch():
    made = script("""
        import os
        node, tensor = torch.node_new(3, 0), torch.tensor_new(MIB)
        if os.fork() == 0:
            torch.tensor_delete(tensor, MIB)
            torch.node_run_here(torch.node_new(3, 0))
            print(torch.mock_heard(), flush=True)
            os._exit(0)
        print(os.wait()[1])
    """)
    assert made.trace().report["devices"][0]["tensors"]["live_bytes"] == MIB


def test_a_snapshot_shows_what_is_live():
    made = program(
        """
        tensor_delete(tensor_new(8 * MIB), 8 * MIB);
        tensor_new(3 * MIB);
        cudatrace_report_now();
        """,
        "#include <cudatrace/tracer.h>",
    )
    assert made.trace().text.count("Tensors now\n  3.00 MiB in 1 tensor") == 1


def command(*arguments):
    done = harness.run([COMMAND, *arguments])
    assert done.status == 0, done.stderr
    return done.stdout


def test_the_page_flame_graph_comparison_and_merge():
    made, folder = program(PEAK), harness.new_folder()
    for rank, more in enumerate([(), ("more",)]):
        ranked = {"RANK": rank, "WORLD_SIZE": 2}
        made.trace("native", *more, options=f"json={folder}/%r.json", env=ranked)
    line = made.line("shards")
    folded = command("report", "--folded=tensors", folder / "0.json").splitlines()
    assert sorted(int(row.split()[-1]) for row in folded) == [100 * MIB, 100 * MIB, 200 * MIB]
    command("html", folder, "-o", folder / "page.html")
    section = (folder / "page.html").read_text().split('<section id="tensors"')[1]
    assert 'class="flame"' in section.split("</section>")[0]
    changes = command("diff", folder / "0.json", folder / "1.json")
    assert "More in tensors\n  150 MiB in 6 tensors" in changes
    assert f"program.c:{line}\n    +50.0 MiB; was 100 MiB in 4 tensors" in changes
    command("report", "--json", "-o", folder / "merged", folder / "0.json", folder / "1.json")
    merged = harness.read_report(folder / "merged")
    one(merged["tensors"], line=line, peak_bytes=150 * MIB, count=10, processes=[0, 1])


ANNOUNCING = """
    #include <cudatrace/tracer.h>
    static char *arena;
    static size_t used;
    static void *take(size_t bytes) {
        if (used + bytes > 64 * MIB) {
            cudatrace_pool_ran_out("arena <1>", 0, bytes, 64 * MIB);
            return NULL;
        }
        cudatrace_pool_handed_out("arena <1>", 0, arena + used, bytes, 64 * MIB);
        return arena + (used += bytes) - bytes;
    }
"""


def test_any_pool_can_announce_its_blocks():
    body = """
        OK(cudaMalloc((void **)&arena, 64 * MIB));
        take(8 * MIB); // mark mesh
        cudatrace_pool_took_back(take(48 * MIB)); // mark scratch
        cudatrace_pool_took_back(&used);
        cudatrace_pool_handed_out(NULL, -7, NULL, -1, -1);
        void *last = take(16 * MIB);
        OK(cudaFree(arena));
        return last == NULL;
    """
    made = harness.build_main(body, before=ANNOUNCING)
    run = made.trace(status=1)
    rows = run.report["tensors"]
    assert [(row["pool"], row["peak_bytes"], row["stack"][-1]["line"]) for row in rows] == [
        ("arena <1>", 48 * MIB, made.line("scratch")),
        ("arena <1>", 8 * MIB, made.line("mesh")),
    ]
    assert f"from main  {made.source}:{made.line('scratch')}".split("/")[-1] in run.text
    one(run.report["errors"], call="arena <1>", reason="fragmented")
    assert run.report["leaks"] == []


@pytest.mark.parametrize("rival, launches", [("", 2), ("in_another_thread();", 1)])
def test_a_range_around_the_backward_pass_has_its_work_unless_two_threads_train(rival, launches):
    made = program(
        f"""
        cache_reserve(8 * MIB);
        struct node *node = node_new(3, 0);
        node_set_hook(node, differentiate);
        {rival}
        nvtxRangePushA("backward");
        nvtxRangePushA("both");
        node_run(node, NULL);
        node_run_here(node);
        nvtxRangePop();
        nvtxRangePop();
        """,
        """
        #include <nvtx3/nvToolsExt.h>
        #include <pthread.h>
        KERNEL(gradient)
        static void differentiate(void) {
            nvtxRangePushA("both");
            OK(LAUNCH(gradient, 0));
            nvtxRangePop();
        }
        static void *train(void *unused) { return node_new(3, 0); }
        void in_another_thread(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, train, NULL);
            pthread_join(thread, NULL);
        }
        """,
    )
    rows = made.trace(options="ranges=1").report["ranges"]
    assert {row["name"]: row["launches"] for row in rows} == {"backward": launches, "both": 2}
