"""The thread pool, and how a job is handed to it."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from kentroid.kernels.team import BOARD_SIZE, CALLS, CANCELLED, MOST_THREADS, await_change, serve

Result = TypeVar("Result")

STAY_AWAKE = 400  # turns of a microsecond or two


@functools.cache
def _pool() -> ThreadPoolExecutor:
    # Threads start only as they are needed.
    return ThreadPoolExecutor(4 * MOST_THREADS, "kentroid")


_crews = threading.local()


def own_crew() -> "Crew":
    """The calling thread's, so that no two lead the same one."""
    if not hasattr(_crews, "crew"):
        _crews.crew = Crew()
    crew: Crew = _crews.crew
    return crew


def _forget_threads() -> None:
    _pool.cache_clear()
    vars(_crews).clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


class Job:
    """Python tasks that up to this many threads take in turn."""

    def __init__(self, function: Callable[[int, Any], Any], tasks: Sequence[Any], threads: int):
        self.function, self.tasks, self.threads = function, tasks, threads
        self.results: list[Any] = [None] * len(tasks)
        self._waiting = deque(range(len(tasks)))
        self._helping: list[Lock] = []
        self._failure: BaseException | None = None
        self._left = np.zeros(1, np.int64)  # how many helpers have left

    def work(self, worker: int) -> None:
        # From both ends, so that a thread tends to get the rows still in its cache from last time.
        take = self._waiting.pop if worker % 2 else self._waiting.popleft
        while True:
            try:
                ticket = take()
            except IndexError:
                return
            self.results[ticket] = self.function(worker, self.tasks[ticket])

    def help(self, worker: int) -> None:
        with (busy := Lock()):
            self._helping.append(busy)
            try:
                self.work(worker)
            except BaseException as error:
                self._failure = error
                self._waiting.clear()
        self._left[0] += 1

    def finish(self) -> None:
        self._waiting.clear()  # some are left if the caller failed or was interrupted
        for busy in self._helping:
            left = int(self._left[0])
            if busy.locked():
                await_change(self._left, 0, left, STAY_AWAKE)
            with busy:
                pass
        if self._failure is not None:
            raise self._failure


class Crew:
    """Pool threads that stay awake a moment for the next job, as waking takes as long as one.

    They take Python jobs from `job`, and kernels' jobs from the `board`.
    """

    def __init__(self) -> None:
        self.board = np.zeros(BOARD_SIZE, np.int64)
        self.wanted = 0  # threads, by a kernel that is running or still being loaded
        self.awake: set[int] = set()
        self._job: Job | None = None
        self._lock = Lock()

    def wake(self, threads: int) -> None:
        if not self.awake:
            serve(self.board, 0, -1, 0)  # compiles here, not on a thread that a fork would lose
        with self._lock:
            asleep = set(range(1, threads)) - self.awake
            self.awake |= asleep
        for worker in asleep:
            with contextlib.suppress(RuntimeError):  # no thread to be had: the caller does it all
                _pool().submit(self._serve, worker)

    def lead(self, job: Job) -> None:
        self._job = job
        self.board[CALLS] += 1
        try:
            self.wake(job.threads)
            job.work(0)
        finally:
            job.finish()
            self._job = None

    def oversee(self, call: Callable[[], Result]) -> Result:
        """Leave a long kernel to a pool thread, so that this one can hear Ctrl-C and cancel it."""
        results: list[Result] = []
        running = Lock()

        def run_once() -> None:
            with running:
                if not (results or self.board[CANCELLED]):
                    results.append(call())

        del _crews.crew  # until the kernel has ended well, so that no other shares its board
        try:  # `submit` can fail or be interrupted after it has queued the work
            try:
                future = _pool().submit(run_once)
            except RuntimeError:  # no thread to be had
                run_once()
            else:
                future.result()
        except BaseException:
            self.board[CANCELLED] = True
            with running:
                raise
        _crews.crew = self
        return results[0]

    def _serve(self, worker: int) -> None:
        while True:
            calls = int(self.board[CALLS])
            if (job := self._job) and worker < job.threads:
                job.help(worker)
            del job  # its arrays should not outlive it
            if not serve(self.board, worker, calls, STAY_AWAKE):
                with self._lock:
                    if self.board[CALLS] == calls and worker >= self.wanted:
                        self.awake.discard(worker)
                        return
