"""Poses from one camera's images, with no tracker: what the pose_voter node runs."""

import itertools

import cv2
import numpy as np

from kde_tracker.appearance.palette import Palettes
from kde_tracker.arrays import Image
from kde_tracker.geometry.camera import Camera
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.ballot import GUISES, vote
from kde_tracker.tracking.first_look import FirstLook
from kde_tracker.tracking.inputs import checked_image
from kde_tracker.tracking.rehearsal import rehearsal, rehearse_clutter
from kde_tracker.tracking.view import View
from kde_tracker.voting.hypothesis import Hypothesis


class Proposer:
    """Keeps the camera's background up to date, and votes on what differs from it."""

    def __init__(self, camera: Camera, background: Image | None, settings: TrackerSettings | None = None) -> None:
        first_look = FirstLook((settings or TrackerSettings()).descriptor_weights)
        self._view = View(camera, background, 0, Palettes(1, 1), first_look)
        self._guises = itertools.cycle(GUISES)

    def propose(self, image: Image, time: float) -> list[Hypothesis]:
        """Rival poses of everybody in `image`. `time` is in seconds."""
        view = self._view
        view.see(checked_image(image, f"the image of '{view.camera.name}'"), time, searching=True)
        hypotheses = vote(view, guise=next(self._guises))
        occupied = np.zeros(view.survey.shape, np.uint8)
        for hypothesis in hypotheses:
            points = hypothesis.pixels * occupied.shape[1] / view.camera.size[0]
            cv2.fillConvexPoly(occupied, cv2.convexHull(points.astype(np.int32)), 1)
        view.keep_up({}, occupied=cv2.dilate(occupied, np.ones((5, 5), np.uint8)) > 0)
        return hypotheses

    def reset(self, relearn_background: bool = True) -> None:
        self._view.forget(relearn_background)

    def warm_up(self) -> None:
        """Compile and load now what the first image would wait for."""
        cameras, room, images = rehearsal()
        understudy = Proposer(cameras[0], room)
        understudy.propose(images[cameras[0].name], 0.0)
        rehearse_clutter(understudy._view, images[cameras[0].name])
