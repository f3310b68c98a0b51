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
    assert (
        f"Out of memory at program.c:{made.line('failing')} ({reason})" in run.text.split("\n")[1]
    )
    assert f"{reason}: {error['remedy'][:30]}" in run.text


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
