"""pip and uv, with the registries: from source, and the wheel that `make wheel` makes."""

import sys

import bare_machine
import harness
import installed
import pytest
import wheels
from harness import BUILD, ROOT, STANDIN
from installed import VERSION, succeed
from wheels import ONLINE, REUSED

pytestmark = pytest.mark.long

OLDEST_TAG = "manylinux_2_17_x86_64"
PORTABLE_WHEEL = BUILD / f"cudatrace-{VERSION}-py3-none-{OLDEST_TAG}.whl"
FETCHED = {"uthash", "libiberty", "jansson", "libbacktrace", "cuda-headers"}


def test_the_portable_wheel_needs_only_an_old_glibc():
    assert wheels.audited_tag(PORTABLE_WHEEL) == OLDEST_TAG


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_portable_wheel_serves_the_oldest_and_newest_python(version, tmp_path):
    python = harness.python_of(version)
    wheels.install(tmp_path, PORTABLE_WHEEL, "pytest", python=python, env=ONLINE)
    wheels.check_commands(tmp_path)
    wheels.check_plugin(tmp_path)


def test_pip_installs_from_a_git_url(tmp_path):
    url = f"git+file://{installed.repository()}"
    wheels.install(tmp_path, url, "pytest", env={**ONLINE, **REUSED})
    wheels.check_commands(tmp_path)
    wheels.check_plugin(tmp_path)


def test_uv_installs_a_tool_from_a_git_url(tmp_path):
    places = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
    command = [wheels.TOOLS / "uv", "tool", "install", "--no-cache", f"--python={sys.executable}"]
    url = f"git+file://{installed.repository()}"
    succeed(*command, url, cwd=tmp_path, env={**ONLINE, **REUSED, **places})
    installed.check_command(tmp_path)


def test_the_source_package_installs_on_a_bare_machine(tmp_path):
    source = wheels.build("sdist", tmp_path / "dist")
    deps, build = tmp_path / "deps", tmp_path / "build"
    path = bare_machine.make_path(tmp_path / "machine")
    bare = {"PATH": path, "TOOLKIT": "", "DEPS": deps, "BUILD": build}
    prefix = wheels.install(tmp_path / "env", source, "pytest", env={**ONLINE, **bare})
    assert (
        {"libbacktrace", "cuda-headers"} <= {done.stem for done in deps.glob("*.done")} <= FETCHED
    )
    wheel = wheels.build("wheel", tmp_path / "wheel", **bare)
    assert wheel.name.endswith(f"-{wheels.audited_tag(wheel)}.whl")
    deps.rename(tmp_path / "gone")
    wheels.check_commands(prefix)
    wheels.check_plugin(prefix)

    # Another libbacktrace and demangler must give the same lines and names.
    (build / "standin").symlink_to(STANDIN)
    symbols = ["tests/tracer/test_debug_data.py", "tests/tracer/test_plugins.py"]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", "not long"]
    succeed(*command, *symbols, cwd=ROOT, env={**REUSED, "BUILD": build})
