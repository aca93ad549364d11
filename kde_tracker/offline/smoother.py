"""Zero-lag smoothing of one unbroken stretch of a person's states, by penalised least squares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres, pose_of, state_of
from kde_tracker.body.pose import Pose
from kde_tracker.tracking.person import Person

ORDER = 3  # of the derivative that is penalised
CUTOFF = 7.5  # hertz, for a coordinate that is as well known as `SHARP`; one that is less sure is smoothed more
SHARP = np.array([0.008, np.radians(2.5)])  # metres, radians
MEASURED = np.r_[0:3, [3] * 9]  # the deviations that stand for the position and the rotation matrix's entries


def smoothed(people: Sequence[Person]) -> list[Person]:
    """The same person in the same frames. Frames in which they were hidden are bridged from both sides."""
    if len(people) <= ORDER:
        return list(people)
    times, poses = np.array([person.time for person in people]), [pose_of(person.state) for person in people]
    values = np.array([np.concatenate([pose.position, pose.rotation.ravel(), pose.angles]) for pose in poses])
    deviations = np.array([np.concatenate([person.deviation[MEASURED], person.deviation[6:]]) for person in people])
    scales = np.where(np.arange(values.shape[1]) < 3, *SHARP)
    values = smooth_columns(times, values, np.minimum(scales / deviations, 1.0) ** 2)

    outer, _, inner = np.linalg.svd(values[:, 3:12].reshape(-1, 3, 3))
    poses = [Pose(row[:3].copy(), rotation, row[12:].copy())
             for row, rotation in zip(values, outer @ inner, strict=True)]
    states = np.array([state_of(pose, person.state) for pose, person in zip(poses, people, strict=True)])
    return [replace(person, state=state, velocity=velocity, joints=joint_centres(pose, person.proportions))
            for person, pose, state, velocity in zip(people, poses, states, np.gradient(states, times, axis=0),
                                                     strict=True)]


def smooth_columns(times: Array, values: Array, weights: Array) -> Array:
    """Each column x of `values`, (n, k), becomes the s with the least sum of w (s - x)^2 + (s''' / omega^3)^2."""
    derivative, places = sparse.identity(len(times), format="csr"), times
    for _ in range(ORDER):
        derivative = sparse.diags(1 / (2 * np.pi * CUTOFF * np.diff(places))) @ (derivative[1:] - derivative[:-1])
        places = (places[1:] + places[:-1]) / 2
    penalty = derivative.T @ derivative
    bands = np.array([np.pad(penalty.diagonal(offset), (0, offset)) for offset in range(ORDER + 1)])
    on_diagonal = np.eye(ORDER + 1, 1)
    return np.column_stack([solveh_banded(bands + on_diagonal * weight, weight * column, lower=True)
                            for column, weight in zip(values.T, weights.T, strict=True)])
