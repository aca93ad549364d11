"""A tiny scene on which the tracker and the voter can run all their code before the first real frame."""

from typing import NamedTuple

import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.body.pose import standing
from kde_tracker.body.posture import REST_ANGLES
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.fitting.optimiser import Posed
from kde_tracker.geometry.camera import LEVEL_ROTATION, Camera, project_points
from kde_tracker.geometry.raster import rasterise
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.proposer import Proposer

SIZE = (320, 240)
FRAMES = 24  # enough for the prior to grow


class Stand(NamedTuple):
    """Somebody standing before a camera."""

    camera: Camera
    room: Image
    image: Image
    hypothesis: Hypothesis
    depth: Array  # metres


def stand() -> Stand:
    posed, room = Posed(standing()._replace(angles=REST_ANGLES), Body()), np.full((SIZE[1], SIZE[0], 3), 128, np.uint8)
    camera = Camera("warm-up", SIZE, Camera.uncalibrated("", SIZE).matrix, rotation=LEVEL_ROTATION.copy(),
                    translation=np.array([0, 0.9, 2.5]))
    depths, faces = np.full(room.shape[:2], np.inf, np.float32), np.zeros(room.shape[:2], np.int32)
    rasterise(project_points(camera.packed, posed.vertices), surface_model().faces, depths, faces)
    image = np.where(np.isfinite(depths)[..., None], np.array([40, 60, 200], np.uint8), room)
    points = posed.joints @ camera.rotation.T + camera.translation
    return Stand(camera, room, image, Hypothesis(points, camera.project(posed.joints), 1.0, presence=9.0), depths)


def warm_up_voter(proposer: Proposer) -> None:
    camera, room, image, *_ = stand()
    cluttered = image.copy()
    cluttered[:len(image) // 4] = 0, 255, 0
    proposer.warm_up([room, image, cluttered, cluttered], camera)


def warm_up(proposer: Proposer | None) -> None:
    from kde_tracker.tracking.tracker import Tracker

    if proposer:
        warm_up_voter(proposer)
    camera, _, image, hypothesis, depth = stand()
    tracker = Tracker([camera], voting=False)
    for frame in range(FRAMES):
        tracker.track({camera.name: image}, frame / 20, depths={camera.name: depth} if frame < 4 else None)
        if frame < 2:
            tracker.suggest(camera.name, [hypothesis], frame / 20)
    tracker.mask(camera.name)
