"""People as a tracker gives them, and result files of them."""

import numpy as np

from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.skeleton import N_JOINTS, N_STATE
from kde_tracker.body.surface import Body
from kde_tracker.io.results import ResultWriter
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.tracking.person import Person

SETTLING = 6  # frames in which the lengths still change


def tracked(person_id=0, frames=range(40), activity="cartwheel", times=None, placed=True):
    """{frame: Person}, at 30 frames per second unless `times` says otherwise."""
    rng = np.random.default_rng(person_id)
    motion = random_motion(rng, 4, 30, activity)
    bodies = [Body.random(rng) for _ in range(SETTLING + 1)]
    people, state = {}, None
    for row, frame in enumerate(frames):
        pose = motion.pose(frame)
        pose = pose._replace(position=(pose.position + np.array([0, person_id, 0])) * placed)
        state, proportions = state_of(pose, state), bodies[min(row, SETTLING)].proportions
        people[frame] = Person(person_id, frame / 30 if times is None else times[row], state, np.zeros(N_STATE),
                               rng.uniform(0.01, 0.1, N_STATE), joint_centres(pose, proportions),
                               rng.random(N_JOINTS) < 0.9, proportions, row >= SETTLING, placed, {})
    return people


def write_result(path, *tracks):
    with ResultWriter(path) as writer:
        for frame in sorted(set().union(*tracks)):
            writer.write(frame, [track[frame] for track in tracks if frame in track])
    return path


def joints_of(track):
    return np.array([person.joints for person in track.values()])
