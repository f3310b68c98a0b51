import re
from pathlib import Path

import pytest
from real_parts import (
    HERE,
    INSUFFICIENT_DRIVER,
    TOOLKITS,
    compile_c,
    library_folder,
    line_of,
    run,
    trace,
)

each_version = pytest.mark.parametrize("version", [12, 13])
each_linkage = pytest.mark.parametrize("linkage", ["static", "shared"])

# These return no status, apart from the last, which the runtime's self-check depends on.
NOT_WATCHED = {
    "cudaCreateChannelDesc",
    "cudaGetErrorName",
    "cudaGetErrorString",
    "cudaGetExportTable",
}
# Looking a function up is not using CUDA, so these are forwarded but not recorded.
LOOKUPS = "cudaGetDriverEntryPoint"


def sites(report):
    return [
        (row["call"], row["count"], Path(row["site"]["file"]).name, row["site"]["line"])
        for row in report["errors"]
    ]


@each_version
@each_linkage
def test_failures_are_reported_at_file_and_line(tmp_path, version, linkage):
    source = HERE / "failing.c"
    output, text, report = trace(compile_c(source, tmp_path / "app", version, linkage), tmp_path)

    assert f"allocate: {INSUFFICIENT_DRIVER}\n" in output
    assert f"headers: {version}," in output
    expected = [("cudaSetDevice", 1), ("cudaMalloc", 1), ("cudaMemcpy", 3)]
    assert sites(report)[:3] == [
        (call, count, source.name, line_of(source, f"{call}(")) for call, count in expected
    ]
    assert {(row["code"], row["name"]) for row in report["errors"]} == {
        (INSUFFICIENT_DRIVER, "cudaErrorInsufficientDriver")
    }
    assert [row["call"] for row in report["errors"] if row["first"]] == ["cudaSetDevice"]
    assert "cudaGetLastError" not in [row["call"] for row in report["errors"]]
    assert report["routes"] == [f"{linkage}-runtime"]
    assert report["leaks"] == []
    assert f"failing.c:{line_of(source, 'cudaMalloc(')}" in text


@each_linkage
def test_a_plain_nvcc_build(tmp_path, linkage):
    source, program = HERE / "launching.cu", tmp_path / "app"
    rpath = f"-Xlinker=-rpath={library_folder(13)}"
    run(TOOLKITS[13] / "bin/nvcc", "-g", "-cudart", linkage, rpath, source, "-o", program)
    output, _, report = trace(program, tmp_path)

    assert output == f"allocate: {INSUFFICIENT_DRIVER}\nlaunch: {INSUFFICIENT_DRIVER}\n"
    assert sites(report) == [
        ("cudaMalloc", 1, source.name, line_of(source, "cudaMalloc(")),
        ("cudaLaunchKernel", 1, source.name, line_of(source, "<<<")),
    ]


def entry_points(version, linkage):
    """Read from the library itself, not from the shim's table."""
    folder = library_folder(version)
    listed = (
        run("nm", "--defined-only", "--extern-only", folder / "libcudart_static.a")
        if linkage == "static"
        else run("nm", "--defined-only", "--dynamic", folder / "libcudart.so")
    )
    return sorted(set(re.findall(r" T (cuda[A-Z]\w*)", listed.stdout)) - NOT_WATCHED)


CALL_EACH = """
#include <stdio.h>
static long zeros[4096];
#define FOUR zeros, zeros, zeros, zeros
#define CALL(name) extern int name(void *, ...); \\
    printf(#name " %%d\\n", name(FOUR, FOUR, FOUR, FOUR, FOUR, FOUR, FOUR));
int main(void) {
%s
}
"""


@each_version
@each_linkage
def test_every_entry_point_is_hooked_and_answers_as_before(tmp_path, version, linkage):
    names = entry_points(version, linkage)
    assert len(names) > 350
    source = tmp_path / "each.c"
    source.write_text(CALL_EACH % "\n".join(f"CALL({name})" for name in names))
    output, _, report = trace(compile_c(source, tmp_path / "app", version, linkage), tmp_path)

    spelled = [re.sub(r"(_v\d)?(_pt(sz|ds))?$", "", name) for name in names]
    assert {row["name"]: row["count"] for row in report["calls"]} == {
        name: spelled.count(name)
        for name in spelled
        if not name.startswith(LOOKUPS) and name != "cudaGetDevice"
    }
    statuses = [int(line.split()[1]) for line in output.splitlines()]
    first_line = line_of(source, f"CALL({names[0]})")
    assert {row["site"]["line"]: row["code"] for row in report["errors"]} == {
        first_line + i: status
        for i, status in enumerate(statuses)
        if status and not names[i].startswith(("cudaGetLastError", "cudaPeekAtLastError", LOOKUPS))
    }
    assert [note for note in report["notes"] if note["kind"] == "blind-spot"] == []
