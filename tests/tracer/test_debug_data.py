"""A line is right or absent, whatever becomes of the file that holds it."""

import shutil

import harness
import pytest
from harness import MIB, build, build_library, build_main, one

PLUGIN = """
    #include "standin.h"
    void work(void) {
        void *block;
        OK(cudaMalloc(&block, MIB)); // mark leak
        cudaSetDevice(99);
    }
"""
# Enough debug data that it is mapped and not copied.
BULK = (
    r'__asm__(".section .debug_str, \"MS\", @progbits, 1; .fill 34000000, 1, 65; .byte 0; .text");'
)


@pytest.mark.parametrize("bulk", ["", BULK], ids=["small", "large"])
@pytest.mark.parametrize("options", ["", "on_error=print"])
@pytest.mark.parametrize("change", ["cat other.so >plugin.so", ": >plugin.so"])
def test_a_closed_plugins_file_may_be_overwritten(change, options, bulk):
    folder, plugin = harness.new_folder(), build_library(PLUGIN + bulk)
    shutil.copy(plugin.path, folder / "plugin.so")
    shutil.copy(build_library("\n" * 50 + PLUGIN).path, folder / "other.so")
    program = build_main(
        """
        OK(cudaFree(NULL));
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "work"))();
        return dlclose(plugin) || system(argv[1]);
        """,
        "shared",
        "#include <dlfcn.h>",
    )
    report = program.trace(change, options=options, cwd=folder, compare=False).report
    was_copied = options and not bulk
    assert one(report["leaks"])["stack"][0]["line"] == (plugin.line("leak") if was_copied else None)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize(
    "change", ["true", "mv new.so old.so", "ln -sf new.so plugin.so"], ids=["kept", "moved", "link"]
)
def test_a_library_may_be_rebuilt_before_its_first_call(change, build_id):
    folder, flags = harness.new_folder(), (f"-Wl,--build-id={build_id}",)
    old = build_library(PLUGIN, flags=flags)
    shutil.copy(old.path, folder / "old.so")
    shutil.copy(build_library("\n" * 50 + PLUGIN, flags=flags).path, folder / "new.so")
    (folder / "plugin.so").symlink_to("old.so")
    program = build_main(
        """
        void (*work)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "work");
        OK(system(argv[2]));
        work();
        """,
        "none",
        "#include <dlfcn.h>",
    )
    report = program.trace(folder / "plugin.so", change, cwd=folder, compare=False).report
    line = one(report["leaks"])["stack"][0]["line"]
    assert line == (old.line("leak") if change == "true" else None)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_split_debug_data_gives_the_right_function_and_no_wrong_line(level, version):
    program = build(
        """
        #include <cuda_runtime.h>
        #include <cstdio>
        float *wrapped;
        void *direct;
        __attribute__((noinline)) void allocate() {
            cudaMalloc(&wrapped, 1); // mark wrapped
            cudaMalloc(&direct, 2); // mark direct
            puts("done");
        }
        int main() { allocate(); }
        """,
        "shared",
        (level, version, "-gsplit-dwarf"),
        "split.cpp",
    )
    leaks = program.trace().report["leaks"]
    one(leaks, bytes=2, function="allocate()", line=program.line("direct"))
    site = one(leaks, bytes=1, function="allocate()")["site"]
    assert site["line"] == (program.line("wrapped") if level == "-O0" else None)


@pytest.mark.parametrize("kind", ["static", "shared"])
def test_a_program_with_a_static_address_sanitizer_is_seen_whole(kind):
    program = build_main(
        """
        void *block;
        OK(cudaMalloc(&block, MIB)); // mark leak
        EXPECT(101, cudaSetDevice(99)); // mark error
        """,
        kind,
        flags=("-fsanitize=address", "-static-libasan"),
    )
    report = program.trace(env={"ASAN_OPTIONS": "detect_leaks=0"}).report
    one(report["leaks"], bytes=MIB, call="cudaMalloc", line=program.line("leak"))
    one(report["errors"], call="cudaSetDevice", line=program.line("error"))
    assert harness.select(report["notes"], kind="blind-spot") == []
