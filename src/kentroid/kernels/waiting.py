"""Waiting for another thread without the GIL, and without going to sleep."""

from typing import Any

from kentroid.kernels.arrays import Array
from kentroid.kernels.compiling import Code, kernel, primitive
from kentroid.kernels.vectors import I64, address


@primitive(lambda counter: counter.dtype)
def _peek(code: Code) -> Any:
    """(counter): its value now, read anew each time."""
    return code.builder.load_atomic(address(code, 0, [I64(0)], I64(1)), "acquire", 8)


@kernel
def await_change(counter: Array, seen: int, tries: int) -> bool:
    """Look this many times for the counter to change, and say whether it did."""
    while tries and _peek(counter) == seen:
        tries -= 1
    return tries > 0
