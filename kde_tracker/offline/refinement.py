"""One unbroken stretch of a person's poses, solved as a whole by Gauss-Newton.

Each frame keeps what its images said, as a Gaussian about the tracked pose. Planted feet and the floor add their terms,
and a penalty on the third derivative joins the frames. The normal equations are banded.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from kde_tracker.arrays import Array
from kde_tracker.body.pulls import step_between, stepped
from kde_tracker.body.skeleton import N_STATE
from kde_tracker.fitting.algebra import inverse, on_one_thread
from kde_tracker.fitting.optimiser import Posed, System, Term
from kde_tracker.fitting.terms.contact import FEET, FloorTerm, PlantedTerm
from kde_tracker.fitting.terms.motion import MotionTerm
from kde_tracker.offline.stance import seen_way, stances
from kde_tracker.tracking.report import Estimate

ORDER = 3  # of the derivative that is penalised
CUTOFF = 9.0  # hertz, for a coordinate that is as well known as `SHARP`; one that is less sure is smoothed more
SHARP = np.r_[np.full(3, 0.008), np.full(N_STATE - 3, np.radians(2.0))]  # metres, radians
PINNED = np.diag((100 / SHARP) ** 2)
PLANTED, SLIDING = 0.003, 0.05  # metres: of a planted foot from its place; and from which it was not planted after all
CONTACT_STEPS = 3


@on_one_thread
def refined(estimates: Sequence[Estimate], pinned: int = 0, contacts: bool = True) -> list[Estimate]:
    """The first `pinned` frames stay as they are. Frames in which the person was hidden are bridged from both sides."""
    if len(estimates) <= ORDER:
        return list(estimates)
    times = np.array([estimate.time for estimate in estimates])
    penalty, posed = roughness(times), [Posed(estimate.pose, estimate.body) for estimate in estimates]
    measured = [MotionTerm(one.pose, PINNED if frame < pinned else inverse(one.covariance + np.diag(SHARP**2)))
                for frame, one in enumerate(estimates)]
    posed = _step([[term] for term in measured], posed, penalty)
    planted = list(stances(estimates, _feet(posed))) if contacts else []
    for _ in range(CONTACT_STEPS if contacts else 0):
        footing = _planted_terms(planted, _feet(posed), estimates[0], pinned)
        posed = _step([[term, feet, *[FloorTerm()] * estimate.on_floor]
                       for term, feet, estimate in zip(measured, footing, estimates, strict=True)], posed, penalty)
    return [estimate._replace(pose=one.pose, velocity=velocity)
            for estimate, one, velocity in zip(estimates, posed, np.gradient(_path(posed), times, axis=0), strict=True)]


def roughness(times: Array) -> sparse.csr_matrix:
    """The matrix R for which s'Rs is the sum of (s''' / omega^3)^2 over these times."""
    derivative, places = sparse.identity(len(times), format="csr"), times
    for _ in range(ORDER):
        derivative = sparse.diags(1 / (2 * np.pi * CUTOFF * np.diff(places))) @ (derivative[1:] - derivative[:-1])
        places = (places[1:] + places[:-1]) / 2
    return (derivative.T @ derivative).tocsr()


def solve_joined(hessians: Array, gradients: Array, penalty: sparse.csr_matrix, weights: Array) -> Array:
    """The steps, (n, k), for frames with their own `hessians`, (n, k, k), and each coordinate's weighted `penalty`."""
    frames, size = gradients.shape
    bands = np.zeros((ORDER * size + 1, frames, size))
    for offset in range(size):
        bands[offset, :, :size - offset] = hessians.diagonal(offset, 1, 2)
    for offset in range(ORDER + 1):
        bands[offset * size, :frames - offset] += np.outer(penalty.diagonal(offset), weights)
    return solveh_banded(bands.reshape(len(bands), -1), gradients.ravel(), lower=True).reshape(frames, size)


def _step(terms: Sequence[Sequence[Term]], posed: Sequence[Posed], penalty: sparse.csr_matrix) -> list[Posed]:
    hessians, gradients = np.zeros((len(posed), N_STATE, N_STATE)), -(penalty @ _path(posed)) / SHARP**2
    for frame, one in enumerate(posed):
        for term in terms[frame]:
            term.add(System(hessians[frame], gradients[frame]), one)
    return [Posed(stepped(one.pose, step), one.body)
            for one, step in zip(posed, solve_joined(hessians, gradients, penalty, SHARP**-2), strict=True)]


def _path(posed: Sequence[Posed]) -> Array:
    """The sum of the steps since the first pose, (frames, N_STATE)."""
    return np.cumsum([step_between(before.pose, after.pose)
                      for before, after in zip([posed[0], *posed], posed, strict=False)], axis=0)


def _feet(posed: Sequence[Posed]) -> Array:
    return np.array([one.joints[FEET] for one in posed])


def _planted_terms(planted: Sequence[tuple[int, slice]], feet: Array, first: Estimate, pinned: int
                   ) -> list[PlantedTerm]:
    places, weights = feet.copy(), np.zeros(feet.shape[:2])
    for foot, frames in planted:
        known = slice(frames.start, min(frames.stop, pinned)) if frames.start < pinned else frames
        places[frames, foot], weights[frames, foot] = np.median(feet[known, foot], axis=0), PLANTED**-2
    weights /= (1 + (seen_way(places - feet, feet, first) / SLIDING) ** 2) ** 2
    return list(map(PlantedTerm, places, weights))
