"""The scikit-learn front."""

from kentroid.estimator.functions import k_means, kmeans_plusplus
from kentroid.estimator.kmeans import FewClustersWarning, KMeans

__all__ = ["FewClustersWarning", "KMeans", "k_means", "kmeans_plusplus"]
