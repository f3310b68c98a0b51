"""What any installation must hold and do."""

import fcntl
import re
import shutil
import subprocess
from pathlib import Path

import harness
from harness import DEPS, MIB, ROOT, SCRATCH, one

LEAKING = Path(__file__).resolve().parent / "leaking.c"
VERSION = re.search(r'"(.*)"', (ROOT / "include/cudatrace/version.h").read_text())[1]
# A real installation as root would also refresh this machine's loader cache.
MAKE = ["make", "--silent", f"DEPS={DEPS}", "LDCONFIG=true"]


def succeed(*command, cwd=None, env=None):
    words = [str(word) for word in command]
    env = harness.environment(**{"LD_LIBRARY_PATH": None, **(env or {})})
    result = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, f"{words}\n{result.stdout}\n{result.stderr}"
    return result


def made_once(name, make):
    """A folder that `make` fills, once for all parallel workers."""
    folder, done = SCRATCH / name, SCRATCH / f"{name}.done"
    with open(SCRATCH / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder


def repository():
    """Of the files that git would commit now."""

    def commit(origin):
        git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}"]
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        succeed("git", "init", "--bare", origin)
        succeed(*git, "add", "--", ".", ":!.*/**", cwd=ROOT)
        succeed(*git, *author, "commit", "--message=Snapshot", cwd=ROOT)

    return made_once("origin.git", commit)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_report(report, program):
    assert one(report["leaks"], line=program.line("leak"))["bytes"] == MIB
    assert one(report["errors"], line=program.line("error"))["call"] == "cudaSetDevice"
    # On a thread's own stream the one short launch is polled, and may end before it is looked at.
    kernel = one(report["kernels"], name="step", launches=1)
    assert kernel["timed"] == 1 or kernel["not_timed"] == "new-stream"


def check_files(prefix):
    headers = {f"include/{name}" for name in files_under(ROOT / "include")}
    assert files_under(prefix) >= headers | {
        "bin/cudatrace",
        "lib/libcudatrace.so",
        "lib/pkgconfig/cudatrace.pc",
        "share/man/man1/cudatrace.1",
        "share/doc/cudatrace/docs/notices.txt",
        "share/doc/cudatrace/docs/report.schema.json",
    }
    assert all(path.stat().st_mode & 0o026 == 0o004 for path in prefix.rglob("*"))


def check_command(prefix, *words, name="cudatrace", env=None):
    program = harness.build(LEAKING)
    command = [prefix / "bin" / name, *words, "run", "--json=report.json", program.path]
    run = harness.run(command, env)
    assert run.status == 0, run.stderr
    assert f"leaking.c:{program.line('leak')}" in run.stderr
    check_report(harness.read_report(run.folder / "report.json"), program)


def pkg_config(libdir, *flags):
    env = {"PKG_CONFIG_PATH": libdir / "pkgconfig"}
    return succeed("pkg-config", *flags, "cudatrace", env=env).stdout.strip()


def check_pkg_config(libdir, folder):
    """A program built with its flags finds the tracer that it names."""
    source, program = folder / "asks.c", folder / "asks"
    source.write_text(
        "#include <cudatrace/tracer.h>\nint main(void) { return !cudatrace_tracer_present(); }\n"
    )
    succeed("cc", source, "-o", program, *pkg_config(libdir, "--cflags", "--libs").split())
    assert harness.run([program]).status == 1
    succeed(program, env={"LD_PRELOAD": pkg_config(libdir, "--variable=tracer")})
    assert pkg_config(libdir, "--modversion") == VERSION
