"""Why a pool ran out, and whether the job got over it."""

import pytest
from harness import MIB, one
from torch_parts import notes, program

GIB = 1024 * MIB
FAILING = """
    {setting};
    TIMES({held})
        tensor_new(1024 * MIB); // mark holder
    tensor_new({wanted} * MIB); // mark failing
    printf("%ld\\n", mock_heard());
    return 1;
"""


@pytest.mark.parametrize(
    ("reason", "setting", "held", "wanted", "rules"),
    [
        ("held", "", 15, 1024, ""),
        ("held", "cache_use_pool()", 15, 1024, ""),
        (
            "fragmented",
            "cache_reserve(15000 * MIB); cache_limit(INT64_MAX, 1024 * MIB)",
            4,
            2048,
            "",
        ),
        (
            "fragmented",
            "cache_reserve(4096 * MIB); cache_limit(4096 * MIB, 1024 * MIB)",
            1,
            2048,
            "",
        ),
        ("capped", "cache_limit(2048 * MIB, INT64_MAX)", 2, 512, ""),
        ("too-large", "", 1, 20000, ""),
        ("too-large", "", 1, 16300, ""),
        ("other-processes", "", 3, 1024, "cuInit=12000MiB+elsewhere@1"),
    ],
)
def test_the_reason_the_line_and_the_holders(reason, setting, held, wanted, rules):
    made = program(FAILING.format(setting=setting, held=held, wanted=wanted))
    run = made.trace(status=1, env={"STANDIN_CALLS": rules or None})
    error = one(run.report["errors"])
    one([error], cause="out-of-memory", reason=reason, count=1, line=made.line("failing"))
    assert error["out_of_memory"]["requested_bytes"] == wanted * MIB
    assert error["out_of_memory"]["tensor_bytes"] == held * GIB
    one(error["related"], line=made.line("holder"), bytes=held * GIB, count=held)
    assert len(error["related"]) == 1
    item = one(run.report["diagnosis"][:1], cause="out-of-memory", line=made.line("failing"))
    assert item["cure"] == error["remedy"]
    assert bool(item["related"]) == (reason not in ("too-large", "other-processes"))


def test_a_little_unused_cache_is_not_the_reason():
    made = program("""
        cache_reserve(15700 * MIB);
        tensor_new(15300 * MIB);
        cache_limit(INT64_MAX, 200 * MIB);
        return tensor_new(300 * MIB) == NULL;
    """)
    one(made.trace(status=1).report["errors"], reason="held")


SEARCH = """
    {setting};
    cache_reserve(MIB);
    for (int64_t bytes = 65536 * MIB; !tensor_new(bytes); bytes /= 2) // mark search
        continue;
    return argc - 1;
"""


@pytest.mark.parametrize("setting", ["", "cache_use_pool()"], ids=["native", "pool"])
def test_a_search_for_the_batch_size_is_a_probe(setting):
    made = program(SEARCH.format(setting=setting))
    report = made.trace().report
    assert (report["verdict"], report["errors"]) == ("clean", [])
    one(report["probes"], cause="out-of-memory", count=3, line=made.line("search"))
    assert made.trace("and fails later", status=1).report["errors"] == []


@pytest.mark.parametrize(("tensors", "errors"), [(3, 1), (100, 0)])
def test_a_job_that_fails_is_out_of_memory_unless_it_went_on(tensors, errors):
    made = program(
        f"tensor_new(MIB); tensor_new(20000 * MIB); TIMES({tensors}) tensor_new(512); return 1;"
    )
    report = made.trace(status=1).report
    assert len(report["errors"]) == errors
    assert ("the job went on" in notes(report)) == (errors == 0)


@pytest.mark.parametrize("variable", ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"])
@pytest.mark.parametrize("value", [True, False])
def test_expandable_segments_are_not_advised_twice(variable, value):
    made = program(
        "cache_reserve(4096 * MIB); cache_limit(4096 * MIB, MIB); return !tensor_new(2 * MIB);"
    )
    run = made.trace(status=1, env={variable: f"max_split_size_mb:64,expandable_segments:{value}"})
    assert ("on already" in one(run.report["errors"], reason="fragmented")["remedy"]) == value


def test_a_graphs_private_pool_is_no_fragment():
    made = program("""
        cudaStream_t stream;
        cudaGraph_t graph;
        tensor_new(8000 * MIB);
        OK(cudaStreamCreate(&stream));
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
        cache_reserve(7000 * MIB);
        OK(cudaStreamEndCapture(stream, &graph));
        cache_limit(INT64_MAX, 0);
        return !tensor_new(2000 * MIB);
    """)
    error = one(made.trace(status=1).report["errors"], reason="held")
    assert error["remedy"].startswith("CUDA graphs keep 6.84 GiB")


def test_tensors_whose_pool_sleeps_hold_nothing():
    made = program("""
        void *segment, *other;
        OK(cudaMalloc(&segment, 12000 * MIB));
        memory_usage(segment, 12000 * MIB, 12000 * MIB, 12000 * MIB, 1);
        OK(cudaFree(segment));
        OK(cudaMalloc(&other, 10000 * MIB)); // mark holder
        return cudaMalloc(&other, 10000 * MIB) != 0;
    """)
    error = one(made.trace(status=1).report["errors"])
    assert error["out_of_memory"]["tensor_bytes"] is None
    assert one(error["related"])["site"]["line"] == made.line("holder")


def test_a_sleeping_pool_that_is_smaller_than_the_unused_cache_holds_nothing():
    made = program("""
        void *asleep, *awake;
        OK(cudaMalloc(&asleep, 2000 * MIB));
        memory_usage(asleep, 2000 * MIB, 2000 * MIB, 2000 * MIB, 1);
        OK(cudaFree(asleep));
        OK(cudaMalloc(&awake, 15000 * MIB)); // mark holder
        memory_usage(awake, 10000 * MIB, 12000 * MIB, 17000 * MIB, 1);
        out_of_memory(6000 * MIB, 12000 * MIB, 17000 * MIB, 1);
        return 1;
    """)
    error = one(made.trace(status=1).report["errors"])
    assert error["out_of_memory"]["tensor_bytes"] is None
    assert one(error["related"])["site"]["line"] == made.line("holder")


WORK = """
    KERNEL(step)
    static inline void launch(int count) { TIMES(count) OK(LAUNCH(step, 0)); }
    static inline void fetch(void) { launch(1); OK(cudaDeviceSynchronize()); }
    static inline void load(int count) { TIMES(count) tensor_new(MIB); }
"""


@pytest.mark.parametrize(
    ("weights", "step", "cause"),
    [
        (1, "fetch()", "piling-up"),
        (8, "launch(10)", "piling-up"),
        (100, "launch(10)", "out-of-memory"),
        (8, "launch(1)", "out-of-memory"),
    ],
    ids=["requests", "outputs that nothing waits for", "activations", "layers"],
)
def test_what_filled_the_cache_in_a_moment(weights, step, cause):
    body = f"""
        cache_limit(4096 * MIB, INT64_MAX);
        load({weights});
        while (tensor_new(128 * MIB)) // mark made
            {step};
        return 1;
    """
    made = program(body, WORK)
    item = one(made.trace(status=1).report["diagnosis"], cause=cause, line=made.line("made"))
    assert ("is no cure" in item["cure"]) == (cause == "piling-up")


@pytest.mark.parametrize(
    ("size", "speaks"),
    [("i % 10 == 3 ? 2000 : 8", True), ("i < 30 ? 2000 - i : 8", False)],
    ids=["failed requests", "a search"],
)
def test_shortages_that_the_job_survives(size, speaks):
    body = f"""
        cache_limit(1024 * MIB, INT64_MAX);
        TIMES(300) {{
            void *tensor = tensor_new(({size}) * MIB);
            if (tensor)
                tensor_delete(tensor, 8 * MIB);
            fetch();
        }}
    """
    items = program(body, WORK).trace().report["diagnosis"]
    caught = [item["text"] for item in items if item["cause"] == "caught-shortage"]
    assert ["30 times" in text for text in caught] == [True] * speaks
