"""Parts that live on the workers of a Dask cluster."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from functools import partial
from itertools import cycle
from typing import Any, TypeAlias

from kentroid.engine.errors import InputError
from kentroid.engine.parted.parts import Call, Effect, Part, Parts, Recipe, Span
from kentroid.engine.sources import exact_float

CONNECT_SECONDS = 3
MOST_RESENDS = 3
BOUNDS_SHARE = 0.5  # of a part's bytes as floats
LABEL_BYTES = 16  # a row, with its least bounds

# Given the numbers of some parts, futures of their `WorkerPart`s.
Placer: TypeAlias = Callable[[list[int]], list[Any]]


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at that address, which has at least one worker."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'kentroid[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a scheduler's address: {error}") from None
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise ConnectionError(f"the Dask scheduler at {address} has no workers") from None
        yield client


class WorkerPart(Part):
    """A part that knows how many changes it has seen.

    Dask treats it as a value, which it may copy, spill or compute again. Each of those gives a part
    that has seen none, and that says so instead of answering.
    """

    def __init__(self, recipe: Recipe, first: int, cells: Any, weights: Any) -> None:
        self._float_bytes = cells.size * exact_float(cells.dtype)().itemsize
        memory = BOUNDS_SHARE * self._float_bytes + LABEL_BYTES * len(cells)
        super().__init__(recipe, first, cells, weights, memory)
        self.changes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPart, (self.recipe, self.first, self.cells, self.weights)

    def __sizeof__(self) -> int:
        return int(self._float_bytes + self.memory)


class Behind:
    """The answer of a part that has missed some changes."""


class RemoteParts(Parts):
    """Keeps a journal of the changes since the last reset, which rebuilds a part to the bit."""

    def __init__(self, recipe: Recipe, spans: list[Span], client: Any, place: Placer) -> None:
        super().__init__(recipe, spans)
        self._client, self._place = client, place
        self._futures: dict[int, Any] = {}
        self._changes = 0
        self._journal: list[Call] = []

    def run(self, calls: Mapping[int, Call]) -> Iterator[Any]:
        return self._answers(calls, self._changes)

    def run_all(self, call: Call, effect: Effect = Effect.READS) -> Iterator[Any]:
        changes = self._changes + (effect is not Effect.READS)
        answers = self._answers(dict.fromkeys(range(len(self.spans)), call), changes)
        if effect is not Effect.READS:
            self._journal = [call] if effect is Effect.RESETS else [*self._journal, call]
        self._changes = changes
        return answers

    def _answers(self, calls: Mapping[int, Call], changes: int) -> Iterator[Any]:
        answers = self._ask(calls, partial(_serve, None, self._changes, changes))
        if behind := {n: calls[n] for n, answer in answers.items() if answer is Behind}:
            answers |= self._ask(behind, partial(_serve, self._journal, self._changes, changes))
        for answer in answers.values():
            if isinstance(answer, InputError):
                raise answer
        return iter(answers.values())

    def _ask(self, calls: Mapping[int, Call], serve: Callable[..., Any]) -> dict[int, Any]:
        resends = 0
        while True:
            # Dask computes a lost part again by itself, unless the part was sent to it as data.
            if lost := [n for n in calls if n not in self._futures or _is_lost(self._futures[n])]:
                self._futures.update(zip(lost, self._place(lost), strict=True))
            parts = [self._futures[number] for number in calls]
            try:
                asked = self._client.map(serve, parts, [*calls.values()], key="kmeans", pure=False)
                return dict(zip(calls, self._client.gather(asked), strict=True))
            except CancelledError:
                resends += 1
                if resends > MOST_RESENDS or not any(map(_is_lost, parts)):
                    raise


def send_parts(
    client: Any, recipe: Recipe, spans: list[Span], cells: Any, weights: Any, numbers: list[int]
) -> list[Any]:
    """Send parts of a matrix that only this process can read, one at a time."""
    client.wait_for_workers(1)
    threads = client.nthreads()
    seats = [w for seat in range(max(threads.values())) for w in threads if seat < threads[w]]
    futures = []
    for number, worker in zip(numbers, cycle(seats)):
        rows = slice(*spans[number])
        own_weights = None if weights is None else weights[rows]
        part = WorkerPart(recipe, rows.start, cells[rows], own_weights)
        futures += client.scatter([part], workers=[worker], hash=False)
    return futures


def _is_lost(future: Any) -> bool:
    return future.status in ("lost", "cancelled")


def _serve(
    journal: list[Call] | None, before: int, after: int, part: WorkerPart, call: Call
) -> Any:
    """Answer a call that expects `before` changes and leaves `after`."""
    if part.changes != before and journal is None:
        return Behind
    try:
        if part.changes != before:
            part.rows = None
            for change in journal or ():
                part.run(change)
        part.changes = -1  # a call that fails leaves the part half changed
        answer = part.run(call)
    except InputError as error:  # raised by the client, so that the first bad row is the one named
        return error
    part.changes = after
    return answer
