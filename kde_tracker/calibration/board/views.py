"""Poses of the board: from one camera, and as a starting point for a bundle adjustment."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.calibration.board.bundle import Bundle, Sightings
from kde_tracker.calibration.board.track import BoardTrack, nearest_order
from kde_tracker.calibration.linking import Landmarks
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.geometry.camera import Camera

NORMAL_LENGTH = 0.4  # metres
SAME_PLACE = 0.02  # metres


def _poses(board: Board, camera: Camera, corners: Array) -> list[tuple[Array, Array, float]]:
    """Rotation and translation from board to camera, and the misfit in pixels, for both ways that a plane may tilt."""
    seen = np.isfinite(corners[:, 0])
    rays = np.ascontiguousarray(camera.rays(corners[seen])[:, :2])
    poses = []
    # IPPE gives both tilts but fails on a board that faces the camera squarely; SQPnP gives one, always.
    for method in (cv2.SOLVEPNP_IPPE, cv2.SOLVEPNP_SQPNP):
        try:
            _, turns, shifts, _ = cv2.solvePnPGeneric(board.corners[seen], rays, np.eye(3), np.zeros(5), flags=method)
        except cv2.error:  # corners too close together
            continue
        for turn, shift in zip(turns, shifts, strict=True):
            rotation = cv2.Rodrigues(turn)[0]
            local = board.corners[seen] @ rotation.T + shift.ravel()
            misfit = np.linalg.norm(local[:, :2] / local[:, 2:] - rays, axis=1).mean() * camera.matrix[0, 0]
            if np.isfinite(misfit):
                poses.append((rotation, shift.ravel(), float(misfit)))
    return poses or [(np.eye(3), np.array([0.0, 0, 1]), float(max(camera.size)))]


def board_pose(board: Board, camera: Camera, corners: Array) -> tuple[Array, Array, float]:
    """The best rotation and translation from board to camera, and the mean misfit in pixels."""
    return min(_poses(board, camera, corners), key=lambda pose: pose[2])


def board_landmarks(board: Board, camera: Camera, track: BoardTrack) -> Landmarks:
    """The board's centre, and a point straight in front of it. Neither depends on which way up it was taken to be."""
    poses = [board_pose(board, camera, corners) for corners in track.corners[track.picks]]
    return Landmarks(track.times[track.picks],
                     np.array([[centre, centre - NORMAL_LENGTH * turn[:, 2]] for turn, centre, _ in poses]))


def spread_out(path: Landmarks, count: int) -> Array:
    """The times of up to `count` views, each as unlike the earlier ones as can be."""
    centres, normals = path.points[:, 0], path.points[:, 1] - path.points[:, 0]
    ranges = np.linalg.norm(centres, axis=1, keepdims=True)
    looks = np.hstack([centres / ranges, 0.5 * np.log(ranges), normals])  # near views differ most, and tell most
    chosen, gaps = [int(ranges.argmin())], np.full(len(looks), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.linalg.norm(looks - looks[chosen[-1]], axis=1))
        if gaps.max() < SAME_PLACE:
            break
        chosen.append(int(gaps.argmax()))
    return path.times[sorted(chosen)]


def gather(board: Board, cameras: Sequence[Camera], tracks: Sequence[BoardTrack], offsets: Array,
           instants: Iterable[float]) -> tuple[Bundle, list[Sightings]]:
    """A first pose of the board at each instant, and what each camera saw then, its corners numbered alike."""
    turns: list[Array] = []
    places = []
    rows: list[list[Array]] = [[np.empty((0, 8))] for _ in cameras]
    for time in instants:
        sights = {i: np.hstack(seen) for i, track in enumerate(tracks)
                  if (seen := track.at(time - offsets[i], board))}
        options = []
        for i, sight in sights.items():
            for rotation, translation, _ in _poses(board, cameras[i], sight[:, :2]):
                turn = cameras[i].rotation.T @ rotation
                place = (translation - cameras[i].translation) @ cameras[i].rotation
                pixels = {j: cameras[j].project(board.corners @ turn.T + place) for j in sights}
                ordered = {j: nearest_order(board, sights[j], pixels[j]) for j in sights}
                # A rough rig shifts the whole board in the other views; its shape still tells the tilt.
                misfit = sum(np.nanstd(ordered[j][:, :2] - pixels[j], axis=0).sum() for j in sights)
                options.append((misfit, turn, place, ordered))
        if options:
            _, turn, place, ordered = min(options, key=lambda option: option[0])
            for i, sight in ordered.items():
                table = np.column_stack([np.full(len(sight), len(turns)), board.corners, sight])
                rows[i].append(table[np.isfinite(sight[:, 0])])
            turns.append(turn)
            places.append(place)
    tables = [np.concatenate(each) for each in rows]
    return (Bundle(list(cameras), np.zeros(len(cameras)), np.array(turns), np.array(places)),
            [Sightings(table[:, 0].astype(int), table[:, 1:4], table[:, 4:6], table[:, 6:]) for table in tables])
