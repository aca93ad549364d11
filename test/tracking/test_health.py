from dataclasses import replace

import cv2
import numpy as np
import pytest
from filmed import ScriptedVoter, film, follow, mean_error

from kde_tracker import Tracker, track_recording
from kde_tracker.errors import CalibrationError
from kde_tracker.io.calibration import write_calibration
from kde_tracker.synthetic.scene import make_scene, write_case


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
    tracker = Tracker(walk.scene.cameras | {"cam02": turned(true, turn)}, walk.backgrounds)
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


def turned(camera, degrees):
    rotation = camera.rotation @ cv2.Rodrigues(np.radians(degrees))[0]
    return replace(camera, rotation=rotation, translation=-rotation @ camera.centre)


def test_two_cameras_that_disagree_say_so_and_their_deviations_cover_the_error():
    walk = film()
    cameras = [walk.scene.cameras["cam01"], turned(walk.scene.cameras["cam02"], (0, 0, 2.0))]
    tracker = Tracker(cameras, walk.backgrounds, voting=ScriptedVoter(walk.scene))
    shots = [shot._replace(images={one.name: shot.images[one.name] for one in cameras}) for shot in walk.shots]
    (person,) = follow(tracker, shots)[-1]
    assert [fault[:24] for fault in tracker.faults] == ["cam01 and cam02 disagree"]
    assert (np.abs(person.joints[0] - shots[-1].joints[0][0]) < 2 * person.deviation[:3]).all()


def test_a_camera_that_runs_a_frame_late_is_named_and_corrected(finder):
    walk = film(seconds=3.0, cameras=4)
    tracker = walk.tracker()
    people = follow(tracker, walk.shots[1:], lambda shot, name, _: walk.shots[shot.frame - (name == "cam03")].images[name])
    assert [fault[:23] for fault in tracker.faults] == ["cam03 shows events late"]
    assert mean_error(people[-20:], walk.shots[-20:]) < 0.02


def test_cameras_that_cannot_be_reconciled_stop_a_recording(finder, tmp_path):
    scene = make_scene(seconds=1.2, size=(320, 240), cameras=2)
    case = write_case(tmp_path, scene)
    write_calibration(case / "calibration.toml", scene.cameras | {"cam02": turned(scene.cameras["cam02"], (20.0, 20, 0))})
    with pytest.raises(CalibrationError, match=r"cam01 and cam02 .* calibrate again"):
        track_recording(case / "videos", tmp_path / "result.csv", calibration=case / "calibration.toml")
