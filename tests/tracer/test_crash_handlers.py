"""Ray's handler of crashes, like faulthandler, prints the stack and raises the signal again."""

from signal import SIGSEGV

import pytest
from harness import one, script


@pytest.mark.parametrize("is_crash", [True, False], ids=["crash", "from-outside"])
def test_a_crash_that_a_handler_raises_again_keeps_its_line(is_crash):
    program = script(f"""
        import ctypes, faulthandler, os, standin
        if {is_crash}:
            faulthandler.enable()
        standin.load().cudaFree(None)
        ctypes.string_at(8) if {is_crash} else os.system("kill -SEGV $PPID")  # mark end
    """)
    item = one(program.trace(status=-SIGSEGV).report["diagnosis"])
    assert (item["site"] or {}).get("line") == (program.line("end") if is_crash else None)
