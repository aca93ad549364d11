"""The body of a person in a result, which holds only the lengths of their skeleton."""

import logging
from pathlib import Path

import numpy as np

from kde_tracker.body.pose import Proportions
from kde_tracker.body.skeleton import N_BONES, TYPICAL_HEIGHT, TYPICAL_JOINT_OFFSETS
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.io.tracks import Track

log = logging.getLogger(__name__)

PRECISION = 0.0003  # metres, of a stored offset
SAME_BODY = 0.02  # metres by which a saved body's bones may differ from the result's


def body_of(track: Track, saved: str | Path | None = None) -> Body:
    """The body in the file `saved`, or else the likeliest one with the track's final lengths."""
    lengths = track.proportions[-1]
    if saved is None:
        return body_with(lengths)
    body = Body.load(saved)
    if (worst := np.abs(body.proportions.bone_offsets - lengths.bone_offsets).max()) > SAME_BODY:
        log.warning("the bones of %s differ from those of person %d by up to %.0f cm; check that it is their body",
                    saved, track.id, 100 * worst)
    return body


def body_with(lengths: Proportions) -> Body:
    """Offsets are linear in `Body.shape`. What they leave open, such as the girths, stays typical."""
    basis = surface_model().basis[-N_BONES:].astype(float)
    centres = np.zeros((*TYPICAL_JOINT_OFFSETS.shape, basis.shape[2]))
    centres[..., 0] = TYPICAL_JOINT_OFFSETS / TYPICAL_HEIGHT
    design = np.concatenate([basis, centres]).reshape(-1, basis.shape[2])
    offsets = np.concatenate([lengths.bone_offsets, lengths.joint_offsets]).ravel()
    prior = PRECISION**2 * np.diag([0.0, *[1.0] * (basis.shape[2] - 1)])
    return Body.of_shape(np.linalg.solve(design.T @ design + prior, design.T @ offsets))
