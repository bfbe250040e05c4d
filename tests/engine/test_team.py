"""Threads that share a kernel's tasks do each one once, and stop when told to."""

import signal
import threading
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from kentroid.engine.crew import own_crew
from kentroid.engine.threads import LONGEST_CALL, WORTH_A_THREAD, Workers
from kentroid.kernels.atomics import count_up, give_way, peek
from kentroid.kernels.compiling import kernel
from kentroid.kernels.team import CANCELLED, cancelled, job_of, share


class Counting(NamedTuple):
    of_tasks: np.ndarray
    in_use: np.ndarray  # by worker, and last the clashes

    def run(self, worker, task):
        if count_up(self.in_use, worker, 1):
            count_up(self.in_use, len(self.in_use) - 1, 1)
        self.of_tasks[task] += 1
        count_up(self.in_use, worker, -1)


class Meeting(NamedTuple):
    arrived: np.ndarray

    def run(self, worker, task):
        count_up(self.arrived, 0, 1)
        for _ in range(20_000_000):  # many seconds
            if peek(self.arrived, 0) == 2:
                count_up(self.arrived, 1, 1)
                return
            give_way()


@kernel
def repeat(team, plan, tasks, times):
    for done in range(times):
        if cancelled(team):
            return done
        share(team, job_of(plan), tasks)
    return times


def counting(tasks, threads):
    return Counting(np.zeros(tasks, np.int64), np.zeros(threads + 1, np.int64))


@pytest.mark.parametrize("threads", [1, 2, 3, 16])
@pytest.mark.parametrize("tasks", [1, 2, 7, 100])
def test_each_task_runs_once(threads, tasks):
    plan = counting(tasks, threads)
    Workers(threads).run(repeat, 100 * WORTH_A_THREAD, plan, tasks, 3000)
    assert plan.of_tasks.tolist() == [3000] * tasks
    assert not plan.in_use.any()


def test_a_helper_takes_a_task():
    plan = Meeting(np.zeros(2, np.int64))
    Workers(2).run(repeat, 100 * WORTH_A_THREAD, plan, 2, 1)
    assert plan.arrived.tolist() == [2, 2]  # each task saw the other begin


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals")
@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_cancels_a_long_kernel_and_no_later_one(threads):
    workers, plan, crew = Workers(threads), counting(4, threads), own_crew()
    main = threading.main_thread().ident

    def interrupt():
        while not plan.of_tasks.all():
            pass
        signal.pthread_kill(main, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            workers.run(repeat, LONGEST_CALL, plan, 4, 2**62)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert own_crew() is not crew
    plan = counting(4, threads)
    assert workers.run(repeat, LONGEST_CALL, plan, 4, 10) == 10
    assert plan.of_tasks.tolist() == [10] * 4


def fail_while_handing_over(monkeypatch, plan, error):
    """The pool's `submit` raises, though the work is under way."""

    def submit(work):
        threading.Thread(target=work, daemon=True).start()
        while not plan.of_tasks.all():
            pass
        raise error

    monkeypatch.setattr("kentroid.engine.crew._pool", lambda: SimpleNamespace(submit=submit))


def test_an_interrupt_while_a_kernel_is_handed_over(monkeypatch):
    plan, crew = counting(4, 1), own_crew()
    fail_while_handing_over(monkeypatch, plan, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        Workers(1).run(repeat, LONGEST_CALL, plan, 4, 2**62)
    assert crew.board[CANCELLED]
    assert not plan.in_use.any()
    assert own_crew() is not crew


def test_a_kernel_runs_once_when_no_thread_can_start(monkeypatch):
    plan = counting(4, 1)
    fail_while_handing_over(monkeypatch, plan, RuntimeError)
    assert Workers(1).run(repeat, LONGEST_CALL, plan, 4, 1000) == 1000
    assert plan.of_tasks.tolist() == [1000] * 4
