"""A first rig, from the path of something that each camera can locate in 3-D by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera

MIN_SHARED_VIEWS = 6
MAX_OFFSET = 15.0  # seconds, searched in steps of OFFSET_STEP
OFFSET_STEP = 0.1
MAX_GAP = 0.45  # seconds across which a path is interpolated
OFFSET_EVIDENCE = 1.5  # how much better a time offset must fit than none


@dataclass(frozen=True, eq=False)
class Rig:
    """The result of a calibration. Each array has an entry per camera."""

    cameras: list[Camera]
    offsets: Array  # seconds to add to each camera's time stamps
    errors: Array  # typical misfit, pixels
    views: Array  # how many images were used
    doubts: tuple[str, ...] = ()  # what the user should know before trusting it


class Landmarks(NamedTuple):
    """Points that move together, as one camera locates them."""

    times: Array  # (n,), seconds, rising
    points: Array  # (n, k, 3), metres, the camera's frame


class Link(NamedTuple):
    support: float  # about the number of distinct views that agree
    shared: int  # distinct views in common
    offset: float  # the second camera's stamps plus this are the first's
    rotation: Array  # from the first camera's frame to the second's
    translation: Array


def interpolate(times: Array, values: Array, wanted: Array, max_gap: float) -> Array:
    """`values`, (n, ...), at the times `wanted`, linearly; NaN outside `times` and within gaps over `max_gap`."""
    if len(times) < 2:
        return np.full((len(wanted), *values.shape[1:]), np.nan)
    later = np.searchsorted(times, wanted).clip(1, len(times) - 1)
    gap = times[later] - times[later - 1]
    share = (wanted - times[later - 1]) / gap
    on_sample = np.minimum(np.abs(share), np.abs(share - 1)) * gap < 1e-4
    share = np.where(on_sample | ((share >= 0) & (share <= 1) & (gap <= max_gap)), share, np.nan)
    return values[later - 1] + share.reshape(-1, *[1] * (values.ndim - 1)) * (values[later] - values[later - 1])


def fit_rigid(source: Array, target: Array, tolerance: float) -> tuple[Array, Array, Array]:
    """Rotation and translation that take `source`, (n, 3), to `target`, and each pair's agreement from 0 to 1."""
    agreement = np.ones(len(source))
    for _ in range(6):
        share = agreement / agreement.sum()
        left, _, right = np.linalg.svd(((target - share @ target).T * share) @ (source - share @ source))
        rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        translation = share @ target - rotation @ (share @ source)
        agreement = 1 / (1 + np.sum((source @ rotation.T + translation - target) ** 2, axis=1) / tolerance**2)
    return rotation, translation, agreement


def _distinct(path: Landmarks, tolerance: float) -> Landmarks:
    """Without the samples at which nothing has moved: a pause is one view, however long."""
    kept = [0]
    for i in range(1, len(path.times)):
        if np.linalg.norm(path.points[i] - path.points[kept[-1]], axis=1).max() > tolerance:
            kept.append(i)
    return Landmarks(path.times[kept], path.points[kept])


def _link(first: Landmarks, second: Landmarks, offset: float, tolerance: float) -> Link:
    target = interpolate(second.times + offset, second.points, first.times, MAX_GAP)
    shared = np.isfinite(target[:, 0, 0])
    source = first.points[shared].reshape(-1, 3)
    # Points along one line leave the turn about that line open.
    if shared.sum() < MIN_SHARED_VIEWS or np.linalg.eigvalsh(np.cov(source.T))[1] < tolerance**2:
        return Link(0.0, int(shared.sum()), offset, np.eye(3), np.zeros(3))
    rotation, translation, agreement = fit_rigid(source, target[shared].reshape(-1, 3), tolerance)
    # Views that disagree count against an offset, so that a long overlap cannot win by its length alone.
    support = shared.sum() * agreement.mean() ** 3
    return Link(float(support), int(shared.sum()), offset, rotation, translation)


def scan_offsets(first: Landmarks, second: Landmarks, tolerance: float) -> list[Link]:
    """The link at every time offset that is searched, the best supported last."""
    first = _distinct(first, tolerance)
    offsets = np.arange(-MAX_OFFSET, MAX_OFFSET + OFFSET_STEP, OFFSET_STEP)
    return sorted((_link(first, second, offset, tolerance) for offset in offsets), key=lambda link: link.support)


def _best_link(first: Landmarks, second: Landmarks, tolerance: float, search: bool) -> Link:
    first = _distinct(first, tolerance)
    in_step = _link(first, second, 0.0, tolerance)
    if not search:
        return in_step
    shifted = max((_link(first, second, link.offset + part * OFFSET_STEP, tolerance)
                   for link in scan_offsets(first, second, tolerance)[-8:] for part in (-0.4, -0.2, 0, 0.2, 0.4)),
                  key=lambda link: link.support)
    convincing = shifted.support > max(OFFSET_EVIDENCE * in_step.support, MIN_SHARED_VIEWS, 0.25 * shifted.shared)
    return shifted if convincing else in_step


def link_cameras(cameras: Sequence[Camera], paths: Sequence[Landmarks], tolerance: float, subject: str,
                 search: bool) -> tuple[list[Camera], Array]:
    """Place the cameras in the first one's frame, along the best-supported pairs. Also returns time offsets.

    `tolerance` is how well, in metres, a camera locates a landmark. `subject` names what moved, for errors.
    The offsets are rough, and zero without `search`.
    """
    links = {}
    for a, b in combinations(range(len(cameras)), 2):
        link = links[a, b] = _best_link(paths[a], paths[b], tolerance, search)
        links[b, a] = link._replace(offset=-link.offset, rotation=link.rotation.T,
                                    translation=-link.rotation.T @ link.translation)
    placed = {0: replace(cameras[0], rotation=np.eye(3), translation=np.zeros(3), placed=True)}
    offsets = np.zeros(len(cameras))
    while len(placed) < len(cameras):
        open_pairs = [(a, b) for a, b in links if a in placed and b not in placed]
        a, b = max(open_pairs, key=lambda pair: links[pair].support)
        link = links[a, b]
        if link.support < max(MIN_SHARED_VIEWS / 2, 0.1 * link.shared):
            inside, outside = (", ".join(f"'{camera.name}'" for i, camera in enumerate(cameras)
                                         if (i in placed) == side) for side in (True, False))
            shared = max(links[pair].shared for pair in open_pairs)
            if shared < MIN_SHARED_VIEWS:
                raise CalibrationError(
                    f"too few shared views: {outside} saw {subject} together with {inside} in {shared} different "
                    f"places, and {MIN_SHARED_VIEWS} are needed; record again, with {subject} moving about in view "
                    "of both")
            raise CalibrationError(
                f"{outside} cannot be joined to {inside}: their {shared} shared views of {subject} are too alike "
                f"or do not agree; check that the videos are of one take and start within {MAX_OFFSET:g} s of each "
                "other (else give --offset), and that no camera moved")
        placed[b] = replace(cameras[b], rotation=link.rotation @ placed[a].rotation, placed=True,
                            translation=link.rotation @ placed[a].translation + link.translation)
        offsets[b] = offsets[a] + link.offset
    return [placed[i] for i in range(len(cameras))], offsets
