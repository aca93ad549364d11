import numpy as np
import pytest

from kde_tracker.synthetic.mesh import Lighting
from kde_tracker.synthetic.motion import random_motion

pytest.importorskip("skimage")
from benchmarks.render.cast import Thing, looped, perform


def test_a_looped_walk_goes_on_without_jumps():
    walk = random_motion(np.random.default_rng(1), 3, 60, "walking")
    longer = looped(walk, 8)
    assert len(longer) == 480
    for before, after in ((walk.angles, longer.angles), (walk.positions, longer.positions)):
        assert np.abs(np.diff(after, axis=0)).max() < 1.3 * np.abs(np.diff(before, axis=0)).max()
    assert np.linalg.norm(longer.positions[-1] - longer.positions[0]) > 4


def test_a_trial_is_led_round_a_circle(shared):
    enters, motion = perform(shared / "data/cmu", 5, 1.0, "07_01", enters=0.5, circle=1.2, at=(1, 0))
    assert enters == 0.5
    assert len(motion) >= 5 * motion.fps
    assert np.allclose(np.linalg.norm(motion.positions[:, :2] - (1, 0), axis=1), 1.2, atol=0.01)


def test_a_thing_slides_along_its_route():
    chair = Thing("chair", [[1, 0, 0], [2, 1, 2]], (50, 50, 50))
    before, halfway, after = (chair.mesh(time, Lighting()).vertices for time in (0, 1.5, 9))
    assert np.allclose(halfway - before, (0.5, 1, 0))
    assert np.allclose(after - before, (1, 2, 0))
