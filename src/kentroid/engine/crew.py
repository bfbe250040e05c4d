"""The thread pool, and how a job is handed to it."""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

import numpy as np

from kentroid.kernels.waiting import await_change

MOST_THREADS = 256
STAY_AWAKE = 600_000  # looks at a counter, each of about a cycle


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, "kentroid")  # threads start only as they are needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Job:
    """Tasks that any number of threads take in turn."""

    def __init__(self, function: Callable[[int, Any], Any], tasks: Sequence[Any]) -> None:
        self.function, self.tasks = function, tasks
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
                await_change(self._left, left, STAY_AWAKE)
            with busy:
                pass
        if self._failure is not None:
            raise self._failure


class Crew:
    """Pool threads that stay awake a moment for the next job, as waking takes as long as one."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._posted = np.zeros(1, np.int64)
        self._awake: set[int] = set()
        self._lock = Lock()
        await_change(self._posted, 0, 0)  # compiles here, not on a thread that a fork would lose

    def post(self, job: Job, threads: int) -> None:
        with self._lock:
            self.job = job
            self._posted[0] += 1
            asleep = set(range(1, threads)) - self._awake
            self._awake |= asleep
        for worker in asleep:
            with contextlib.suppress(RuntimeError):  # no thread to be had: the caller does it all
                _pool().submit(self._serve, worker)

    def _serve(self, worker: int) -> None:
        while True:
            seen = int(self._posted[0])
            if job := self.job:
                job.help(worker)
                del job  # its arrays should not outlive it
            if not await_change(self._posted, seen, STAY_AWAKE):
                with self._lock:
                    if self._posted[0] == seen:
                        self._awake.discard(worker)
                        return
