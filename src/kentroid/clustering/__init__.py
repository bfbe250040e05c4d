"""A table in; labels, a model and a report out."""

from kentroid.clustering.fitting import cluster
from kentroid.clustering.model import Model, load
from kentroid.clustering.result import Result

__all__ = ["Model", "Result", "cluster", "load"]
