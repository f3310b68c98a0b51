"""What the tests of the headers share."""

import re

import harness

INCLUDE = harness.ROOT / "include"
HEADERS = sorted(path.name for path in (INCLUDE / "cudatrace").iterdir())
NVCC = harness.TOOLKIT / "bin" / "nvcc"
REAL_LIBRARIES = harness.TOOLKIT / "lib64"
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wformat=2", "-Werror")
NVCC_WARNINGS = ("-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Wshadow,-Werror")


def without_comments(text):
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)


def public_names():
    """Every macro, function and type that the headers offer."""
    text = "".join(without_comments((INCLUDE / "cudatrace" / h).read_text()) for h in HEADERS)
    prefixed = set(re.findall(r"\b(?:cudatrace|CUDATRACE)_\w+", re.sub(r'"[^"\n]*"', "", text)))
    names = {name for name in prefixed if not re.search("detail|_(h|cuh)$", name, re.IGNORECASE)}
    text = re.sub(r"namespace detail \{.*?\n\}\s*\n\n", "", text, flags=re.DOTALL)
    for space in re.findall(
        r"^namespace cudatrace \{(.*?)(?=^#endif\n+#ifndef)", text, re.S | re.M
    ):
        declared = re.findall(
            r"^(?:template <.*?>\s)?(?:(?:class|struct|using) (\w+)|\w[\w ]+ (\w+)\()", space, re.M
        )
        names |= {f"cudatrace::{a or b}" for a, b in declared}
    return names


def names_missing_from(text):
    return {name for name in public_names() if not re.search(rf"\b{name}\b", text)}
