"""The costs of ten default scikit-learn fits of each workload.

They take many minutes and do not depend on timing, so they are cached by workload and version.
"""

import argparse
import json

from benchmarks import workloads
from benchmarks.costs import total_cost
from benchmarks.workloads import Workload

RESTARTS = 10


def restart_costs(workload: Workload) -> list[float]:
    """The cost of `KMeans(k, random_state=seed)` for seeds 0 to 9. An interrupted run resumes."""
    import sklearn
    from sklearn.cluster import KMeans

    X = workload.load()
    path = workloads.CACHE / f"{workload.name}.scikit-learn-{sklearn.__version__}.json"
    costs = json.loads(path.read_text()) if path.exists() else []
    for seed in range(len(costs), RESTARTS):
        model = KMeans(workload.k, random_state=seed).fit(X)
        costs.append(total_cost(X, model.cluster_centers_, model.labels_))
        path.write_text(json.dumps(costs))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    workloads.add_option(parser)
    for workload in workloads.available(parser.parse_args().workloads):
        costs = restart_costs(workload)
        print(
            f"{workload.name}: best {min(costs):.8g} of", *(f"{c:.8g}" for c in costs), flush=True
        )


if __name__ == "__main__":
    main()
