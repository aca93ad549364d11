from dataclasses import replace

import numpy as np
import pytest
from filmed import ScriptedVoter, film, mean_error

from kde_tracker import Body, Camera, Tracker
from kde_tracker.calibration.floor import find_floor
from kde_tracker.errors import InputError
from kde_tracker.synthetic.view import aimed_camera


def walk():
    return film(cameras=1, depth=True)


def follow(tracker, shots, change=lambda shot, depth: depth, images=None):
    return [tracker.track(images or shot.images, shot.time, poses=shot.poses,
                          depths={} if (depth := change(shot, shot.depths["cam01"])) is None else {"cam01": depth})
            for shot in shots]


def scripted(scene, camera=None):
    return Tracker([camera or scene.cameras["cam01"]], voting=ScriptedVoter(scene))


def test_the_floor_is_found_in_depth_and_a_wall_is_not_taken_for_it():
    camera, depth = walk().scene.cameras["cam01"], walk().shots[0].depths["cam01"]
    up, height = find_floor(depth, camera)
    assert np.degrees(np.arccos(up @ camera.rotation[:, 2])) < 1 and abs(height - camera.centre[2]) < 0.04
    assert find_floor(depth * (np.arange(len(depth)) < 60)[:, None].astype(np.uint16), camera) is None


def test_a_depth_camera_with_no_pose_and_no_background_gives_true_size_and_place(finder):
    scene, shots = walk().scene, walk().shots
    true = scene.cameras["cam01"]
    tracker = Tracker([Camera("cam01", true.size, true.matrix, true.distortion, placed=False)])
    people, (found,) = follow(tracker, shots), tracker.cameras
    moved = [shot._replace(joints={0: (shot.joints[0] - true.centre) @ true.rotation.T @ found.rotation + found.centre})
             for shot in shots]
    assert mean_error(people[15:], moved[15:]) < 0.04 and people[-1][0].placed and not tracker.faults
    assert abs(tracker.body(0).height - scene.figures[0].body.height) < 0.04
    assert abs(np.median([person.joints[:, 2].min() for (person,) in people[15:]]) - 0.02) < 0.04


def test_depth_alone_holds_somebody_whose_colours_are_the_rooms():
    room = walk().backgrounds
    assert mean_error(follow(scripted(walk().scene), walk().shots, images=room)[15:], walk().shots[15:]) < 0.06


@pytest.mark.parametrize(("change", "fault"), [
    (lambda shot, depth: depth * (np.random.default_rng(shot.frame).random(depth.shape) < 0.5), None),
    (lambda shot, depth: depth if shot.frame < 20 else None, None),
    (lambda shot, depth: np.where(depth, depth / 1000, np.nan)[::2, ::2], None),
    (lambda shot, depth: np.roll(depth, 25, 1), "does not lie on the people"),
    (lambda shot, depth: depth * np.uint16(4), "another unit")], ids=["holes", "stops", "metres", "unaligned", "unit"])
def test_poor_depth_does_no_harm_and_a_fault_is_named(change, fault):
    tracker = scripted(walk().scene)
    error, without = (mean_error(follow(one, walk().shots[:30], given)[10:], walk().shots[10:30])
                      for one, given in ((tracker, change), (scripted(walk().scene), lambda *_: None)))
    assert error < (without + 0.01 if fault else 0.05)
    assert [fault in found for found in tracker.faults] == [True] * bool(fault)


@pytest.mark.parametrize(("depth", "cause"), [
    (np.ones((360, 480), np.uint8), "uint16 millimetres"), (np.full((360, 640), 2000, np.uint16), "not aligned"),
    (np.full((360, 480), 2000.0), "another unit"), (np.full((360, 480), 2, np.uint16), "another unit")])
def test_what_cannot_be_aligned_depth_is_refused(depth, cause):
    with pytest.raises(InputError, match=cause):
        follow(scripted(walk().scene), walk().shots[:1], lambda *_: depth)


def test_a_camera_that_drives_keeps_its_results_in_the_world():
    def driving(time):
        return aimed_camera("cam01", (320, 240), np.array([3.0, time - 0.5, 1.3]), np.array([0, 0, 0.9]), 260)

    scene = replace(walk().scene, cameras={"cam01": driving(0)}, paths={"cam01": driving}, frames=24)
    shots = list(scene)
    tracker = scripted(scene, replace(Camera.uncalibrated("cam01", (320, 240)), matrix=driving(0).matrix))
    assert mean_error(follow(tracker, shots)[8:], shots[8:]) < 0.035
    with pytest.raises(InputError, match="optical"):
        tracker.track(shots[0].images, 9.0, poses={"cam01": np.eye(4)})


@pytest.mark.parametrize("floor", [-0.59, 0.7])
def test_a_floor_that_is_not_at_zero_is_doubted_and_a_known_size_settles_it(floor):
    scene, shots = walk().scene, walk().shots[:45]
    true, raised = scene.cameras["cam01"], shots[-1]._replace(joints={0: shots[-1].joints[0] + (0, 0, floor)})
    camera = replace(true, translation=true.translation - floor * true.rotation[:, 2])
    for body in (None, Body(scene.figures[0].body.height)):
        tracker = Tracker([camera], walk().backgrounds, body=body, voting=ScriptedVoter(scene))
        (person,) = follow(tracker, shots, lambda *_: None)[-1]
        assert mean_error([[person]], [raised]) < (0.1 if body else 3 * np.linalg.norm(person.deviation[:3]))
        assert ["z = 0" in fault for fault in tracker.faults] == [True]
