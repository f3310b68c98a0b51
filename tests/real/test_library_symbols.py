"""An export that the real library lacks would let a program link, and then fail when it calls."""

import re

import pytest
from real_parts import SHIM, library_folder, run

LIBRARIES = ["cublas", "cublasLt", "cusolver", "curand", "nvrtc"]


def functions(library):
    """Each exported function, as (name, version)."""
    listed = run("nm", "--defined-only", "--dynamic", "--with-symbol-versions", library).stdout
    return set(re.findall(r" [TWi] (\w+)@@?(\S+)", listed))


@pytest.mark.parametrize("name", LIBRARIES)
def test_every_export_exists_in_the_real_library(name):
    real = functions(library_folder(13) / f"lib{name}.so")
    (version,) = {version for _, version in real if version.startswith(f"lib{name}.so")}
    ours = {function for function in functions(SHIM) if function[1] == version}
    assert len(ours) > 15
    assert sorted(ours - real) == []


def test_no_other_library_is_hooked():
    hooked = {version.split(".so")[0] for _, version in functions(SHIM)}
    assert hooked == {f"lib{name}" for name in [*LIBRARIES, "cudart"]}
