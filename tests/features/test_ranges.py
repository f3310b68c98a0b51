"""Time by the program's own NVTX ranges."""

import harness
import pytest
from feature_parts import program
from harness import COMMAND, one

MS = 1_000_000
HEADER = "#include <nvtx3/nvToolsExt.h>"
ENV = {"STANDIN_KERNELS": "step=2ms,after=1ms"}
EPOCHS = """
    TIMES(4) {
        nvtxRangePushA("epoch");
        nvtxRangePushA("load");
        pass_ms(100);
        nvtxRangePop();
        nvtxRangePushA("compute <\\033b>");
        TIMES(10) OK(LAUNCH(step, 0));
        nvtxRangePop();
        OK(LAUNCH(after, 0));
        nvtxRangePop();
        OK(LAUNCH(after, 0));
        OK(cudaDeviceSynchronize());
    }
"""


def test_work_belongs_to_the_ranges_that_were_open_when_it_was_given():
    run = program(EPOCHS, before=HEADER).trace(options="ranges=1", env=ENV)
    rows = run.report["ranges"]
    assert len(rows) == 3
    load = one(rows, name="load", count=4, launches=0, gpu_ns=0)
    assert load["host_ns"] == pytest.approx(400 * MS, rel=0.01)
    compute = one(rows, name="compute <\033b>", count=4, launches=40)
    assert compute["gpu_ns"] == pytest.approx(80 * MS, rel=0.02)
    assert one(rows, name="epoch", launches=44)["gpu_ns"] == pytest.approx(84 * MS, rel=0.02)
    assert "Time by range" in run.text
    assert "\033" not in run.text


def test_they_are_off_by_default_and_the_environment_is_untouched():
    made = program(EPOCHS + 'printf("%d", !getenv("NVTX_INJECTION64_PATH"));', before=HEADER)
    assert made.trace(env=ENV).report["ranges"] == []


def test_every_way_to_name_a_range_and_domains_that_nest_apart():
    made = program(
        """
        nvtxDomainHandle_t own = nvtxDomainCreateA("solver"), thrusts = nvtxDomainCreateA("CCCL");
        nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
        event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        event.message.registered = nvtxDomainRegisterStringA(own, "registered");
        nvtxRangePop();
        nvtxDomainRangePushEx(own, &event);
        nvtxRangePushW(L"wide \\u00e9");
        OK(LAUNCH(step, 0));
        nvtxDomainRangePop(own);
        event.messageType = NVTX_MESSAGE_TYPE_ASCII;
        event.message.ascii = "again";
        nvtxDomainRangePushEx(thrusts, &event);
        TIMES(200) nvtxRangePushEx(&event);
        OK(LAUNCH(step, 0));
        TIMES(200) nvtxRangePop();
        OK(LAUNCH(step, 0));
        nvtxRangePop();
        OK(LAUNCH(step, 0));
        """,
        before=HEADER,
    )
    rows = made.trace(options="ranges=1").report["ranges"]
    assert {row["name"]: row["launches"] for row in rows} == {
        "registered": 1,
        "wide é": 3,
        "again": 1,
    }


def test_started_ranges_overlap_and_may_end_on_another_thread():
    made = program(
        """
        nvtxDomainHandle_t own = nvtxDomainCreateA("solver");
        nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
        event.messageType = NVTX_MESSAGE_TYPE_ASCII;
        event.message.ascii = "twice";
        pthread_t thread;
        nvtxRangeId_t request = nvtxRangeStartA("request");
        OK(LAUNCH(step, 0));
        nvtxRangeId_t wide = nvtxRangeStartW(L"wide"), one = nvtxRangeStartEx(&event);
        nvtxRangeId_t other = nvtxDomainRangeStartEx(own, &event);
        nvtxRangePushA("twice");
        OK(LAUNCH(step, 0));
        nvtxRangePop();
        nvtxRangeEnd(one);
        nvtxDomainRangeEnd(own, other);
        pass_ms(100);
        OK(pthread_create(&thread, NULL, answer, &request));
        OK(pthread_join(thread, NULL));
        TIMES(3) OK(LAUNCH(step, 0));
        pass_ms(100);
        nvtxRangeEnd(request);
        nvtxRangeEnd(wide);
        TIMES(2000) nvtxRangeEnd(nvtxRangeStartA("brief"));
        TIMES(2000) nvtxRangeStartA("never ended");
        """,
        before=HEADER
        + """
        #include <pthread.h>
        static void *answer(void *id) {
            OK(LAUNCH(step, 0));
            nvtxRangeEnd(*(nvtxRangeId_t *)id);
            nvtxRangeStartA("orphan");
            return NULL;
        }
        """,
    )
    rows = made.trace(options="ranges=1").report["ranges"]
    assert {row["name"]: (row["count"], row["launches"]) for row in rows} == {
        "request": (1, 2),
        "wide": (1, 4),
        "twice": (3, 1),
        "orphan": (1, 0),
        "brief": (2000, 0),
        "never ended": (1023, 0),
    }
    assert one(rows, name="request")["host_ns"] == pytest.approx(100 * MS, rel=0.05)
    assert one(rows, name="wide")["host_ns"] == pytest.approx(200 * MS, rel=0.05)


def test_a_profiler_still_gets_the_programs_ranges_and_ours(tmp_path):
    tool = {"NVTX_INJECTION64_PATH": harness.STANDIN / "libnvtx_listener.so"}
    whole = f'nvtxRangeId_t id = nvtxRangeStartA("all"); {EPOCHS} nvtxRangeEnd(id);'
    made, heard = program(whole, before=HEADER), []
    for options in ("ranges=0", "ranges=1"):
        log = tmp_path / options
        run = made.trace(options=options, env=ENV | tool | {"STANDIN_NVTX_LOG": log}, compare=False)
        heard.append([line.split("\t")[1:] for line in log.read_text().splitlines()])
    assert heard[0] == heard[1]
    assert {"default", "cudatrace"} == {event[1] for event in heard[1]}
    assert ["end", "default", "0", "1001"] in heard[1]
    assert len(run.report["ranges"]) == 4
    assert one(run.report["ranges"], name="all", launches=48)["host_ns"] >= 400 * MS


def test_a_comparison_and_a_merge(tmp_path):
    made = program(EPOCHS, before=HEADER)
    for rank, length in enumerate(("2ms", "4ms")):
        env = {"STANDIN_KERNELS": f"step={length}", "RANK": rank, "WORLD_SIZE": 2}
        made.trace(options=f"ranges=1 json={tmp_path}/%r.json", env=env)
    changes = harness.run([COMMAND, "diff", tmp_path / "0.json", tmp_path / "1.json"]).stdout
    assert "GPU: epoch" in changes.split("Ranges that changed most")[1]
    harness.run([COMMAND, "report", "--json", "-o", tmp_path / "merged", tmp_path])
    one(harness.read_report(tmp_path / "merged")["ranges"], name="epoch", count=8, launches=88)
