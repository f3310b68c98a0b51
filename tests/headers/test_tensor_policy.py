import harness
import pytest

CORES, CONVERSION = "CUDATRACE_ALLOW_TENSOR_CORES", "CUDATRACE_ALLOW_TENSOR_CONVERSION"
ASKING_TWICE = f"""
    #include <cudatrace/tensor_policy.h>
    int main(void) {{
        for (int i = 0; i < 2; i++) {{
            printf("%d", cudatrace_tensor_cores_allowed());
            printf("%d", cudatrace_tensor_conversion_allowed());
            setenv("{CORES}", "changed too late", 1);
        }}
    }}
"""


@pytest.mark.parametrize(
    ("cores", "conversion", "answers", "complaint"),
    [
        (None, None, "10", ""),
        ("", "", "10", ""),
        ("1", "0", "10", ""),
        (None, "1", "11", ""),
        ("0", None, "00", ""),
        ("0", "1", "00", ""),
        ("off", None, "10", f"cudatrace: {CORES} must be 0 or 1; using 1\n"),
        (None, "10", "10", f"cudatrace: {CONVERSION} must be 0 or 1; using 0\n"),
    ],
)
def test_the_policy_is_read_once(cores, conversion, answers, complaint):
    result = harness.build(ASKING_TWICE, "none").run(env={CORES: cores, CONVERSION: conversion})
    assert (result.stdout, result.stderr) == (answers * 2, complaint)
