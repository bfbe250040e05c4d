"""Kernels that use the reference distance alone."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.arrays import Floats, Labels
from kentroid.kernels.compiling import kernel
from kentroid.kernels.cpu import LANES
from kentroid.kernels.marks import Marks
from kentroid.kernels.norms import Norm
from kentroid.kernels.table import Table, reference_score, weight_of
from kentroid.kernels.team import Team, job_of, share, span_of
from kentroid.kernels.vectors import at, larger, smaller


class Plain(NamedTuple):
    """A scan with no bounds or screen: quicker than the tuned one on very few rows."""

    marks: Marks

    def label_rows(self, team: Team, norm: Norm, table: Table, centers: Floats) -> tuple[int, int]:
        marks, moved, unlabeled = self.marks, 0, 0
        for row in range(len(table.cells)):
            best, second, nearest = np.inf, np.inf, -1
            for center in range(len(centers)):
                score = reference_score(norm, table, row, centers, center)
                nearest = center if score < best else nearest
                second = smaller(larger(best, score), second)
                best = smaller(score, best)
            batch, lane, changed = row // LANES, row % LANES, nearest != marks.labels[row]
            if lane == 0:
                marks.moved[batch] = marks.tied[batch] = 0
            marks.moved[batch] |= changed << lane
            marks.tied[batch] |= (best == second) << lane
            marks.previous[row] = marks.labels[row]
            marks.labels[row] = nearest
            moved += changed
            unlabeled += nearest < 0
        return moved, unlabeled


@kernel
def score_all_pairs(
    norm: Norm, table: Table, centers: Floats, first: int, last: int, scores: Floats
) -> None:
    """scores[row - first, center], for each row in the range."""
    for row in range(first, last):
        for center in range(len(centers)):
            scores[row - first, center] = reference_score(norm, table, row, centers, center)


class OwnScores(NamedTuple):
    """Each row's score against its own center, or against center 0 if there are no labels."""

    norm: Norm
    table: Table
    centers: Floats
    labels: Labels
    of_clusters: Floats  # (stripes, k), padded to keep threads apart: weighted sums of them
    of_rows: Floats  # (rows,), or empty if they are not wanted

    def run(self, worker: int, stripe: int) -> None:
        norm, table, centers, labels, of_clusters, of_rows = self
        first, last = span_of(stripe, len(of_clusters), len(table.cells))
        for row in range(first, last):
            label = at(labels, row) if len(labels) else 0
            if label >= 0:
                score = reference_score(norm, table, row, centers, label)
                if table.gaps and score != score:
                    continue
                of_clusters[stripe, label] += weight_of(table, row) * score
                if len(of_rows):
                    of_rows[row] = score


@kernel
def score_own_centers(team: Team, scores: OwnScores) -> None:
    """Leaves each cluster's whole score in the first stripe."""
    stripes = scores.of_clusters
    share(team, job_of(scores), len(stripes))
    for stripe in range(1, len(stripes)):
        for cluster in range(len(scores.centers)):
            stripes[0, cluster] += stripes[stripe, cluster]
