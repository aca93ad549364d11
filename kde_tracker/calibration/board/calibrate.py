"""From each camera's track of a board to lenses, poses, time offsets and the floor."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.calibration.board.bundle import CLOCK, CORNER_NOISE, LENS, PER_CAMERA, POSE, adjust
from kde_tracker.calibration.board.floor import on_floor
from kde_tracker.calibration.board.track import BoardTrack
from kde_tracker.calibration.board.views import board_landmarks, board_pose, gather, spread_out
from kde_tracker.calibration.linking import MIN_SHARED_VIEWS, Landmarks, Rig, link_cameras
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.geometry.camera import Camera

VIEWS_PER_CAMERA, VIEWS_PER_PAIR = 40, 25
LANDMARK_TOLERANCE = 0.06  # metres
MAX_ERROR = 0.003  # typical misfit, in lengths of the image's longer side, past which a calibration is refused
DOUBTFUL_ERROR = 0.0007
DOUBTFUL_LENS = 0.005  # standard deviation of the focal length and the principal point, in focal lengths


def calibrate_lenses(board: Board, tracks: Sequence[BoardTrack], fisheye: bool = False) -> Rig:
    """Each camera's intrinsics, from its own views alone. The cameras are not placed."""
    fits = [_lens(board, track, fisheye) for track in tracks]
    cameras, deviations, errors, views = map(list, zip(*fits, strict=True))
    return Rig(cameras, np.zeros(len(tracks)), np.array(errors), np.array(views), _doubts(cameras, deviations, errors))


def calibrate_rig(board: Board, tracks: Sequence[BoardTrack], lenses: Sequence[Camera] | None = None,
                  fisheye: bool = False) -> Rig:
    """Cameras in a world with z up and its origin where the board lay on the floor. Given `lenses` are kept."""
    for track in tracks:
        _require_views(board, track, 1 if lenses and len(tracks) == 1 else MIN_SHARED_VIEWS)
    cameras = [lens.resized(track.size) for lens, track in zip(lenses, tracks, strict=True)] if lenses else \
        [_lens(board, track, fisheye)[0] for track in tracks]
    paths = [board_landmarks(board, camera, track) for camera, track in zip(cameras, tracks, strict=True)]
    cameras, offsets = link_cameras(cameras, paths, LANDMARK_TOLERANCE, "the board", search=True)
    free = np.ones((len(cameras), PER_CAMERA), bool)
    free[:, LENS] = not lenses
    free[0, POSE] = free[0, CLOCK] = False
    for _ in range(4):  # a new offset pairs other images
        bundle, sightings = gather(board, cameras, tracks, offsets, _instants(board, tracks, paths, offsets))
        bundle, deviations = adjust(bundle, sightings, free)
        cameras, offsets = bundle.cameras, offsets + bundle.offsets
        if np.abs(bundle.offsets).max() < 0.002:
            break
    errors = [_typical_error(bundle.misfit(i, seen)[0]) for i, seen in enumerate(sightings)]
    doubts = _doubts(cameras, list(deviations), errors)
    cameras, floor_doubts = on_floor(board, cameras, tracks, paths, offsets)
    return Rig(cameras, offsets, np.array(errors), np.array([len(set(seen.view)) for seen in sightings]),
               doubts + floor_doubts)


def _require_views(board: Board, track: BoardTrack, needed: int) -> None:
    if len(track.picks) < needed:
        raise CalibrationError(
            f"camera '{track.name}' found the {board} in {len(track.picks)} images, and {needed} or more are needed. "
            "Check the kind of board and its count of squares, columns first; then hold it nearer and move it slowly, "
            "so that a square is sharp and 25 pixels wide or more")


def _lens(board: Board, track: BoardTrack, fisheye: bool) -> tuple[Camera, Array, float, int]:
    """The camera, the deviations of its unknowns, its typical error in pixels and the number of views used."""
    _require_views(board, track, MIN_SHARED_VIEWS)
    guess = replace(Camera.uncalibrated(track.name, track.size), fisheye=fisheye, distortion=np.zeros(5 - fisheye))
    chosen = spread_out(board_landmarks(board, guess, track), VIEWS_PER_CAMERA)
    if len(chosen) < MIN_SHARED_VIEWS:
        raise CalibrationError(f"camera '{track.name}' saw the board in only {len(chosen)} different places, and its "
                               f"lens needs {MIN_SHARED_VIEWS} or more; move and tilt the board, or give --intrinsics")

    def misfit(camera: Camera) -> float:
        return sum(board_pose(board, camera, corners)[2] for corners in track.corners[np.isin(track.times, chosen)])

    camera = min((replace(guess, matrix=guess.matrix * [[zoom, 1, 1], [1, zoom, 1], [1, 1, 1]])
                  for zoom in (0.5, 0.7, 1, 1.4, 2, 3)), key=misfit)
    free = np.zeros((1, PER_CAMERA), bool)
    free[:, LENS] = True
    for _ in range(2):  # with the better lens, a distant board is no longer taken to tilt the opposite way
        bundle, sightings = gather(board, [camera], [track], np.zeros(1), chosen)
        bundle, deviations = adjust(bundle, sightings, free)
        camera = bundle.cameras[0]
    return camera, deviations[0], _typical_error(bundle.misfit(0, sightings[0])[0]), len(chosen)


def _instants(board: Board, tracks: Sequence[BoardTrack], paths: Sequence[Landmarks], offsets: Array) -> Array:
    """Times, on the common clock, of varied views for each camera and for each pair."""
    chosen = [spread_out(path, VIEWS_PER_CAMERA) + offset for path, offset in zip(paths, offsets, strict=True)]
    for a, b in combinations(range(len(tracks)), 2):
        shared = [tracks[b].at(time + offsets[a] - offsets[b], board) is not None for time in paths[a].times]
        if any(shared):
            both = Landmarks(paths[a].times[shared], paths[a].points[shared])
            chosen.append(spread_out(both, VIEWS_PER_PAIR) + offsets[a])
    times = np.sort(np.concatenate(chosen))
    return times[np.diff(times, prepend=-np.inf) > 0.01]


def _typical_error(errors: Array) -> float:
    return float(np.median(np.linalg.norm(errors, axis=1)))


def _doubts(cameras: Sequence[Camera], deviations: Sequence[Array], errors: Sequence[float]) -> tuple[str, ...]:
    doubts = []
    for camera, deviation, error in zip(cameras, deviations, errors, strict=True):
        misfit = (f"the corners miss by {error:.1f} pixels in camera '{camera.name}'; check that the board is flat and "
                  "moves slowly, that zoom, focus and stabilisation are locked, and whether the lens needs --fisheye")
        if not error < MAX_ERROR * max(camera.size):
            raise CalibrationError(misfit)
        if error > DOUBTFUL_ERROR * max(camera.size):
            doubts.append(misfit)
        unsure = deviation[LENS][:4].max() / camera.matrix[0, 0] * max(1, error / CORNER_NOISE)
        if unsure > DOUBTFUL_LENS:
            doubts.append(f"the lens of camera '{camera.name}' is known only to {unsure:.1%}; also hold the board near "
                          "it, tilted each way and in every corner of the image")
    return tuple(doubts)
