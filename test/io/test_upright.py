"""Exports stand upright in any world."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from result_samples import joints_of, tracked, write_result

from kde_tracker.body.kinematics import joint_centres, pose_of, state_of
from kde_tracker.body.pose import Pose
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import in_world, rotation_to_up
from kde_tracker.io.bags.reading import open_bag
from kde_tracker.io.calibration import write_calibration
from kde_tracker.io.exports import export_result
from kde_tracker.io.mocap import read_motion
from kde_tracker.io.mocap.retarget import UP_AXES

LYING = cv2.Rodrigues(np.array([0, -np.pi / 2, 0]))[0]


def moved(people, rotation, shift=(0, 0, 0)):
    def move(person):
        position, pelvis, angles = pose_of(person.state)
        pose = Pose(rotation @ position + shift, rotation @ pelvis, angles)
        return replace(person, state=state_of(pose), joints=joint_centres(pose, person.proportions))

    return {frame: move(person) for frame, person in people.items()}


def heights(tmp_path, people, **options):
    """Of each joint in a TRC file, whose y is up."""
    (path,) = export_result(write_result(tmp_path / "a.csv", people), tmp_path / "a.trc", **options)
    return np.genfromtxt(path, delimiter="\t", skip_header=6)[:, 3::3]


@pytest.mark.parametrize(("up", "activity"), [*itertools.product(UP_AXES, ["reaching", "cartwheel"]),
                                              *itertools.product(["z", "-z", "y"], ["lying"])])
def test_the_people_show_which_axis_is_up(tmp_path, caplog, up, activity):
    people = tracked(activity="reaching" if activity == "lying" else activity, frames=range(100))
    people = moved(people, LYING, (3, 2, 0.1)) if activity == "lying" else moved(people, np.eye(3), (3, 2, 0))
    found = heights(tmp_path, moved(people, rotation_to_up(UP_AXES[up]).T))
    np.testing.assert_allclose(found, joints_of(people)[..., 2], atol=1e-3)
    assert (f"up is {up} in" in caplog.text) == (up != "z")


def test_a_cameras_frame_is_levelled_by_the_people(tmp_path):
    people = tracked(activity="reaching")
    found = heights(tmp_path, moved(people, cv2.Rodrigues(np.array([2.0, 0, 0]))[0], (2, 2, 4)))
    np.testing.assert_allclose(np.diff(found, axis=1), np.diff(joints_of(people)[..., 2], axis=1), atol=0.06)


def test_an_axis_or_the_calibration_settles_what_the_people_cannot(tmp_path):
    people, world = moved(tracked(activity="reaching"), LYING, (3, 2, 1)), rotation_to_up(UP_AXES["-y"]).T  # on a bed
    level = replace(Camera.uncalibrated("a", (640, 480)), translation=np.array([0, 1, 4.0]), placed=True)
    write_calibration(tmp_path / "rig.toml", [in_world(level, world)])
    for options in ({"up": "-y"}, {"calibration": tmp_path / "rig.toml"}):
        found = heights(tmp_path, moved(people, world), **options)
        np.testing.assert_allclose(found, joints_of(people)[..., 2], atol=1e-3)


def test_hip_centred_results_are_never_turned(tmp_path):
    people = moved(tracked(activity="reaching", placed=False), LYING)
    np.testing.assert_allclose(heights(tmp_path, people), joints_of(people)[..., 2], atol=1e-3)


def test_bvh_bags_and_priors_are_upright_too(tmp_path):
    people = tracked(activity="reaching")
    result = write_result(tmp_path / "a.csv", moved(people, np.diag([1.0, -1, -1])))
    for name in ("a.bvh", "bag"):
        export_result(result, tmp_path / name)
    for motion in (read_motion(result), read_motion(tmp_path / "a.bvh", up="y")):
        assert motion.rotations[:, 2, 2].min() > 0.8
    bag = open_bag(tmp_path / "bag")
    state = np.array(bag.decoded("/joint_states", next(bag.messages("/joint_states"))[1]).position)
    head = JOINT_NAMES.index("head")
    np.testing.assert_allclose(joint_centres(pose_of(state), people[0].proportions)[head], people[0].joints[head],
                               atol=1e-3)
