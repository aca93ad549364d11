from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from benchmarks.board_scene import random_rig, rig_errors
from kde_tracker.calibration.walk.calibrate import calibrate_from_walk
from kde_tracker.calibration.walk.outline import CENTROID, HEAD, outlines_of
from kde_tracker.errors import CalibrationError, InputError

HEIGHT = 1.8
CAMERAS = random_rig(np.random.default_rng(0), (0, 100, 210), (640, 480), distance=4.2)
LENSES = [replace(camera, rotation=np.eye(3), translation=np.zeros(3), placed=False) for camera in CAMERAS]


def balls(time, roam):
    """Centres and radii of a snowman with two stepping feet."""
    x, y = roam * np.sin(1.1 * time), roam * np.sin(0.7 * time + 1 + 0.3 * np.sin(2 * time))
    stride = 6 * time + 2 * np.sin(0.9 * time)
    feet = [(x + 0.2 * side * np.cos(stride), y + 0.1 * side, 0.05 + 0.15 * max(side * np.sin(stride), 0), 0.05)
            for side in (-1, 1)]
    trunk = [(x, y, z, 0.15) for z in np.arange(0.3, 1.45, 0.14)]
    return np.array([(x, y, HEIGHT - 0.11 - 0.04 * np.sin(stride) ** 2, 0.1), *trunk, *feet])


def figure(camera, time, roam=1.1):
    spheres, mask = balls(time, roam), np.zeros(camera.size[::-1], np.uint8)
    for *centre, radius in spheres:
        sight = (centre - camera.centre) / np.linalg.norm(centre - camera.centre)
        across = np.linalg.svd(sight[None])[2][1:]
        turns = np.linspace(0, 2 * np.pi, 24)
        rim = camera.project(centre + radius * np.column_stack([np.cos(turns), np.sin(turns)]) @ across)
        cv2.fillConvexPoly(mask, np.round(16 * rim).astype(np.int32), 1, shift=4)
    return cv2.findNonZero(mask).reshape(-1, 2)


@cache
def outlines(index, delay=0.0, roam=1.1):
    return outlines_of(LENSES[index], ((time, figure(CAMERAS[index], time + delay, roam))
                                       for time in np.arange(0, 8, 0.05)))


@pytest.mark.parametrize("delays", [(0.0, 0.0), (0.0, 0.0, 0.03), (0.0, 1.52)])
def test_poses_floor_scale_and_offsets_are_recovered(delays):
    rig = calibrate_from_walk(LENSES[:len(delays)], [outlines(*each) for each in enumerate(delays)], HEIGHT)
    errors = rig_errors(rig.cameras, CAMERAS[:len(delays)], scale=True)
    assert errors["position_mm"] < 50 and errors["rotation_deg"] < 0.7 and abs(errors["scale_percent"]) < 2, errors
    np.testing.assert_allclose(rig.offsets, delays, atol=0.005)
    assert not rig.doubts


def test_somebody_who_stays_on_the_spot_gives_no_rig():
    with pytest.raises(CalibrationError, match="'cam02'"):
        calibrate_from_walk(LENSES[:2], [outlines(0, roam=0.0), outlines(1, roam=0.0)], HEIGHT)


def test_a_camera_that_saw_nobody_is_named():
    with pytest.raises(CalibrationError, match="'cam02' saw one whole person in 0 frames"):
        calibrate_from_walk(LENSES[:2], [outlines(0, 0.0), outlines_of(LENSES[1], [])], HEIGHT)


def test_a_height_in_centimetres_is_refused():
    with pytest.raises(InputError, match="in metres"):
        calibrate_from_walk(LENSES, [], 180)


def test_a_figure_cut_at_the_legs_keeps_its_head_and_loses_its_centroid():
    pixels = figure(CAMERAS[0], 0.0)
    pixels += (0, 500 - pixels[:, 1].max())
    cut = outlines_of(LENSES[0], [(0.0, pixels[pixels[:, 1] < 480])])
    assert np.isfinite(cut.marks[0, HEAD]).all() and np.isnan(cut.marks[0, CENTROID]).all() and cut.cut.any()
