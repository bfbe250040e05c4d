"""Counters that several threads read and write at once."""

import os
from typing import Any

from numba import types

from kentroid.kernels.compiling import Code, primitive
from kentroid.kernels.vectors import I32, I64, address, call

ORDER = "seq_cst"


def _counter(code: Code) -> Any:
    return address(code, 0, code.index(1), I64(1))


@primitive(lambda counters, index: types.int64)
def peek(code: Code) -> Any:
    """(counters, index): its value now, read anew each time."""
    return code.builder.load_atomic(_counter(code), ORDER, 8)


@primitive(lambda counters, index, value: types.none)
def announce(code: Code) -> None:
    """(counters, index, value): a thread that sees it also sees all that was written before."""
    code.builder.store_atomic(code.cast(2, types.int64), _counter(code), ORDER, 8)


@primitive(lambda counters, index, amount: types.int64)
def count_up(code: Code) -> Any:
    """(counters, index, amount): adds to it, and returns what it was."""
    return code.builder.atomic_rmw("add", _counter(code), code.cast(2, types.int64), ORDER)


@primitive(lambda: types.none)
def give_way(code: Code) -> None:
    """Let any thread that is waiting for this core have it."""
    call(code.builder, "SwitchToThread" if os.name == "nt" else "sched_yield", I32)
