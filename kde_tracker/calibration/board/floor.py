"""Find the floor: where the board lay still, face up, lower than anywhere else."""

from collections.abc import Sequence

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.calibration.board.bundle import PER_CAMERA, Bundle, adjust
from kde_tracker.calibration.board.track import BoardTrack
from kde_tracker.calibration.board.views import NORMAL_LENGTH, gather
from kde_tracker.calibration.linking import Landmarks
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import in_world, rotation_to_up, upright_rotation

FLAT = np.cos(np.radians(35))  # against the up that the cameras suggest, which is rough
STILL = 0.02  # metres per second, across the line of sight
SAME_SPOT = 0.08  # metres
LOWEST_CAMERA = 0.15  # metres above the floor
CARRIED_HEIGHT = 1.1  # metres; where people hold a board
MAX_VIEWS = 15


def on_floor(board: Board, cameras: Sequence[Camera], tracks: Sequence[BoardTrack], paths: Sequence[Landmarks],
             offsets: Array) -> tuple[list[Camera], tuple[str, ...]]:
    """The cameras in the frame of the board as it lay, with z up; or in a guessed frame, with a doubt that says so."""
    up = upright_rotation(cameras)[2]
    times = np.concatenate([path.times + offset for path, offset in zip(paths, offsets, strict=True)])
    points = np.concatenate([(path.points - camera.translation) @ camera.rotation
                             for camera, path in zip(cameras, paths, strict=True)])
    centres, normals = points[:, 0], (points[:, 1] - points[:, 0]) / NORMAL_LENGTH
    speeds = np.array([np.median(np.linalg.norm(track.velocity(pick), axis=1)) * depth / camera.matrix[0, 0]
                       for camera, track, path in zip(cameras, tracks, paths, strict=True)
                       for pick, depth in zip(track.picks, path.points[:, 0, 2], strict=True)])
    lying = np.flatnonzero((normals @ up > FLAT) & (speeds < STILL))
    for first in lying[np.argsort(centres[lying] @ up)]:
        centre, normal = centres[first], normals[first]
        lowest_camera = min((camera.centre - centre) @ normal for camera in cameras)
        if np.quantile((centres - centre) @ normal, 0.02) > -SAME_SPOT and lowest_camera > LOWEST_CAMERA:
            there = np.unique(times[lying[np.linalg.norm(centres[lying] - centre, axis=1) < SAME_SPOT]])
            turn, place = _lying_pose(board, cameras, tracks, offsets, there[::len(there) // MAX_VIEWS + 1])
            return [in_world(camera, np.diag([1.0, -1, -1]) @ turn.T, place) for camera in cameras], ()
    origin = np.median(centres, axis=0) - CARRIED_HEIGHT * up
    return [in_world(camera, rotation_to_up(up), origin) for camera in cameras], (
        "the board never lay still on the floor in view, so the floor is a guess: up comes from how the cameras are "
        f"held, and z = 0 is {CARRIED_HEIGHT} m below where the board mostly was. Record again, and end by laying "
        "it down",)


def _lying_pose(board: Board, cameras: Sequence[Camera], tracks: Sequence[BoardTrack], offsets: Array,
                instants: Array) -> tuple[Array, Array]:
    """The board's rotation and place in the world: its axes' median over the instants, each fitted to every camera."""
    bundle, sightings = gather(board, cameras, tracks, offsets, instants)
    looking = [i for i, seen in enumerate(sightings) if len(seen.view)]
    bundle = Bundle([cameras[i] for i in looking], np.zeros(len(looking)), bundle.turns, bundle.places)
    bundle, _ = adjust(bundle, [sightings[i] for i in looking], np.zeros((len(looking), PER_CAMERA), bool))
    normal = np.median(bundle.turns[:, :, 2], axis=0)
    normal /= np.linalg.norm(normal)
    across = np.cross(normal, bundle.turns[0, :, 0])
    across /= np.linalg.norm(across)
    return np.column_stack([np.cross(across, normal), across, normal]), np.median(bundle.places, axis=0)
