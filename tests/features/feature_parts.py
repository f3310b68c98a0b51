"""What the tests of explanations, advice and the gate share."""

import textwrap
from pathlib import Path

import harness

SETTING = """
    #include <string.h>
    #include "virtual_clock.h"
    #define TO_DEVICE cudaMemcpyHostToDevice
    #define TO_HOST cudaMemcpyDeviceToHost
    #define TIMES(count) for (int i = 0; i < (count); i++)
    #define IS(word) (strcmp(argv[1], word) == 0)
    KERNEL(step)
    KERNEL(bad)
    KERNEL(after)
    static void *a, *b, *c, *pinned;
    static char host[4 << 20];
    static cudaStream_t first, second;
"""


def program(body, kind="static", before=""):
    """A C program that runs on a virtual clock."""
    flags = ("-rdynamic", f"-I{Path(__file__).parent}")
    return harness.build_main(body, kind, textwrap.dedent(SETTING) + textwrap.dedent(before), flags)


def related(row):
    return [(place["role"], place["site"]["line"]) for place in row["related"]]


def notes(report):
    return "\n".join(note["text"] for note in report["notes"])


def words(text):
    """Text without its line wrapping."""
    return " ".join(text.split())
