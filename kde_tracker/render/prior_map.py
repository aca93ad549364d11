"""A prior and tracked motion in one plane, as in Fig. 8 of Brox et al."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kde_tracker.archive import replacing
from kde_tracker.body.pose import Motion
from kde_tracker.errors import InputError
from kde_tracker.motion.embedding import embed
from kde_tracker.motion.prior import MotionPrior


def plot_prior(path: str | Path, prior: MotionPrior, motions: Sequence[Motion] = ()) -> None:
    """Training snippets in black and the motions in blue; a second panel zooms in if they cover only a small part."""
    points, tracks = embed(prior, motions)
    if motions and not tracks:
        raise InputError("the motion has no unbroken stretch of 0.4 s to plot; give a longer one")
    drawn = np.concatenate(tracks or [points])
    zoomed = np.ptp(drawn, axis=0).max() < 0.5 * np.ptp(points, axis=0).max()
    figure = Figure(figsize=(6.5 * (1 + zoomed), 6), layout="constrained")
    for panel, title in enumerate(["Snippets by multidimensional scaling", "Near the motion"][:1 + zoomed]):
        axes = figure.add_subplot(1, 1 + zoomed, panel + 1, title=title, xlabel="first axis", ylabel="second axis")
        axes.scatter(points[:, 0], points[:, 1], s=4, c="black", alpha=min(1, 0.15 + 1000 / len(points)), linewidths=0,
                     rasterized=True, label=f"prior ({len(prior):,} snippets)")
        for number, track in enumerate(tracks):
            axes.plot(*track.T, ".-", color="#1f77b4", markersize=4, linewidth=0.6, label=None if number else "motion")
        axes.set_aspect("equal")
        if panel:
            middle, half = (drawn.max(axis=0) + drawn.min(axis=0)) / 2, 0.6 * np.ptp(drawn, axis=0).max() + 0.05
            axes.set(xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half))
    figure.axes[0].legend(loc="upper right", markerscale=2)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
