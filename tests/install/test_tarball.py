import re

import harness
import installed
import pytest
from harness import BUILD, DEPS
from installed import LEAKING, VERSION, succeed

pytestmark = pytest.mark.long

RELEASE = f"cudatrace-{VERSION}-linux-x86_64"
OLDEST_GLIBC = "2.17"
OLD_LIBRARIES = DEPS / "portable/x86_64-conda-linux-gnu/sysroot/lib64"
OLD_LOADER = OLD_LIBRARIES / f"ld-{OLDEST_GLIBC}.so"
OLD_STANDIN = BUILD / "portable/standin"
ON_OLD_GLIBC = {"LD_LIBRARY_PATH": f"{OLD_LIBRARIES}:{OLD_STANDIN}"}


@pytest.fixture
def prefix(tmp_path):
    succeed("tar", "-xzf", BUILD / f"{RELEASE}.tar.gz", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [RELEASE]
    return (tmp_path / RELEASE).rename(tmp_path / "moved")


@pytest.fixture
def old_program(tmp_path, prefix):
    compiler = DEPS / "portable/bin/x86_64-conda-linux-gnu-gcc"
    flags = ["-g", f"-I{harness.TOOLKIT}/include", f"-I{harness.STANDIN_SOURCE}"]
    libraries = [OLD_STANDIN / "libcudart_static.a", "-ldl", "-lpthread"]
    loader = f"-Wl,--dynamic-linker={OLD_LOADER}"
    succeed(compiler, *flags, LEAKING, "-o", tmp_path / "old", *libraries, loader)
    return harness.Program(tmp_path / "old", LEAKING)


def test_it_holds_every_part(prefix):
    installed.check_files(prefix)


def test_the_library_traces(prefix, build_with_lines):
    program = harness.build(LEAKING, build_with_lines)
    installed.check_report(program.trace(preload=prefix / "lib/libcudatrace.so").report, program)


@pytest.mark.parametrize("name", ["plain", "with space:and colon"])
def test_the_command_finds_its_library(prefix, name):
    installed.check_command(prefix.rename(prefix.with_name(name)))


def test_the_command_works_through_a_link(prefix, tmp_path):
    (tmp_path / "home/bin").mkdir(parents=True)
    (tmp_path / "home/bin/cudatrace").symlink_to(prefix / "bin/cudatrace")
    installed.check_command(tmp_path / "home")


def test_pkg_config_follows_a_move(prefix, tmp_path):
    installed.check_pkg_config(prefix / "lib", tmp_path)


@pytest.mark.parametrize("binary", ["bin/cudatrace", "lib/libcudatrace.so"])
def test_it_needs_only_an_old_glibc(prefix, binary):
    listed = succeed("objdump", "--private-headers", prefix / binary).stdout
    glibc = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "libm.so.6", "ld-linux-x86-64.so.2"}
    assert {"libc.so.6"} <= set(re.findall(r"NEEDED +(\S+)", listed)) <= glibc
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listed)) <= 17
    assert not re.findall(r"R(?:UN)?PATH.*", listed)


def test_the_library_runs_on_the_oldest_glibc(prefix, old_program):
    run = old_program.trace(preload=prefix / "lib/libcudatrace.so", env=ON_OLD_GLIBC)
    assert run.stdout == f"glibc {OLDEST_GLIBC}\n"
    installed.check_report(run.report, old_program)


def test_the_command_runs_on_the_oldest_glibc(prefix, old_program, tmp_path):
    # The old loader cannot start a position-independent program by hand: it must be named in it.
    command, usual = prefix / "bin/cudatrace", b"/lib64/ld-linux-x86-64.so.2"
    command.write_bytes(command.read_bytes().replace(usual, b"./ld.so".ljust(len(usual), b"\0"), 1))
    (tmp_path / "ld.so").symlink_to(OLD_LOADER)
    run = harness.run([command, "run", "--json=out.json", old_program.path], ON_OLD_GLIBC, tmp_path)
    assert (run.status, run.stdout) == (0, f"glibc {OLDEST_GLIBC}\n"), run.stderr
    installed.check_report(harness.read_report(tmp_path / "out.json"), old_program)
