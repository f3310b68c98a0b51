"""What the tracer reports about a program that uses the headers."""

import shutil

import harness
import pytest
from harness import one
from header_facts import INCLUDE
from tiers import long_except

# Each helper is the last thing in a function of its own, where an optimiser could jump to it.
LEAKING = """
    #include <cudatrace/cudatrace.h>
    #define APART __attribute__((noinline))
    static const double host[50] = {1};
    APART float *plain(size_t count) {
        return cudatrace_alloc(float, count); // mark plain
    }
    APART double *uploaded(size_t count) {
        return cudatrace_alloc_upload(double, host, count); // mark uploaded
    }
    APART short *filled(size_t count) {
        return cudatrace_alloc_fill(short, count, 258); // mark filled
    }
    APART bool timed(struct cudatrace_timer *timer) {
        return cudatrace_timer_create(timer); // mark timed
    }
    int main(int argc, char **argv) {
        struct cudatrace_timer timer;
        plain(1000 * argc), uploaded(50 * argc), filled(3000 * argc), timed(&timer);
        cudatrace_set_handler(cudatrace_report_and_continue);
        cudatrace_set_device(99); // mark refused
        cudatrace_free(cudatrace_alloc_fill(int, 2, 1));
        cudatrace_free(cudatrace_alloc_upload(double, host, 2));
        cudatrace_timer_create(&timer), cudatrace_timer_destroy(&timer);
        return 0;
    }
"""
LEAKS = {"plain": 4000, "uploaded": 400, "filled": 6000, "timed": 0}


def assert_at_the_users_lines(program):
    report = program.trace().report
    found = {(r["site"]["file"], r["site"]["line"], r["bytes"] or 0) for r in report["leaks"]}
    assert found == {(str(program.source), program.line(at), size) for at, size in LEAKS.items()}
    assert one(report["errors"], call="cudaSetDevice")["site"]["line"] == program.line("refused")


@pytest.mark.parametrize("name", ["leaking.c", "leaking.cpp", "leaking.cu"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("kind", long_except("static", ["static", "shared"]))
def test_a_leak_is_at_the_users_line(name, level, kind):
    assert_at_the_users_lines(harness.build(LEAKING, kind, (level,), name))


@pytest.mark.parametrize("name", ["leaking.c", "leaking.cpp"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_headers_may_be_copied_anywhere(name, level, tmp_path):
    copy = shutil.copytree(INCLUDE / "cudatrace", tmp_path / "third_party")
    text = LEAKING.replace("<cudatrace/cudatrace.h>", f'"{copy}/cudatrace.h"')
    assert_at_the_users_lines(harness.build(text, flags=(level,), name=name))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_without_lines_a_leak_is_in_the_users_function(level):
    report = harness.build(LEAKING, "none", (level, "-lcudart", "-g0")).trace().report
    assert {row["site"]["function"]: row["bytes"] or 0 for row in report["leaks"]} == LEAKS


def controlling(body, kind="static"):
    return harness.build_main(body, kind, before="#include <cudatrace/cudatrace.h>")


def test_a_kept_block_is_no_leak(any_build):
    report = controlling("cudatrace_keep(cudatrace_alloc(char, 300));", any_build).trace().report
    assert report["leaks"] == []
    assert report["verdict"] == ("incomplete" if any_build == "stripped" else "clean")
    assert one(report["kept"])["bytes"] == 300


def test_a_block_at_a_kept_blocks_address_is_a_leak_again():
    body = """
        char *first = cudatrace_alloc(char, 300);
        cudatrace_keep(first), cudatrace_free(first);
        return cudatrace_alloc(char, 300) != first;
    """
    report = controlling(body).trace().report
    assert report["kept"] == [] and one(report["leaks"])["bytes"] == 300


def test_a_pause_hides_calls_and_the_report_says_so(any_build):
    body = """
        char *seen = cudatrace_alloc(char, 1);
        cudatrace_pause();
        char *unseen = cudatrace_alloc(char, 20);
        cudatrace_alloc(char, 300), cudaSetDevice(-1), cudatrace_free(seen);
        cudatrace_resume();
        cudatrace_free(unseen);
    """
    result = controlling(body, any_build).trace()
    assert result.report["leaks"] == result.report["errors"] == []
    assert one(result.report["devices"])["peak_bytes"] == 1
    assert "paused" in result.text


def test_a_report_can_be_read_while_the_program_runs():
    body = """
        char *block = cudatrace_alloc(char, 777);
        printf("%d\\n", cudatrace_report_now());
        fflush(stdout), getchar(), cudatrace_free(block);
    """
    with controlling(body).start() as process:
        assert process.read_line() == "1"
        (early,) = process.reports()
        last = process.finish().report
    assert one(early["devices"])["live_bytes"] == 777
    assert one(last["devices"])["live_bytes"] == 0 and last["verdict"] == "clean"
