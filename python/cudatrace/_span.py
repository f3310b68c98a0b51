"""The span of include/cudatrace/tracer.h. Only for a traced process."""

import ctypes

from cudatrace import _shim

LEAKS, LEAKED_BYTES, PEAK_BYTES, ERRORS, BLIND_SPOTS = range(5)


class UnansweredError(Exception):
    """The tracer had no memory or no time to find the answer."""


def _ask(name: str, *arguments: object) -> int:
    answer = _shim.call(name, *arguments)
    if answer is None or answer < 0:
        raise UnansweredError
    return answer


def begin() -> None:
    _shim.call("span_begin")


def suspend(*topics: int) -> None:
    for topic in topics:
        _shim.call("span_suspend", topic, 1)


def resume(*topics: int) -> None:
    for topic in topics:
        _shim.call("span_suspend", topic, -1)


def count(topic: int) -> int:
    return _ask("span_count", topic)


def describe(topic: int) -> str:
    text = ctypes.create_string_buffer(1 << 16)
    while (length := _ask("span_describe", topic, text, len(text))) >= len(text):
        text = ctypes.create_string_buffer(2 * length)
    return text.value.decode(errors="replace").strip("\n")
