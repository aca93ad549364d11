import io
from xml.etree import ElementTree

import numpy as np
import pytest

from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import joint_centres, pose_of
from kde_tracker.body.pose import Proportions
from kde_tracker.body.urdf import joint_names, urdf


@pytest.mark.parametrize(("person_id", "suffix"), [(None, ""), (3, "_person3")])
def test_an_independent_library_finds_our_joint_centres(person_id, suffix):
    yourdfpy = pytest.importorskip("yourdfpy")
    rng = np.random.default_rng(0)
    proportions = Proportions(skeleton.TYPICAL_BONE_OFFSETS * rng.uniform(0.8, 1.2, (skeleton.N_BONES, 3)),
                              skeleton.TYPICAL_JOINT_OFFSETS + rng.normal(0, 0.01, (skeleton.N_JOINTS, 3)))
    robot = yourdfpy.URDF.load(io.BytesIO(urdf(proportions, "map", person_id).encode()), load_meshes=False)
    assert robot.validate()
    assert robot.actuated_joint_names == joint_names(person_id)
    for _ in range(5):
        state = np.concatenate([rng.uniform(-7, 7, 6), rng.uniform(skeleton.LOWER_LIMITS, skeleton.UPPER_LIMITS)])
        robot.update_cfg(dict(zip(joint_names(person_id), state, strict=True)))
        found = [robot.get_transform(f"body_{name}_centre{suffix}", "map")[:3, 3] for name in skeleton.JOINT_NAMES]
        np.testing.assert_allclose(found, joint_centres(pose_of(state), proportions), atol=1e-5)


def test_names_are_unique_and_the_world_frame_stays_text():
    robot = ElementTree.fromstring(urdf(Proportions(), 'a"<b>&'))
    links = [link.get("name") for link in robot.iter("link")]
    joints = [joint.get("name") for joint in robot.iter("joint")]
    assert links[0] == 'a"<b>&'
    assert len(set(links)) == len(links) == len(set(joints)) + 1
