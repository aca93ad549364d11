from dataclasses import replace

import cv2
import numpy as np
import pytest
from filmed import ScriptedVoter, film, follow, mean_error

from kde_tracker import Tracker


def degrees_between(camera, other):
    return np.degrees(np.linalg.norm(cv2.Rodrigues(camera.rotation.T @ other.rotation)[0]))


def test_a_sound_rig_raises_no_alarm():
    walk = film()
    tracker = walk.tracker()
    for shot in walk.shots:
        tracker.track(shot.images, shot.time)
        assert not tracker.faults


@pytest.mark.parametrize("turn", [(0, 0, 2.5), (2.5, 0, 0)])
def test_a_camera_that_is_calibrated_wrongly_is_named_and_corrected_from_the_person(finder, turn):
    walk = film(seconds=3.0, cameras=4)
    true = walk.scene.cameras["cam02"]
    rotation = true.rotation @ cv2.Rodrigues(np.radians(turn))[0]
    wrong = replace(true, rotation=rotation, translation=-rotation @ true.centre)
    tracker = Tracker(walk.scene.cameras | {"cam02": wrong}, walk.backgrounds)
    assert mean_error(follow(tracker, walk.shots)[-20:], walk.shots[-20:]) < 0.025
    (fault,) = tracker.faults
    assert fault.startswith("cam02 has turned") and degrees_between(tracker.cameras[1], true) < 0.6


def test_a_bumped_camera_of_two_is_corrected_from_its_background():
    walk, views = film(), ["cam01", "cam02"]
    tracker = walk.tracker(views)
    people = follow(tracker, [shot._replace(images={name: shot.images[name] for name in views}) for shot in walk.shots],
                    lambda shot, name, image: np.roll(image, 13 * (name == "cam01" and shot.frame > 10), 1))
    assert mean_error(people[-15:], walk.shots[-15:]) < 0.035
    assert [fault[:16] for fault in tracker.faults] == ["cam01 has turned"]


def test_a_covered_camera_is_left_out_and_named_while_it_lasts():
    walk, faults = film(), []
    tracker = walk.tracker(voting=ScriptedVoter(walk.scene))
    cover = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8), (480, 360))
    for shot in walk.shots:
        people = tracker.track(shot.images | ({"cam01": cover} if 10 < shot.frame < 40 else {}), shot.time)
        faults.append(tracker.faults)
        assert mean_error([people], [shot]) < 0.05
    assert faults[35] == ["cam01 does not show its background, and is left out; uncover it"] and not faults[-1]
