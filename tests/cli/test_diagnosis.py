"""The things to fix that follow from endings, errors and leaks, and the head that shows them."""

import signal

import pytest
from cli_parts import at, cudatrace, error, kernel, leak, merged, report, save, save_all, section
from harness import MIB

FAULT = {"name": "cudaErrorIllegalAddress", "code": 700, "count": 1, "time_ns": 500}
SHORTAGE = {"call": "cudaMalloc", "name": "cudaErrorMemoryAllocation", "cause": "out-of-memory"}
OWN_CAUSES = {"crash", "failed", "error", "leak", "handle-leak", "unknown-pointer"}


def killed(number):
    return {"ending": "signal", "signal": int(number), "exit_status": None}


@pytest.fixture
def items(tmp_path):
    return lambda **parts: merged(save(tmp_path / "r.json", report(**parts)))["diagnosis"]


@pytest.fixture
def short(tmp_path):
    def text(**parts):
        return cudatrace("report", "--short", save(tmp_path / "r.json", report(**parts))).stdout

    return text


def causes(items):
    return [item["cause"] for item in items]


def test_a_crash_has_its_line_and_its_blocks_are_no_leak(items):
    threads = [{"thread": 1, **at("idle", 3)}, {"thread": 2, "failed": True, **at("fill", 9)}]
    (item,) = items(process=killed(signal.SIGSEGV), threads=threads, leaks=[leak()])
    assert (item["cause"], item["site"]["line"]) == ("crash", 9)
    assert "SIGSEGV" in item["text"]


def test_a_crash_on_a_device_address_says_so(items):
    note = {"kind": "crash", "text": "The host crashed on a device address."}
    (item,) = items(process=killed(signal.SIGSEGV), notes=[note])
    assert note["text"] in item["text"]
    assert "Copy the data to the host" in item["cure"]


@pytest.mark.parametrize("ending", [{"exit_status": 3}, killed(signal.SIGABRT)])
def test_a_failing_ending_is_an_item_unless_an_error_explains_it(items, ending):
    assert causes(items(process=ending, leaks=[leak()])) in (["failed"], ["crash"])
    assert causes(items(process=ending, leaks=[leak()], errors=[error()])) == ["error"]


def test_an_accepted_ending_is_no_item(items):
    rule = {"type": "blind-spot", "pattern": "failing-status"}
    assert items(process={"exit_status": 3}, suppressed=[rule]) == []


@pytest.mark.parametrize(
    "ending", [killed(signal.SIGTERM), killed(signal.SIGINT), {"exit_status": 143}]
)
def test_a_stopped_service_has_nothing_to_fix_and_keeps_its_verdict(tmp_path, short, ending):
    title, caveat, *_ = short(process=ending).splitlines()
    assert title.endswith(": nothing to fix in what was seen")
    assert "It was stopped" in caveat
    assert merged(tmp_path / "r.json")["verdict"] == "incomplete"

    text = short(process=ending, leaks=[leak()])
    assert "to fix" not in text
    assert "fails a gate" in text.splitlines()[1]
    assert "1.00 MiB still live in 1 block" in text
    assert merged(tmp_path / "r.json")["verdict"] == "problems"


def test_of_the_ranks_that_failed_the_rarest_is_the_item(tmp_path):
    endings = [{"exit_status": 1}, {"exit_status": 1}, {"exit_status": 7}, killed(signal.SIGTERM)]
    ranks = [report(rank, ending, leaks=[leak()]) for rank, ending in enumerate(endings)]
    (item,) = merged(save_all(tmp_path / "job", ranks))["diagnosis"]
    assert item["text"].startswith("Rank 2 exited with status 7")
    assert item["processes"] == [2]


def test_a_leak_of_a_rank_that_ended_well_stays_beside_another_ranks_crash(tmp_path):
    ranks = [report(0, leaks=[leak()]), report(1, killed(signal.SIGSEGV))]
    assert causes(merged(save_all(tmp_path / "job", ranks))["diagnosis"]) == ["crash", "leak"]


def test_an_error_has_its_places_and_its_cure(items):
    freed = {"role": "freed", **at("cleanup", 80)}
    twice = {"cause": "double-free", "explanation": "Double free.", "related": [freed]}
    (item,) = items(errors=[error(**twice), error(2000, count=2, **twice, call="cuMemFree")])
    assert item["text"] == "cudaFree failed 3 times with cudaErrorInvalidValue. Double free."
    assert (item["cause"], item["site"]["line"]) == ("double-free", 88)
    assert [each["site"]["line"] for each in item["related"]] == [80]
    assert item["cure"].startswith("Free it once")


@pytest.mark.parametrize(("function", "is_copy"), [("Frame::~Frame", True), ("release", False)])
def test_two_frees_on_one_line_are_told_apart(short, function, is_copy):
    first = at(function, 7)
    first["stack"][1]["line"] = 61
    freed = {"role": "freed", **first}
    text = short(errors=[error(where=at(function, 7), cause="double-free", related=[freed])])
    item = text.split("\n\n")[1]
    assert "solver.cu:61" in item
    assert ("copy constructor" in " ".join(item.split())) == is_copy


def test_an_explanation_that_ends_with_its_cure_is_split(items):
    (item,) = items(errors=[error(cause="wrong-architecture", explanation="For sm_70. Build it.")])
    assert (item["text"].endswith(" For sm_70."), item["cure"]) == (True, "Build it.")


@pytest.mark.parametrize("name", ["cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE"])
def test_later_errors_are_items_only_if_they_stand_alone(items, name):
    later = [error(2000, at("copy", 5)), error(3000, at("pick", 6), name=name, code=100)]
    first, second = items(errors=[error(), *later])
    assert first["text"].endswith("1 later error may have the same cause.")
    assert "CUDA_VISIBLE_DEVICES" in second["cure"]


@pytest.mark.parametrize("before", [{"faults": [FAULT]}, {"errors": [error(500, **SHORTAGE)]}])
def test_what_follows_a_fault_or_a_fatal_shortage_is_no_item(items, short, before):
    parts = {**before, "process": {"exit_status": 1}, "leaks": [leak()]}
    parts["errors"] = [*before.get("errors", []), error(cause="unknown-pointer")]
    assert not set(causes(items(**parts))) & (OWN_CAUSES - {"failed"})
    assert "nothing to fix" not in short(**parts)


def test_many_leaks_are_two_items(items):
    blocks = [leak(line * MIB, where=at("grow", line)) for line in range(1, 21)]
    streams = leak(0, 3, kind="stream", call="cudaStreamCreate")
    memory, handles = items(leaks=[*blocks, streams])
    assert memory["text"].startswith("210 MiB of device memory in 20 blocks were never freed.")
    assert [each["site"]["line"] for each in [memory, *memory["related"]]] == [20, 19, 18]
    assert "cudaFree" in memory["cure"]
    assert handles["text"] == "3 streams were never released."
    assert "cudaStreamDestroy" in handles["cure"]


def test_what_is_not_the_programs_leak_is_no_item(items):
    assert items(leaks=[leak(owner="library"), leak(until="now")]) == []


def test_a_block_that_a_failed_free_left_is_no_second_item(items):
    failed = error(cause="interior-pointer", related=[{"role": "allocated", **at()}])
    assert causes(items(errors=[failed], leaks=[leak()])) == ["interior-pointer"]
    elsewhere = leak(where=at("other", 3))
    assert causes(items(errors=[failed], leaks=[elsewhere])) == ["interior-pointer", "leak"]


def test_a_leak_at_the_line_of_a_pile_is_no_second_item(items):
    amounts = {"bytes": 8 << 30, "count": 8000, "per_minute": 1 << 30}
    growth = [{"kind": "device", "owner": "program", "device": 0, **amounts, **at()}]
    parts = {"growth": growth, "process": {"duration_ns": 480 * 10**9}}
    assert causes(items(leaks=[leak(8 << 30, 8000)], **parts)) == ["piling-up"]
    assert causes(items(leaks=[leak(where=at("other", 3))], **parts)) == ["piling-up", "leak"]


def test_the_screen_has_one_cure_for_a_shortage(short):
    assert "Old words" not in short(errors=[error(**SHORTAGE, reason="held", remedy="Old words.")])


def test_the_overview_begins_with_the_steps(short):
    steps = [{"count": 100, "median_ns": 10**7, "p99_ns": 2 * 10**7, **at()}]
    assert short(steps=steps).splitlines()[2].startswith("Steps   100 ")


def test_the_screen_has_three_items_and_the_full_text_all(tmp_path, short):
    errors = [error(n, at(f"free{n}", n), cause="double-free") for n in range(1, 31)]
    text = short(errors=errors, leaks=[leak(where=at("grow", n)) for n in range(30)])
    assert text.splitlines()[0].endswith(": 31 things to fix")
    assert ("\n3. " in text, "4. " in text) == (True, False)
    assert len(text.splitlines()) <= 50
    full = cudatrace("report", tmp_path / "r.json").stdout
    head, more, _ = text.partition("... and 28 more to fix\n")
    assert more
    assert full.startswith(head + more)
    assert section(full, "More to fix")[0].startswith("  4. cudaFree failed")


def test_a_healthy_job_gets_a_short_text(short):
    kernels = [kernel(f"void lib::k{n}<float>(float*)", n * 10**9) for n in range(1, 40)]
    calls = [{"name": f"cudaCall{n}", "count": 1, "host_ns": n * 10**6} for n in range(1, 40)]
    notes = [{"kind": "limit", "text": f"{n} " + "word " * 100} for n in range(9)]
    ranges = [{"name": f"range{n}", "count": 1, "host_ns": 10**9} for n in range(9)]
    lines = short(kernels=kernels, calls=calls, notes=notes, ranges=ranges).splitlines()
    assert len(lines) <= 24
    assert lines[0].endswith(", exited with status 0: nothing to fix")
    assert lines[-5:-1] == [
        "Memory  peak 64.0 MiB of 140 GiB; no leaks",
        "Errors  none",
        "GPU     k39 39.0 s, k38 38.0 s, k37 37.0 s",
        "Host    cudaCall39 39.0 ms, cudaCall38 38.0 ms, cudaCall37 37.0 ms",
    ]


def test_the_evidence_adds_the_callers_and_repeats_nothing_else(short):
    freed = {"role": "freed", **at("cleanup", 80)}
    text = short(errors=[error(explanation="Twice.", related=[freed])])
    assert (text.count("Twice."), text.count(":80"), text.count("main  ")) == (1, 1, 1)


def test_much_evidence_leaves_room_for_a_note(short):
    errors = [error(n, at(f"free{n}", n), cause="double-free") for n in range(1, 9)]
    leaks = [leak(where=at("grow", n)) for n in range(9)]
    text = short(errors=errors, leaks=leaks, notes=[{"kind": "hint", "text": "See the dump."}])
    assert (len(text.splitlines()) <= 50, section(text, "Notes")) == (True, ["  - See the dump."])


def test_an_incomplete_report_says_what_was_not_seen(short):
    lines = short(notes=[{"kind": "blind-spot", "text": "A runtime was hidden."}]).splitlines()
    assert lines[0].endswith(": nothing to fix in what was seen")
    assert lines[1] == "Partial view: A runtime was hidden."


def test_diff_names_the_items_that_came_and_went(tmp_path):
    old = save(tmp_path / "old.json", report(leaks=[leak()], errors=[error(cause="out-of-bounds")]))
    moved = leak(where=at(line=60))
    new = save(tmp_path / "new.json", report(leaks=[moved], errors=[error(cause="double-free")]))
    text = cudatrace("diff", old, new, status=None).stdout
    came, gone = section(text, "New things to fix"), section(text, "No longer among")
    assert (len(came), len(gone)) == (3, 2)
    assert "Free it once" in came[2]


def test_a_new_race_fails_a_comparison(tmp_path):
    old = save(tmp_path / "old.json", report())
    new = save(tmp_path / "new.json", report(races=[{"cause": "unordered", "count": 1, **at()}]))
    assert "Worse: 1 new race" in cudatrace("diff", old, new, status=1).stdout
    assert section(cudatrace("diff", new, old).stdout, "Races gone")


def test_top_and_the_page_show_the_first_item(tmp_path):
    folder = save_all(tmp_path / "job", [report(0), report(1, errors=[error()], leaks=[leak()])])
    sentence = "cudaFree failed with cudaErrorInvalidValue."
    lines = cudatrace("top", "--once", folder).stdout.splitlines()
    assert ("error +1" in lines[3], lines[4]) == (True, f"rank 1: {sentence}")
    cudatrace("html", "-o", tmp_path / "page.html", folder)
    header = (tmp_path / "page.html").read_text().split("<header")[1].split("</header>")[0]
    assert "<h1>2 things to fix</h1>" in header
    assert sentence in header


@pytest.mark.parametrize(("via", "count"), [("cublasCreate", 1), ("cufftPlan1d", 2)])
def test_the_blocks_of_leaked_handles_are_one_item_with_them(items, via, count):
    handles = leak(0, 49, kind="handle", call="cublasCreate", via="cublasCreate")
    found = items(leaks=[leak(3072 * MIB, 147, call=via, via=via), handles])
    assert len(found) == count
    assert found[-1]["text"].startswith("49 ") and "cublasDestroy" in found[-1]["cure"]
    assert ("3.00 GiB" in found[-1]["text"]) == (count == 1)


def capped(requested, held, where=None, **more):
    figures = {"requested_bytes": requested * MIB, "held_bytes": held * MIB}
    shortage = SHORTAGE | {"call": "PyTorch", "reason": "capped", "out_of_memory": figures}
    return error(where=where, **shortage, **more)


@pytest.mark.parametrize(("held", "is_request"), [(182, True), (30_000, False)])
def test_a_request_that_dwarfs_what_is_held_is_the_cause(items, held, is_request):
    (item,) = items(errors=[capped(49 << 10, held)])
    assert ("that one request" in item["text"]) == ("broadcast" in item["cure"]) == is_request


def in_torch(function, file, caller):
    place = at(caller, 40, "/src/train.py")
    inner = {"function": function, "file": f"/lib/torch/{file}", "line": 1, "module": None}
    return place | {"stack": [inner, *place["stack"]]}


@pytest.mark.parametrize(("function", "is_kept"), [("__init__", True), ("forward", False)])
def test_training_that_is_still_held_when_a_new_model_is_made_is_named(items, function, is_kept):
    state = {"role": "holder", "via": "PyTorch", "bytes": 768 * MIB, "count": 24}
    holders = [state | in_torch("step", "optim/sgd.py", "train")]
    where = in_torch(function, "nn/modules/linear.py", "check")
    (item,) = items(errors=[capped(64, 2000, where, related=holders)])
    assert ("768 MiB from earlier training" in item["cure"]) == is_kept


@pytest.mark.parametrize(
    ("script", "shown"),
    [("../../projects/vision/tools/train.py", "train.py"), ("a/b.py", "a/b.py")],
)
def test_the_title_leaves_a_long_path_out(short, script, shown):
    assert short(process={"script": script}).startswith(f"cudatrace: {shown} ")
