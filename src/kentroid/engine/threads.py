"""Running kernels on several cores.

`Workers.run` is for a kernel that shares out its own tasks, and `Workers.map` for tasks written in
Python, which cost far more to hand over. Work is counted in rough processor cycles, and cut into
tasks short enough for Ctrl-C to be heard many times a second.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kentroid.engine.crew import Job, own_crew
from kentroid.kernels.team import BOARD_SIZE, LONGEST_TASK, MOST_THREADS, WORTH_A_TASK, Team

Task = TypeVar("Task")
Result = TypeVar("Result")

WORTH_A_THREAD = 200_000  # to wake it, or to hand it a Python task
GOOD_TASK = 4_000_000
LONGEST_CALL = 3 * LONGEST_TASK
ALONE = Team(np.zeros(BOARD_SIZE, np.int64), 1)


@functools.cache
def _container_cores() -> int:
    with contextlib.suppress(OSError, ValueError):  # not Linux, or the quota is "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    return MOST_THREADS


def default_threads() -> int:
    """The cores this process may use, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(asked) if asked.isdecimal() else 0
    return min(cores or 1, _container_cores(), limit or MOST_THREADS)


def task_count(work: float, wanted: int, worth: float = WORTH_A_THREAD) -> int:
    """As near `wanted` as keeps each task `worth` handing over, and quick to interrupt."""
    return int(max(min(wanted, work // worth), work // LONGEST_TASK + 1))


def kernel_tasks(work: float, wanted: int) -> int:
    """As `task_count`, for the tasks that a kernel shares out itself."""
    return task_count(work, wanted, WORTH_A_TASK)


def ranges(length: int, parts: int, multiple: int = 1) -> list[tuple[int, int]]:
    """At most `parts` even ranges that cover `length`, each starting on a multiple."""
    size = max(-(-length // (parts * multiple)), 1) * multiple
    return list(pairwise([*range(0, length, size), length]))


class Workers:
    """A number of threads, the caller's among them."""

    def __init__(self, n_threads: int | None = None) -> None:
        self._asked = n_threads
        self._unshared = 0.0  # work done while the crew slept

    @functools.cached_property
    def count(self) -> int:
        return min(self._asked or default_threads(), MOST_THREADS)

    def run(self, kernel: Callable[..., Result], work: float, *arguments: Any) -> Result:
        """`kernel(team, *arguments)`, for a kernel that shares out its own tasks."""
        if work < 2 * WORTH_A_TASK:
            return kernel(ALONE, *arguments)
        crew, threads = own_crew(), min(self.count, int(work // WORTH_A_TASK))
        call = functools.partial(kernel, Team(crew.board, threads), *arguments)
        try:
            crew.wanted = threads
            if len(crew.awake) < threads - 1:
                self._unshared += work
                if self._unshared > 2 * WORTH_A_THREAD:
                    crew.wake(min(threads, int(self._unshared // WORTH_A_THREAD)))
            return call() if work < LONGEST_CALL else crew.oversee(call)
        finally:
            crew.wanted = 0

    def split(self, length: int, work: float, multiple: int = 1) -> list[tuple[int, int]]:
        """Ranges to share out. They depend on the thread count, so no result may depend on them."""
        # More tasks even out the threads' loads, but each costs a turn at the GIL.
        each = min(max(int(work / self.count / GOOD_TASK), 1), 16)
        return ranges(
            length, task_count(work, each * self.count if self.count > 1 else 1), multiple
        )

    def map(self, function: Callable[[int, Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """`function(worker, task)` for each task, in order. No two run at once as one worker."""
        if len(tasks) == 1 or self.count == 1:
            return [function(0, task) for task in tasks]
        job = Job(function, tasks, min(self.count, len(tasks)))
        own_crew().lead(job)
        return job.results

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.count,)
