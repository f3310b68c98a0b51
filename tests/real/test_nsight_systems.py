import json
import re
import sqlite3
from contextlib import closing

import harness
import pytest
from real_parts import DEPS, HERE, SHIM, compile_c, run, without_a_driver

pytestmark = pytest.mark.long

MARK, RANGE, DOMAIN = 34, 59, 75  # NVTX_EVENTS.eventType


def tool(name):
    (path,) = (DEPS / "nsight").glob(f"nsight-compute-*/host/*/{name}")
    return path


def profile(program, folder, options=""):
    place = {"env": without_a_driver(folder), "cwd": folder}
    variables = f"LD_PRELOAD={SHIM},CUDATRACE_OPTIONS=json=report.json:{options}"
    flags = ["--trace=nvtx", "--sample=none", "--cpuctxsw=none", "--output=trace"]
    run(tool("nsys"), "profile", *flags, f"--env-var={variables}", program, **place)
    return our_rows(folder)


def our_rows(folder):
    """The rows of the domain `cudatrace` in the exported trace, oldest first."""
    place = {"env": without_a_driver(folder), "cwd": folder}
    run(tool("nsys"), "export", "--type=sqlite", "--output=trace.sqlite", "trace.nsys-rep", **place)
    with closing(sqlite3.connect(folder / "trace.sqlite")) as database:
        database.row_factory = sqlite3.Row
        if not database.execute(
            "SELECT 1 FROM sqlite_master WHERE name = 'NVTX_EVENTS'"
        ).fetchone():
            return []
        return database.execute(
            f"""SELECT * FROM NVTX_EVENTS WHERE eventType != {DOMAIN} AND domainId IN
                (SELECT domainId FROM NVTX_EVENTS WHERE eventType = {DOMAIN} AND text = 'cudatrace')
                ORDER BY start"""
        ).fetchall()


@pytest.mark.parametrize("linkage", ["static", "shared"])
def test_the_trace_holds_a_range_per_call_and_a_mark_per_error(tmp_path, linkage):
    rows = profile(compile_c(HERE / "failing.c", tmp_path / "app", linkage=linkage), tmp_path)
    ranges = [row for row in rows if row["eventType"] == RANGE]
    marks = [row for row in rows if row["eventType"] == MARK]

    copies = ["cudaMemcpy 64 B host-to-device"] * 3
    assert [row["text"] for row in ranges] == ["cudaSetDevice", "cudaMalloc 4096 B", *copies]
    assert all(row["end"] >= row["start"] for row in ranges)
    assert len({row["color"] for row in ranges}) == 3
    errors = json.loads((tmp_path / "report.json").read_text())["errors"]
    assert [row["text"] for row in marks] == [
        f"{row['call']} failed: cudaErrorInsufficientDriver (35)"
        for row in errors
        for _ in range(row["count"])
    ]
    assert len(marks) >= 5


def test_nvtx_can_be_turned_off(tmp_path):
    assert profile(compile_c(HERE / "failing.c", tmp_path / "app"), tmp_path, "nvtx=0") == []
    assert json.loads((tmp_path / "report.json").read_text())["errors"]


def test_with_ranges_on_both_tools_get_the_programs_ranges(tmp_path):
    source = tmp_path / "ranges.c"
    source.write_text(
        "#include <cuda_runtime_api.h>\n#include <nvtx3/nvToolsExt.h>\n"
        'int main(void) { nvtxRangePushA("epoch"); cudaSetDevice(0); nvtxRangePop(); return 0; }'
    )
    ours = profile(compile_c(source, tmp_path / "app"), tmp_path, "ranges=1")
    assert [row["text"] for row in ours if row["eventType"] == RANGE] == ["cudaSetDevice"]
    with closing(sqlite3.connect(tmp_path / "trace.sqlite")) as database:
        query = "SELECT end > start FROM NVTX_EVENTS WHERE text = 'epoch'"
        assert database.execute(query).fetchall() == [(1,)]
    (row,) = json.loads((tmp_path / "report.json").read_text())["ranges"]
    assert (row["name"], row["count"]) == ("epoch", 1)


def test_run_with_nsys_gives_the_report_and_the_rows_that_the_manual_shows(tmp_path):
    program = harness.build(HERE / "working.c")
    flags = [f"--nsys={tool('nsys')}", "--nsys-arg=--output=trace", "--json=report.json"]
    env = {"HOME": tmp_path, "TMPDIR": tmp_path}
    result = harness.run([harness.COMMAND, "run", *flags, "--", program.path], env, tmp_path)
    assert result.status == 0, result.stderr
    harness.one(harness.read_report(tmp_path / "report.json")["errors"], call="cudaFree")

    manual = (harness.ROOT / "docs/viewing.md").read_text()
    shown = re.findall(r"^(range|mark) +(.*)$", manual, re.M)
    kinds = {RANGE: "range", MARK: "mark"}
    assert [(kinds[row["eventType"]], row["text"]) for row in our_rows(tmp_path)] == shown
