"""Generated scenes for the tracker's tests, rendered once."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from kde_tracker import Tracker
from kde_tracker.synthetic.scene import Scene, make_scene
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.proposer import Proposer


@cache
def shipped_voter():
    return Proposer()


class ScriptedVoter:
    """Votes noisily for the scene's own joints, as `change(time, figure, joints)` leaves them; None hides them."""

    def __init__(self, scene, change=lambda time, figure, joints: joints):
        self.scene, self.change, self.rng = scene, change, np.random.default_rng(0)

    def propose(self, image, camera, time, request, mask=None):
        hypotheses, name = [], camera.name
        true = self.scene.paths[name](time) if name in self.scene.paths else self.scene.cameras[name]
        for number, figure in enumerate(self.scene.figures):
            joints = self.change(time, number, figure.joints(time))
            if joints is not None:
                joints = joints + self.rng.normal(0, 0.015, joints.shape)
                points = (joints @ true.rotation.T + true.translation) * 1.7 / figure.body.height
                points[:, 2] += points[0, 2] * (camera.matrix[0, 0] / true.matrix[0, 0] - 1)  # through a guessed lens
                hypotheses.append(Hypothesis(points, true.project(joints), 1.0, np.tile((0.02, 0.04), (len(joints), 1)),
                                             person=number, presence=5.0))
        return hypotheses

    def reset(self, relearn_background):
        pass


class Film(NamedTuple):
    scene: Scene
    backgrounds: dict
    shots: list

    def tracker(self, views=None, **options):
        options["voting"] = options["voting"] if "voting" in options else shipped_voter()
        return Tracker([self.scene.cameras[name] for name in views or self.scene.cameras], self.backgrounds, **options)


@cache
def film(activities=("circling",), seconds=2.0, cameras=3, depth=False, **options):
    scene = replace(make_scene(activities, seconds=seconds, size=(480, 360), cameras=cameras, **options), depth=depth)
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
