"""`python -m cudatrace` becomes the command, and first undoes what Python did to the process."""

import os
import signal
import sys
from pathlib import Path

from cudatrace._files import command_path


def _first_environment() -> dict[bytes, bytes]:
    """In the C locale Python sets LC_CTYPE, which the traced program would inherit."""
    block = Path("/proc/self/environ").read_bytes()
    entries = (entry.partition(b"=") for entry in block.split(b"\0"))
    return {name: value for name, equals, value in entries if name and equals}


def main() -> None:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    command = command_path()
    try:
        os.execve(command, [str(command), *sys.argv[1:]], _first_environment())
    except OSError as error:
        print(f"cudatrace: cannot run {command}: {error.strerror}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
