"""CUDA code that arrives through dlopen."""

import shutil

import harness
import pytest
from harness import MIB, build_library, build_main, one

PLUGIN = """
    #include "standin.h"
    KERNEL(plugin_step)
    int work(void) {
        void *block;
        int version;
        OK(cudaMalloc(&block, MIB)); // mark leak
        EXPECT(1, cudaFree((char *)block + 1)); // mark error
        OK(LAUNCH(plugin_step, 0));
        OK(cudaDeviceSynchronize());
        OK(cudaRuntimeGetVersion(&version));
        return version;
    }
"""


def host(flags="RTLD_LOCAL", after="", kind="none", first=""):
    return build_main(
        f"""
        {first}
        for (int i = 1; i < argc; i++) {{
            void *plugin = dlopen(argv[i], RTLD_LAZY | {flags});
            printf("%d ", ((int (*)(void))dlsym(plugin, "work"))()); // mark call
            {after}
        }}
        """,
        kind,
        "#include <dlfcn.h>\n#include <unistd.h>",
    )


@pytest.mark.parametrize("after", ["", "dlclose(plugin);"], ids=["open", "closed"])
@pytest.mark.parametrize("flags", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("kind", ["shared", "static"])
def test_a_plugin_keeps_its_file_and_line(kind, flags, after):
    plugin, program = build_library(PLUGIN, kind), host(flags, after)
    report = program.trace(plugin.path).report
    leak = one(report["leaks"], bytes=MIB, file=str(plugin.source), line=plugin.line("leak"))
    assert leak["stack"][-1]["line"] == program.line("call")
    call = "cudaFree" if kind == "shared" else "cuMemFree"
    one(report["errors"], call=call, line=plugin.line("error"))
    one(report["kernels"], name="plugin_step", launches=1)
    assert bool(harness.select(report["notes"], kind="blind-spot")) == (kind == "static")


def test_plugins_loaded_in_turn_at_one_address_are_told_apart():
    first, second = build_library(PLUGIN), build_library("\n\n" + PLUGIN.replace("MIB", "KIB"))
    program = host(after="dlclose(plugin);", kind="shared", first="OK(cudaFree(NULL));")
    leaks = program.trace(first.path, second.path, first.path).report["leaks"]
    one(leaks, bytes=2 * MIB, file=str(first.source), line=first.line("leak"), until="exit")
    one(leaks, bytes=1024, file=str(second.source), line=second.line("leak"))


def test_a_private_runtime_may_be_unloaded_and_loaded_again():
    plugin = build_library(PLUGIN)
    run = host(after="dlclose(plugin);").trace(*[plugin.path] * 50)
    assert run.calls["cudaMalloc"] == 50
    assert sum(leak["bytes"] for leak in run.report["leaks"]) == 50 * MIB


def test_private_runtimes_of_two_versions_side_by_side():
    plugins = [build_library(PLUGIN, "none", (f"-l:libcudart.so.{n}",)).path for n in (12, 13)]
    run = host().trace(*plugins, *plugins)
    assert run.stdout == "12090 13000 12090 13000 "
    assert run.calls["cudaMalloc"] == 4


def test_a_runtime_under_another_file_name_is_known_by_its_symbols():
    copy = shutil.copy(harness.STANDIN / "libcudart.so.13", harness.new_folder() / "libgpu-1a2b.so")
    program = build_main(
        """
        int (*choose)(int) = dlsym(dlopen(argv[1], RTLD_NOW), "cudaSetDevice");
        EXPECT(101, choose(9)); // mark bad
        """,
        "none",
        "#include <dlfcn.h>",
    )
    one(program.trace(copy).report["errors"], call="cudaSetDevice", line=program.line("bad"))


def test_dlopen_keeps_the_callers_runpath():
    inner = build_library(PLUGIN, output="libinner.so")
    outer = build_library(
        """
        #include <dlfcn.h>
        int work(void) { return ((int (*)(void))dlsym(dlopen("libinner.so", RTLD_NOW), "work"))(); }
        """,
        "none",
        (f"-Wl,--enable-new-dtags,-rpath,{inner.path.parent}",),
    )
    one(host().trace(outer.path).report["leaks"], line=inner.line("leak"))


def test_a_relative_plugin_path_survives_a_change_of_directory():
    plugin = build_library(PLUGIN)
    run = host(after='OK(chdir("/"));').trace("./libplugin.so", cwd=plugin.path.parent)
    one(run.report["leaks"], line=plugin.line("leak"), module=str(plugin.path))


def test_a_plugin_replaced_on_disk_gets_no_wrong_line():
    folder = harness.new_folder()
    shutil.copy(build_library(PLUGIN).path, folder / "plugin.so")
    shutil.copy(build_library("\n" * 100 + PLUGIN).path, folder / "rebuilt.so")
    program = host(after='OK(rename("rebuilt.so", "plugin.so"));')
    leak = one(program.trace("./plugin.so", cwd=folder, compare=False).report["leaks"])
    assert leak["stack"][0]["line"] in (None, build_library(PLUGIN).line("leak"))


def test_deep_binding_is_left_alone():
    run = host("RTLD_DEEPBIND").trace(build_library(PLUGIN).path)
    assert run.stdout == "13000 "
    assert all(report["verdict"] != "clean" for report in run.reports)
