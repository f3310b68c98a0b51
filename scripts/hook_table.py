#!/usr/bin/env python3
"""Write the hook table's plain rows and the status names from the toolkit's headers.

With --check, change nothing, and fail if the headers declare something the table lacks.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HOOKS = Path(__file__).resolve().parent.parent / "shim" / "table"
BANNER = "/* Written by scripts/hook_table.py. Run `make hook-table` instead of editing. */\n"

# Both limits come from shim/arch/x86_64/arch.h.
MOST_STACK_WORDS = 24
MOST_GETTER_ARGUMENTS = 5
INTEGER_REGISTERS = 6
LARGEST_BY_VALUE_STRUCT_WORDS = 8


@dataclass(frozen=True)
class Api:
    name: str
    headers: tuple[str, ...]
    status_type: str
    function_prefix: str
    status_pattern: str


APIS = (
    Api("DRIVER", ("cuda.h", "cudaProfiler.h"), "CUresult", "cu", r"CUDA_ERROR_\w+"),
    Api(
        "RUNTIME",
        ("cuda_runtime_api.h", "cuda_profiler_api.h"),
        "cudaError_t",
        "cuda",
        r"cudaError\w+",
    ),
    Api("CUBLAS", ("cublas_v2.h", "cublasXt.h"), "cublasStatus_t", "cublas", r"CUBLAS_STATUS_\w+"),
    Api("CUBLASLT", ("cublasLt.h",), "cublasStatus_t", "cublasLt", r"CUBLAS_STATUS_\w+"),
    Api(
        "CUSOLVER",
        ("cusolverDn.h", "cusolverSp.h", "cusolverRf.h"),
        "cusolverStatus_t",
        "cusolver",
        r"CUSOLVER_STATUS_\w+",
    ),
    Api("CURAND", ("curand.h",), "curandStatus_t", "curand", r"CURAND_STATUS_\w+"),
    Api("NVRTC", ("nvrtc.h",), "nvrtcResult", "nvrtc", r"NVRTC_ERROR_\w+"),
)

# The runtime's self-check depends on the private tables: they must never be wrapped.
UNTOUCHED = {"cuGetExportTable", "cudaGetExportTable"}

# The headers declare these, but the libraries do not export them.
DECLARED_ONLY = ("cusolverDnLogger", "curandGenerateBinomial")

# Declared in headers that need OpenGL, EGL or VDPAU to compile, so they are read as text.
INTEROP_HEADERS = {
    "DRIVER": ("cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"),
    "RUNTIME": ("cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h"),
}

FAMILIES = (
    (r"GetProcAddress|GetDriverEntryPoint", "LOOKUP"),
    (r"Destroy|Unload|Release|DeviceReset|ThreadExit", "RELEASE"),
    (r"GraphLaunch", "LAUNCH"),
    (r"Graph(?!ics)|Capture", "GRAPH"),
    (r"Synchronize", "SYNCHRONIZE"),
    (r"Query", "QUERY"),
    (r"Memcpy", "COPY"),
    (r"Memset", "MEMSET"),
    (r"Launch", "LAUNCH"),
    (r"Malloc|MemAlloc|HostRegister|ArrayCreate|IpcOpenMem", "ALLOCATE"),
    (r"Free", "FREE"),
    (r"Event", "EVENT"),
    (r"Stream", "STREAM"),
    (r"Ctx", "CONTEXT"),
    (r"Device|MemGetInfo", "DEVICE"),
)


def preprocess(api: Api, include: Path, defines: list[str]) -> str:
    source = "".join(f"#include <{h}>\n" for h in api.headers if (include / h).exists())
    command = ["cc", "-E", "-P", f"-I{include}", *defines, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def prototypes(api: Api, text: str) -> dict[str, list[str]]:
    pattern = rf"\b{api.status_type}\s+(?:CUDA\w*API\s+)?({api.function_prefix}[A-Z]\w*)\s*"
    return {
        name: [] if parameters.strip() == "void" else parameters.split(",")
        for name, parameters in re.findall(pattern + r"\(([^;{]*)\)\s*;", text)
    }


def read_api(api: Api, includes: list[Path]) -> tuple[dict[str, list[str]], dict[int, str]]:
    functions: dict[str, list[str]] = {}
    statuses: dict[int, str] = {}
    for include in includes:
        for defines in (
            [],
            ["-D__CUDA_API_VERSION_INTERNAL"],
            ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"],
        ):
            text = preprocess(api, include, defines)
            functions = prototypes(api, text) | functions
            for name, code in re.findall(rf"\b({api.status_pattern})\s*=\s*(\d+)\b", text):
                statuses.setdefault(int(code), name)
        for header in INTEROP_HEADERS.get(api.name, ()):
            if (include / header).exists():
                functions = prototypes(api, (include / header).read_text()) | functions
    statuses.pop(0, None)
    return {name: p for name, p in functions.items() if name not in UNTOUCHED}, statuses


def stack_words_at_most(parameters: list[str]) -> int:
    large = sum(bool(re.search(r"struct |Ipc\w+Handle", p)) and "*" not in p for p in parameters)
    pairs = sum("dim3" in p or "Location" in p for p in parameters)
    in_registers = len(parameters) - large + pairs
    return max(0, in_registers - INTEGER_REGISTERS) + large * LARGEST_BY_VALUE_STRUCT_WORDS


def written_rows() -> dict[str, str]:
    """The family of each symbol that functions.def lists."""
    rows = {}
    pattern = r"^(PLAIN|DECODED|PTDS|PTSZ)\(\w+, (\w+), (\w+)"
    for form, symbol, family in re.findall(pattern, (HOOKS / "functions.def").read_text(), re.M):
        rows[symbol] = family
        if form.startswith("PT"):
            rows[f"{symbol}_{form.lower()}"] = family
    return rows


def family_of(api: Api, symbol: str) -> str:
    if api.name not in ("DRIVER", "RUNTIME"):
        return "LIBRARY"
    return next((family for pattern, family in FAMILIES if re.search(pattern, symbol)), "OTHER")


def generate(includes: list[Path]) -> dict[Path, list[str]]:
    written = written_rows()
    plain: list[str] = []
    names: list[str] = []
    declared: set[str] = set()
    for api in APIS:
        functions, statuses = read_api(api, includes)
        declared |= functions.keys()
        for symbol, parameters in sorted(functions.items()):
            if stack_words_at_most(parameters) > MOST_STACK_WORDS:
                sys.exit(f"{symbol} may take more stack arguments than the shim forwards")
            if written.get(symbol) == "GETTER" and len(parameters) > MOST_GETTER_ARGUMENTS:
                sys.exit(f"{symbol} has too many arguments for a getter")
            if symbol not in written and not symbol.startswith(DECLARED_ONLY):
                plain.append(f"PLAIN({api.name}, {symbol}, {family_of(api, symbol)})\n")
        names += [
            f"STATUS({api.name}, {code}, {name})\n" for code, name in sorted(statuses.items())
        ]
    if unknown := [s for s in written if s not in declared and not s.startswith("__")]:
        sys.exit(f"functions.def lists what no header declares: {', '.join(unknown)}")
    return {HOOKS / "plain.def": plain, HOOKS / "statuses.def": names}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("includes", nargs="+", type=Path, help="include folders, newest first")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    missing = []
    for path, rows in generate(arguments.includes).items():
        if arguments.check:
            present = set(path.read_text().splitlines(keepends=True))
            missing += [f"{path.name} lacks {row}" for row in rows if row not in present]
        else:
            path.write_text(BANNER + "".join(rows))
    sys.stderr.writelines(missing)
    return int(bool(missing))


if __name__ == "__main__":
    sys.exit(main())
