"""Lets a real CUDA build of PyTorch run on the stand-in. Its allocators, autograd engine and
profiler are then the real ones, while its kernels compute nothing.
"""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from harness import DEPS, STANDIN, TOOLKIT

CUDA12 = DEPS / "cuda12" / "targets" / "x86_64-linux"

# Each of these answers "success" and does nothing, but for what the stand-in's NCCL has.
EMPTY_LIBRARIES = {
    "libcublasLt": "cublasLt",
    "libcublas": "cublas",
    "libcudnn": "cudnn",
    "libcufft": "cufft",
    "libcufile": "cuFile",
    "libcupti": "cupti",
    "libcurand": "curand",
    "libcusolver": "cusolver",
    "libcusparseLt": "cusparseLt",
    "libcusparse": "cusparse",
    "libnccl": "nccl",
    "libnvrtc": "nvrtc",
    "libnvToolsExt": "nvtx",
    "libnvshmem_host": "nvshmem",
}
# PyTorch goes another way, and warns, unless this finds an algorithm.
HEURISTIC = """long cublasLtMatmulAlgoGetHeuristic(long a, long b, long c, long d, long e, long f,
    long g, long h, long i, int *found) { *found = 1; return 0; }"""


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def provide_libraries(torch_folder, folder):
    """Fills the folder with all of NVIDIA's libraries that this PyTorch is linked to."""
    files = sorted(torch_folder.glob("lib/*.so"))
    sonames = set(re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", *files)))
    wanted = defaultdict(set)
    prefixes = EMPTY_LIBRARIES | {"libcudart": "(__)?cuda[A-Z]"}
    for name in re.findall(r" U (\w+)", output_of("nm", "-D", "--undefined-only", *files)):
        owners = (stem for stem, prefix in prefixes.items() if re.match(prefix, name))
        wanted[next(owners, None)].add(name)
    for soname in sonames:
        stem = soname.split(".")[0]
        if stem not in prefixes:
            continue
        source, script = folder / f"{stem}.c", folder / f"{stem}.map"
        empty = "__attribute__((weak)) long {}(void) {{ return 0; }}\n"
        names = wanted[stem] - {"cublasLtMatmulAlgoGetHeuristic"}
        source.write_text("".join(map(empty.format, names)) + HEURISTIC * (stem == "libcublasLt"))
        version = {"libnvshmem_host": "NVSHMEM", "libnccl": ""}.get(stem, soname)
        script.write_text(f"{version} {{ global: cu*; __cuda*; nccl*; nv*; local: *; }};")
        parts = []
        if stem == "libcudart":
            parts = [*STANDIN.glob("shared/**/*.o"), Path(__file__).with_name("runtime_extras.c")]
        elif stem == "libnccl":
            parts = [STANDIN / "objects" / "nccl.o", STANDIN / "libcudart_static.a"]
        headers = CUDA12 if soname == "libcudart.so.12" else TOOLKIT
        flags = [
            f"-Wl,-soname,{soname},--version-script={script},-Bsymbolic",
            f"-I{headers}/include",
        ]
        output_of("gcc", "-shared", "-fPIC", "-o", folder / soname, *parts, source, *flags)
