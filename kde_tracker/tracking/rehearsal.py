"""A tiny scene on which the tracker can run all its code before the first real frame."""

import numpy as np

from kde_tracker.arrays import Image
from kde_tracker.body.pose import standing
from kde_tracker.body.posture import REST_ANGLES
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.geometry.camera import LEVEL_ROTATION, Camera, project_points
from kde_tracker.geometry.raster import rasterise
from kde_tracker.tracking.ballot import vote
from kde_tracker.tracking.view import View

SIZE = (320, 240)


def rehearsal() -> tuple[list[Camera], Image, dict[str, Image]]:
    """Two cameras, their empty room, and their images of somebody standing."""
    vertices = Body().vertices(standing()._replace(angles=REST_ANGLES))
    room = np.full((SIZE[1], SIZE[0], 3), 128, np.uint8)
    cameras, images = [], {}
    for name, yaw in (("front", np.eye(3)), ("side", np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]))):
        cameras.append(Camera(name, SIZE, Camera.uncalibrated(name, SIZE).matrix, rotation=LEVEL_ROTATION @ yaw,
                              translation=np.array([0, 0.9, 2.5])))
        depths, faces = np.full(room.shape[:2], np.inf), np.zeros(room.shape[:2], np.int32)
        rasterise(project_points(cameras[-1].packed, vertices), surface_model().faces, depths, faces)
        images[name] = np.where(np.isfinite(depths)[..., None], np.array([40, 60, 200], np.uint8), room)
    return cameras, room, images


def rehearse_clutter(view: View, image: Image) -> None:
    """Vote on `image` with a quarter of it covered, twice, as it takes to sift it."""
    cluttered = image.copy()
    cluttered[:len(image) // 4] = 0, 255, 0
    for step in (0.01, 0.02):
        view.see(cluttered, view.time + step)
        vote(view)
