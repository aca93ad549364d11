"""A prior and some motion in a plane, by classical multidimensional scaling of their snippets."""

from collections.abc import Sequence

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.pose import Motion
from kde_tracker.density.neighbours import principal_axes
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.motion.snippets import BEFORE, ROOT, rows_of, snippets, unbroken

MOST_POINTS = 20_000  # of the prior


def embed(prior: MotionPrior, motions: Sequence[Motion] = ()) -> tuple[Array, list[Array]]:
    """The prior's snippets, (n, 2), and one path, (m, 2), for each unbroken stretch of the motions.

    On Euclidean distances, classical scaling is the projection on the leading principal axes, so it needs no matrix of
    distances. The axes are those of the prior and the motions together.
    """
    parts = [snippets(prior.library.rows, prior.library.anchors[:len(prior):len(prior) // MOST_POINTS + 1])]
    for rows in (rows_of(clip) for motion in motions for clip in unbroken(motion)):
        if len(rows) > BEFORE + 1:
            rows[:, :ROOT] = rows[:, :ROOT].cumsum(axis=0)
            parts.append(snippets(rows, np.arange(BEFORE, len(rows) - 1)))
    mean, axes, _ = principal_axes(np.concatenate(parts), 2)
    points, *paths = ((part - mean) @ axes for part in parts)
    return points, paths
