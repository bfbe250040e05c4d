"""Kentroid beside its peers on a list of cases, as tables of time, memory and cost."""

from collections.abc import Callable, Iterator, Sequence

from benchmarks import markdown
from benchmarks.harness import LONG_RUN, Bench, Case, Contender, Measurement
from benchmarks.markdown import MISSING

Results = dict[str, list[Measurement | None]]  # by case: ours, then each peer's


def whole_time(run: Measurement) -> float:
    return run.seconds


def iteration_time(run: Measurement) -> float:
    return run.seconds / (run.n_iter or 1)


def speedup(
    runs: Sequence[Measurement | None], time: Callable[[Measurement], float] = whole_time
) -> float | None:
    """The fastest peer's time over ours, which comes first."""
    ours, *peers = runs
    times = [time(peer) for peer in peers if peer]
    return min(times) / time(ours) if ours and times else None


def time_cells(
    runs: Sequence[Measurement | None], time: Callable[[Measurement], float] = whole_time
) -> list[str]:
    """Each run's time, with its iterations in brackets, then the ratio."""

    def cell(run: Measurement) -> str:
        return markdown.duration(time(run)) + (f" ({run.n_iter})" if run.n_iter else "")

    return [*(cell(run) if run else MISSING for run in runs), markdown.times(speedup(runs, time))]


def compare(
    bench: Bench,
    cases: Sequence[Case],
    contenders: Sequence[Contender],
    *,
    time: Callable[[Measurement], float] = whole_time,
    long_run: float = LONG_RUN,
    fresh_processes: bool = False,
) -> Results:
    """Measure the contenders, ours first, and print their times."""
    results: Results = {}

    def rows() -> Iterator[list[str]]:
        for case in cases:
            results[case.name] = [bench.best(each, case, long_run) for each in contenders]
            yield [case.name, *time_cells(results[case.name], time)]
            if fresh_processes:
                bench.close()

    markdown.table(["Case", *(each.name for each in contenders), "Ratio"], rows())
    ratios = (speedup(runs, time) for runs in results.values())
    markdown.summarise_ratios([ratio for ratio in ratios if ratio])
    return results


def print_memory(results: Results, contenders: Sequence[Contender]) -> None:
    rows = (
        [name, *(markdown.megabytes(run and run.peak_bytes) for run in runs)]
        for name, runs in results.items()
    )
    markdown.table(["Peak memory beyond the input", *(each.name for each in contenders)], rows)


def print_costs(results: Results, contenders: Sequence[Contender]) -> None:
    """The first cost in each row in full, and how far the others are above it."""

    def cells(runs: Sequence[Measurement | None]) -> Iterator[str]:
        first = next((run for run in runs if run), None)
        for run in runs:
            if run is None or first is None:
                yield MISSING
            else:
                yield f"{run.cost:.8g}" if run is first else markdown.excess(run.cost, first.cost)

    rows = ([name, *cells(runs)] for name, runs in results.items())
    markdown.table(["Cost", *(each.name for each in contenders)], rows)
