"""How many clusters there are, whether to trust them, and what sets each apart."""

from kentroid.analysis.choice import Choice, Sweep, choose_k, sweep
from kentroid.analysis.inputs import Column, Partition
from kentroid.analysis.profiles import Profile, profile
from kentroid.analysis.scores import Scores
from kentroid.analysis.silhouette import silhouette_score
from kentroid.analysis.verdict import Judgement, judge

__all__ = [
    "Choice",
    "Column",
    "Judgement",
    "Partition",
    "Profile",
    "Scores",
    "Sweep",
    "choose_k",
    "judge",
    "profile",
    "silhouette_score",
    "sweep",
]
