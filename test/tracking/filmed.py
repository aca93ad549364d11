"""Generated scenes for the tracker's tests, rendered once."""

from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker import Tracker
from kde_tracker.synthetic.scene import Scene, make_scene


class Film(NamedTuple):
    scene: Scene
    backgrounds: dict
    shots: list

    def tracker(self, views=None, **options):
        return Tracker([self.scene.cameras[name] for name in views or self.scene.cameras], self.backgrounds, **options)


@cache
def film(activities=("circling",), seconds=2.0, **options):
    scene = make_scene(activities, seconds=seconds, size=(480, 360), cameras=3, **options)
    return Film(scene, scene.backgrounds(), list(scene))


def error(person, shot, figure=0):
    """The mean distance of the joints, in metres."""
    return np.linalg.norm(person.joints - shot.joints[figure], axis=1).mean()


def follow(tracker, shots, change=lambda shot, name, image: image):
    return [tracker.track({name: change(shot, name, image) for name, image in shot.images.items()}, shot.time)
            for shot in shots]


def mean_error(people, shots):
    """Fails unless there is exactly one person in every frame."""
    return np.mean([error(person, shot) for (person,), shot in zip(people, shots, strict=True)])
