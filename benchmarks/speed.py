"""Kentroid's speed on the nine workloads: fitting, seeding, predicting and the other metrics."""

from argparse import Namespace

from benchmarks import contenders, harness
from benchmarks.comparison import compare, iteration_time, print_costs, print_memory
from benchmarks.contenders import ITERATIONS, LLOYD_PEERS, lloyd
from benchmarks.harness import OURS, Bench, selected_workloads
from benchmarks.markdown import heading

BOTH = (OURS, "scikit-learn")


def fit(bench: Bench, options: Namespace) -> None:
    heading(
        "Fit",
        f"The whole call: up to {ITERATIONS} iterations (in brackets) from one start with `tol=0`, "
        "then labels. SuperKMeans picks its own start. The ratio is the fastest peer's time over "
        "Kentroid's.",
    )
    everyone = [lloyd(OURS), *LLOYD_PEERS]
    results = compare(bench, selected_workloads(options), everyone, fresh_processes=True)
    print_memory(results, everyone)
    print_costs(results, everyone)


def seeding(bench: Bench, options: Namespace) -> None:
    heading("Greedy k-means++", "`kmeans_plusplus(X, k)`. The libraries draw different rows.")
    both = [contenders.seeding(library) for library in BOTH]
    print_costs(compare(bench, selected_workloads(options), both), both)


def predict(bench: Bench, options: Namespace) -> None:
    heading("Predict", "`predict(X)`, with centers fitted to a sample from one start.")
    both = [contenders.method(library, "predict") for library in BOTH]
    print_costs(compare(bench, selected_workloads(options), both), both)


def metrics(bench: Bench, options: Namespace) -> None:
    cases = selected_workloads(options, among=["flights", "fashion-10"])
    for metric in ("manhattan", "chebyshev"):
        heading(
            metric.capitalize(),
            "The whole call divided by its iterations (in brackets), beside a loop of SciPy's "
            "`cdist` and NumPy's median or mean.",
        )
        both = [lloyd(OURS, metric=metric), contenders.cdist_loop(metric)]
        compare(bench, cases, both, time=iteration_time)


def cosine(bench: Bench, options: Namespace) -> None:
    heading(
        "Cosine", "Kentroid alone. The ratio is the cosine fit's time over the Euclidean one's."
    )
    # The others have two columns or, where a pixel is black, rows of zeros.
    cases = selected_workloads(options, among=["flights", "noise", "fashion", "glosses"])
    compare(bench, cases, [lloyd(OURS, "euclidean"), lloyd(OURS, "cosine", metric="cosine")])


PARTS = {part.__name__: part for part in (fit, seeding, predict, metrics, cosine)}

if __name__ == "__main__":
    harness.run_parts(PARTS, harness.command_line(__doc__, PARTS).parse_args())
