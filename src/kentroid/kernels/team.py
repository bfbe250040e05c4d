"""Sharing a kernel's tasks among threads, in about a microsecond and without the GIL.

The thread in the kernel pins a job to a board, and starts on its tasks. Helpers that are watching
the board join in, but it never waits for one to arrive.
"""

import functools
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from kentroid.kernels.arrays import Array
from kentroid.kernels.atomics import announce, count_up, give_way, peek
from kentroid.kernels.compiling import Code, inline, kernel, primitive, step
from kentroid.kernels.vectors import I64, larger, smaller

MOST_THREADS = 256
# Work is counted in rough processor cycles. Ctrl-C is heard between tasks.
WORTH_A_TASK = 10_000
LONGEST_TASK = 200_000_000
LOOKS_A_TURN = 4096  # at the board, each of about a cycle, before giving way to other threads

# Places on the board. Counters that different threads write are two cache lines apart.
APART = 16
JOB, LAST_JOB, FUNCTION, ARGUMENT, TASKS, THREADS, CALLS, CANCELLED, FAILED = range(9)
AT_WORK = APART  # how many helpers may be reading the job
TAKEN = 2 * APART  # for each thread, how many of its tasks
BOARD_SIZE = TAKEN + APART * MOST_THREADS
NO_JOB, CLOSING = 0, -1  # or else JOB holds the job's number

_TASK = ir.FunctionType(ir.IntType(1), [I64, I64, I64])


class Team(NamedTuple):
    board: Array  # (BOARD_SIZE,) int64
    threads: int  # that may work on a job, this one among them


@inline
def tasks_for(team: Team, work: float) -> int:
    """One task for each thread that this many cycles can keep busy."""
    return larger(smaller(int(work / WORTH_A_TASK), team.threads), 1)


@inline
def span_of(task: int, tasks: int, length: int) -> tuple[int, int]:
    return task * length // tasks, (task + 1) * length // tasks


@inline
def cancelled(team: Team) -> bool:
    return peek(team.board, CANCELLED) != 0


@kernel
def serve(board: Array, worker: int, calls: int, turns: int) -> bool:
    """Help with each job. Returns true once CALLS has changed, or false after some idle turns."""
    done = idle = 0
    while peek(board, CALLS) == calls:
        job = peek(board, JOB)
        if job != NO_JOB and worker < peek(board, THREADS):
            idle %= LOOKS_A_TURN
            if job > done:
                count_up(board, AT_WORK, 1)
                if peek(board, JOB) == job and worker < peek(board, THREADS):
                    _work(board, worker)
                count_up(board, AT_WORK, -1)
                done = job
        idle += 1
        if idle % LOOKS_A_TURN == 0:
            give_way()
            if idle > turns * LOOKS_A_TURN:
                return False
    return True


@kernel
def await_change(counters: Array, index: int, seen: int, turns: int) -> None:
    """Wait without the GIL and without sleeping, but only for this many turns."""
    for look in range(1, turns * LOOKS_A_TURN):
        if peek(counters, index) != seen:
            return
        if look % LOOKS_A_TURN == 0:
            give_way()


@step
def share(team: Team, job: tuple[int, int], tasks: int) -> None:
    """Run each of a `job_of`'s tasks, unless the team is cancelled. A worker runs one at a time."""
    board, (function, argument), failed = team.board, job, False
    if tasks == 1 or team.threads == 1:
        for task in range(tasks):
            failed |= not cancelled(team) and _run(function, argument, 0, task)
    else:
        board[FUNCTION], board[ARGUMENT], board[TASKS], board[FAILED] = function, argument, tasks, 0
        board[THREADS] = team.threads
        for thread in range(team.threads):
            board[TAKEN + APART * thread] = 0
        board[LAST_JOB] += 1
        announce(board, JOB, board[LAST_JOB])
        _work(board, 0)
        announce(board, JOB, CLOSING)
        looks = 0
        while peek(board, AT_WORK):
            looks += 1
            if looks % LOOKS_A_TURN == 0:
                give_way()
        announce(board, JOB, NO_JOB)
        failed = board[FAILED] != 0
    if failed:
        raise IndexError("index is out of bounds")  # all that a task can raise, if that is checked


@step
def _work(board: Array, worker: int) -> None:
    """A thread's own tasks, whose rows may still be in its cache from last time; then others'."""
    threads, function, argument = board[THREADS], board[FUNCTION], board[ARGUMENT]
    for turn in range(threads):
        owner = (worker + turn) % threads
        first, last = span_of(owner, threads, board[TASKS])
        while first + peek(board, TAKEN + APART * owner) < last and not peek(board, CANCELLED):
            task = first + count_up(board, TAKEN + APART * owner, 1)
            if task < last and _run(function, argument, worker, task):
                announce(board, FAILED, 1)


@functools.cache
def _compiled_run(kind: Any) -> Any:
    return step(kind.run)


@primitive(lambda job: types.UniTuple(types.int64, 2))
def job_of(code: Code) -> Any:
    """(plan): a job, from a named tuple that has a method `run(worker, task)`.

    That is the addresses of a function and of the tuple, which last until the caller returns.
    """
    context, builder, (plan,) = code.context, code.builder, code.values
    run, kinds = (
        _compiled_run(code.types[0].instance_class),
        (*code.types, types.int64, types.int64),
    )
    run.compile(kinds)
    compiled = run.overloads[kinds]
    context.add_linking_libs([compiled.library])
    function = ir.Function(builder.module, _TASK, builder.module.get_unique_name("task"))
    function.linkage = "internal"
    inner, (place, *numbers) = ir.IRBuilder(function.append_basic_block()), function.args
    arguments = inner.load(inner.inttoptr(place, plan.type.as_pointer())), *numbers
    status, _ = context.call_internal_no_propagate(
        inner, compiled.fndesc, compiled.signature, arguments
    )
    inner.ret(status.is_error)
    addresses = [builder.ptrtoint(each, I64) for each in (function, code.on_stack(plan))]
    return context.make_tuple(builder, types.UniTuple(types.int64, 2), addresses)


@primitive(lambda function, argument, worker, task: types.boolean)
def _run(code: Code) -> Any:
    """Whether the task failed."""
    function, *arguments = (code.cast(position, types.int64) for position in range(4))
    return code.builder.call(code.builder.inttoptr(function, _TASK.as_pointer()), arguments)
