"""NCCL's errors that only follow from the end of another rank."""

import pytest
from cli_parts import at, cudatrace, error, kernel, leak, merged, report, save_all
from test_causes_of_stalls import ABORTED, SECOND, TERMINATED, rank

POLL = "ncclCommGetAsyncError"
EXITED = {"exit_status": 1}


def lost(name="ncclRemoteError", call=POLL):
    return {"errors": [error(call=call, code=6, name=name)]}


def causes(job):
    return [item["cause"] for item in job["diagnosis"]]


@pytest.mark.parametrize(
    ("peer", "its_lists", "failure", "expected"),
    [
        (EXITED, {}, lost(), ["failed"]),
        (EXITED, {}, lost(call="ncclAllReduce"), ["failed"]),
        (EXITED, {}, lost("ncclSystemError"), ["failed"]),
        (EXITED, {}, lost("ncclSystemError", "ncclCommInitRank"), ["error"]),
        (EXITED, {}, lost("ncclInternalError"), ["error"]),
        pytest.param(EXITED, lost(), lost(), ["error"], id="the-network-failed-both"),
        pytest.param(TERMINATED, {}, lost(), ["error"], id="the-peer-was-ended-afterwards"),
        pytest.param({}, {}, lost(), ["error"], id="the-peer-ended-well"),
    ],
)
def test_the_rank_that_failed_by_itself_is_the_item(tmp_path, peer, its_lists, failure, expected):
    job = merged(save_all(tmp_path, [report(0, **failure), report(1, peer, **its_lists)]))
    assert (causes(job), job["verdict"]) == (expected, "problems")


def test_a_launcher_that_fails_with_its_job_explains_no_lost_peer(tmp_path):
    ranks = [report(number, EXITED, **lost()) for number in (0, 1)]
    job = merged(save_all(tmp_path, [report(None, EXITED | {"pid": 5}), *ranks]))
    assert causes(job) == ["error"]


@pytest.mark.parametrize(("ending", "cause"), [(ABORTED, "died"), (TERMINATED, "did-not-arrive")])
def test_the_error_of_the_rank_that_is_blamed_stays_an_item(tmp_path, ending, cause):
    ranks = [rank(0, 51, 30), rank(1, 50, 31, ending, lists=lost())]
    assert causes(merged(save_all(tmp_path, ranks))) == [cause, "error"]


def test_the_end_of_a_hang_is_no_second_item(tmp_path):
    ranks = [rank(0, 51, 30, lists=lost()), rank(1, 50, 31)]
    assert causes(merged(save_all(tmp_path, ranks))) == ["did-not-arrive"]


@pytest.mark.parametrize(("its_lists", "verdict"), [({}, "clean"), (lost(), "problems")])
def test_a_job_that_recovered_from_a_ranks_failure_is_clean(tmp_path, its_lists, verdict):
    def process(number, restarts, ending=None, **lists):
        own = {"pid": 10 * restarts + number + 1, "first_call_unix_us": 9 * restarts}
        return report(number, own | {"restarts": restarts} | (ending or {}), **lists)

    first = [process(0, 0, TERMINATED, **lost()), process(1, 0, EXITED, **its_lists)]
    save_all(tmp_path, [*first, process(0, 1), process(1, 1)])
    job = merged(tmp_path)
    assert (job["verdict"], len(job["probes"])) == (verdict, verdict == "clean")
    assert ("first error" in cudatrace("report", tmp_path).stdout) == (verdict != "clean")


@pytest.mark.parametrize(("calls", "is_late"), [(100, True), (101, False)])
def test_the_wait_for_a_rank_that_left_does_not_make_it_late(tmp_path, calls, is_late):
    def timed(number, count, seconds):
        lists = {"kernels": [kernel("ncclDevKernel_AllReduce", seconds * SECOND, count)]}
        return rank(number, count, 1, {}, lists=lists, state="aborted")

    job = merged(save_all(tmp_path, [timed(0, calls, 9), timed(1, 100, 1)]))
    assert bool(job["findings"]) == is_late


def test_a_hang_between_ranks_says_whose_line_it_shows(tmp_path):
    text = cudatrace("report", save_all(tmp_path, [rank(0, 51, 30), rank(1, 50, 31)])).stdout
    item = text.split("\n\n")[1]
    assert "rank 1 last called NCCL at step" in item
    assert "[only" not in item


def test_a_rank_with_a_stack_is_shown_where_it_is(tmp_path):
    threads = [{"thread": 1, **at("load", 7)}]
    ranks = [rank(0, 51, 30), rank(1, 50, 31, lists={"threads": threads})]
    assert "rank 1 at load" in cudatrace("report", save_all(tmp_path, ranks)).stdout


@pytest.mark.parametrize(
    ("ending", "words"), [({"signal": 11}, "rank 1 ended by SIGSEGV"), ({}, "2 ended by SIGTERM")]
)
def test_the_title_has_the_ending_of_a_rank_and_not_its_launchers(tmp_path, ending, words):
    launcher = report(None, EXITED | {"pid": 5})
    save_all(tmp_path, [launcher, report(0, TERMINATED), report(1, TERMINATED | ending)])
    assert words in cudatrace("report", tmp_path).stdout.splitlines()[0]


@pytest.mark.parametrize(("ending", "is_said"), [({}, True), (TERMINATED, False)])
def test_a_stopped_rank_is_not_said_to_have_leaked(tmp_path, ending, is_said):
    save_all(tmp_path, [report(number, ending, leaks=[leak()]) for number in (0, 1)])
    assert ("most leaked" in cudatrace("report", tmp_path).stdout) == is_said
