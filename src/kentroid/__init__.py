"""Exact, fast k-means: from a messy table to clusters you can trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kentroid import matlab as matlab
    from kentroid import textbook as textbook
    from kentroid.analysis import choose_k as choose_k
    from kentroid.analysis import silhouette_score as silhouette_score
    from kentroid.clustering import cluster as cluster
    from kentroid.clustering import load as load
    from kentroid.estimator import KMeans as KMeans
    from kentroid.estimator import k_means as k_means
    from kentroid.estimator import kmeans_plusplus as kmeans_plusplus

# Names load on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "KMeans": "estimator",
    "choose_k": "analysis",
    "cluster": "clustering",
    "k_means": "estimator",
    "kmeans_plusplus": "estimator",
    "load": "clustering",
    "matlab": "matlab",
    "silhouette_score": "analysis",
    "textbook": "textbook",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_HOMES[name]}")
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
