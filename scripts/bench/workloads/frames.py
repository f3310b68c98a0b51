"""Empty launches from Python, without PyTorch: `frames.py LIBRARY COMMANDS REPLIES`.

It speaks as calls.c does. LIBRARY is built from kernels.cu.
"""

import ctypes
import sys
import threading
import time
from typing import Any, Callable

LINES, DEPTH = 5000, 200


def long_function(launch: Callable[[None], None]) -> Callable[[int], None]:
    """Its count is a multiple of LINES."""
    names: dict[str, Any] = {"launch": launch}
    source = "def run(count):\n for _ in range(count // LINES):\n" + "  launch(None)\n" * LINES
    exec(compile(source.replace("LINES", str(LINES)), "<generated>", "exec"), names)
    run: Callable[[int], None] = names["run"]
    return run


def deep_stack(launch: Callable[[None], None]) -> Callable[[int], None]:
    """The frames are a library's, so the user's line is the outermost."""
    names: dict[str, Any] = {"launch": launch}
    source = "".join(f"def f{i}(count):\n f{i + 1}(count)\n" for i in range(DEPTH))
    source += f"def f{DEPTH}(count):\n for _ in range(count // 2):\n" + "  launch(None)\n" * 2
    exec(compile(source, "/site-packages/library/layers.py", "exec"), names)
    run: Callable[[int], None] = names["f0"]
    return run


def main(library_path: str, commands_path: str, replies_path: str) -> None:
    library = ctypes.CDLL(library_path)
    launch = library.launch_empty
    works = {"long-function": long_function(launch), "deep-python": deep_stack(launch)}
    with open(commands_path) as commands, open(replies_path, "w", buffering=1) as replies:
        print(threading.get_native_id(), file=replies)
        for line in commands:
            work, count = line.split()
            start = time.perf_counter_ns()
            works[work](int(count))
            if error := library.finish_launches():
                sys.exit(f"frames: CUDA error {error}")
            print(time.perf_counter_ns() - start, file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
