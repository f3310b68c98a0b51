"""Compiles the programs, each in several ways."""

from __future__ import annotations

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .notation import Case

SUITE = Path(__file__).resolve().parents[1]


class Build(NamedTuple):
    compile_flags: tuple[str, ...]  # builds that agree in these share one object file
    runtime: str = "static"
    link_flags: tuple[str, ...] = ()


BUILDS = {
    "static": Build(("-g",)),
    "shared": Build(("-g",), runtime="shared"),
    "per-thread": Build(("-g", "-O2", "--default-stream", "per-thread")),
    "stripped": Build(("-O2",), link_flags=("-Xlinker", "-s")),
}


class BuildError(Exception):
    """Holds the compiler's own words."""


def run_compiler(*words: str | Path) -> str:
    command = [str(word) for word in words]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise BuildError(f"{shlex.join(command)}\n{done.stdout}{done.stderr}".strip())
    return done.stdout


@dataclass(frozen=True)
class Toolchain:
    nvcc: Path
    standin: Path | None = None  # the folder of the simulated driver and runtime
    target: tuple[str, ...] = ()

    def for_architecture(self, name: str) -> Toolchain:
        """A toolkit that is older than the GPU keeps its default, which the driver translates."""
        if name not in run_compiler(self.nvcc, "--list-gpu-code").split():
            return self
        return Toolchain(self.nvcc, self.standin, (f"-arch={name}",))

    def compile(self, case: Case, build: Build, output: Path) -> None:
        flags = [*self.target, *build.compile_flags, f"-I{SUITE.parent / 'include'}"]
        if "plugin" in case.settings:
            flags += ["-DPLUGIN", "-Xcompiler", "-fPIC"]
        run_compiler(self.nvcc, *flags, "-c", case.path, "-o", output)

    def link(self, case: Case, build: Build, compiled: Path, program: Path) -> None:
        command: list[str | Path] = [self.nvcc, *self.target, *build.link_flags, compiled]
        command += self.libraries(case, build)
        if "plugin" in case.settings:
            run_compiler(*command, "-shared", "-o", f"{program}.so")
            run_compiler("g++", "-x", "c++", case.path, "-ldl", "-o", program)
        else:
            run_compiler(*command, "-o", program)

    def libraries(self, case: Case, build: Build) -> list[str | Path]:
        toolkit = self.nvcc.resolve().parents[1] / "lib64"
        # A toolkit that is not installed system-wide must still be found when the program runs.
        folders = [toolkit]
        runtime = ["-cudart", build.runtime]
        if self.standin and "gpu" not in case.settings:
            folders.insert(0, self.standin)
            runtime = ["-cudart", "none", "-cudadevrt", "none", f"-L{self.standin}"]
            runtime.append("-lcudart" if build.runtime == "shared" else "-lcudart_static")
        return [
            *runtime,
            *shlex.split(case.settings.get("link", "")),
            f"-L{toolkit / 'stubs'}",
            *("-Xlinker", "-rpath=" + ":".join(map(str, folders))),
        ]
