"""Tensors that pile up are named, and those that only swing or warm up are not."""

import pytest
from harness import MIB, one
from torch_parts import program

STEP = """
    static void step(int64_t activation_bytes) {
        void *layers[4];
        TIMES(4) { layers[i] = tensor_new(activation_bytes); pass_ms(10); }
        TIMES(4) { tensor_delete(layers[i], activation_bytes); pass_ms(15); }
    }
"""


@pytest.mark.parametrize(
    "setting", ["cache_reserve(4096 * MIB);", "", "cache_use_pool();"], ids=["warm", "cold", "pool"]
)
def test_a_pile_is_named_at_the_line_that_made_it(setting):
    made = program(
        f"""
        {setting}
        TIMES(200) {{
            step(64 * MIB);
            tensor_new(MIB); // mark kept
        }}
        """,
        STEP,
    )
    row = one(made.trace().report["growth"])
    one([row], kind="tensor", line=made.line("kept"), bytes=200 * MIB, count=200, via="PyTorch")
    assert row["per_minute"] == pytest.approx(600 * MIB, rel=0.05)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(
            "TIMES(200) { void *all[50]; TIMES(50) { all[i] = new(); pass_ms(2); }"
            " TIMES(49) tensor_delete(all[i], MIB); }",
            id="under a swing fifty times its step",
        ),
        pytest.param(
            "tensor_new(MIB); pass_ms(25000);\nTIMES(100) { step(MIB); new(); } pass_ms(15000);",
            id="between a long start and a long end",
        ),
    ],
)
def test_a_pile_that_is_hard_to_see(code):
    made = program(code, STEP + "#define new() tensor_new(MIB)")
    one(made.trace().report["growth"], kind="tensor")


def test_one_tensor_that_is_joined_to_each_result():
    made = program("""
        void *all = tensor_new(MIB);
        TIMES(100) {
            void *longer = tensor_new((i + 2) * MIB); // mark joined
            tensor_delete(all, (i + 1) * MIB);
            all = longer;
            pass_ms(100);
        }
    """)
    one(made.trace().report["growth"], line=made.line("joined"))


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("TIMES(200) step(64 * MIB);", id="steady"),
        pytest.param("TIMES(200) step((i + 1) * MIB);", id="batches that grow"),
        pytest.param(
            "TIMES(300) { tensor_new(MIB); pass_ms(100); } TIMES(50) step(MIB);",
            id="slow loading and brief use",
        ),
        pytest.param("TIMES(200) { step(MIB); tensor_new(512); }", id="a list of losses"),
        pytest.param("TIMES(200) { step(MIB); if (i < 20) tensor_new(MIB); }", id="warm-up"),
    ],
)
def test_no_alarm(code):
    report = program(code, STEP).trace().report
    assert report["tensors"]
    assert report["growth"] == []


def test_batches_of_random_size_are_no_slope():
    replace = "replace(&batches[{0}]);\n"
    made = program(
        "static struct batch batches[400];\nTIMES(60) {\n"
        + "".join(map(replace.format, range(400)))
        + "pass_ms(500); }",
        """
        struct batch { void *tensor; int64_t bytes; };
        static void replace(struct batch *batch) {
            struct batch old = *batch;
            batch->bytes = MIB + random() % (8 * MIB);
            batch->tensor = tensor_new(batch->bytes);
            if (old.tensor)
                tensor_delete(old.tensor, old.bytes);
        }
        """,
    )
    assert made.trace().report["growth"] == []
