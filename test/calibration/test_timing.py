import cv2
import numpy as np
import pytest

from benchmarks.board_scene import random_rig
from kde_tracker.calibration.check.timing import check_timing
from kde_tracker.calibration.timing import Flow, combine_offsets, match_pairs, measure_flow
from kde_tracker.geometry.rig import nudged

FPS = 30
CAMERAS = random_rig(np.random.default_rng(0), (0, 100, 210), (640, 480))


def flow_of(camera, delay=0.0, fps=FPS, repeats=False):
    """Six limbs that swing, each a cloud of points; every camera sees other points of them."""
    rng, own = np.random.default_rng(0), np.random.default_rng(list(camera.name.encode()))
    rates = np.full((6, 3, 4), 2 * np.pi) if repeats else rng.uniform(2, 12, (6, 3, 4))
    phases, homes = rng.uniform(0, 7, (6, 3, 4)), rng.uniform((-0.3, -0.3, 0.2), (0.3, 0.3, 1.6), (6, 3))
    times = np.arange(0, 5, 1 / fps)
    cloud = own.normal(0, 0.04, (len(times), 6, 15, 3))
    now, soon = (camera.project((homes + 0.06 * np.sin(rates * at[:, None, None, None] + phases).sum(3))[:, :, None]
                                + cloud) for at in (times + delay, times + delay + 0.001))
    return Flow(times, np.repeat(np.arange(len(times)), 90), now, (soon - now) / 0.001 + own.normal(0, 20, now.shape))


@pytest.mark.parametrize(("delay", "fps"), [(0.0, 30), (0.012, 30), (-0.085, 30), (1.234, 60)])
def test_one_cameras_offset_is_found_within_its_stated_error(delay, fps):
    flows = [flow_of(CAMERAS[0]), flow_of(CAMERAS[1], delay, fps), flow_of(CAMERAS[2])]
    for offset, true in zip(combine_offsets(match_pairs(CAMERAS, flows), 3), (0, delay, 0), strict=True):
        assert abs(offset.seconds - true) < 3 * offset.deviation < 0.6 / FPS


def test_motion_that_repeats_cannot_tell():
    assert combine_offsets(match_pairs(CAMERAS, [flow_of(each, repeats=True) for each in CAMERAS]), 3) == [None] * 3


def test_a_camera_of_another_take_cannot_tell_and_the_rest_can():
    flows = [flow_of(CAMERAS[0], 100), flow_of(CAMERAS[1]), flow_of(CAMERAS[2])]
    assert [offset is None for offset in combine_offsets(match_pairs(CAMERAS, flows), 3)] == [True, False, False]


def test_a_bumped_camera_is_not_taken_for_a_late_one():
    bumped = [*CAMERAS[:2], nudged(CAMERAS[2], np.radians([2, 0, 0, 0, 0, 0]))]
    findings = check_timing(bumped, [flow_of(each) for each in CAMERAS], {}, 1 / FPS, lambda offsets: [])
    faults = [finding for finding in findings if finding.level != "ok"]
    assert [(fault.topic, fault.message[:5]) for fault in faults] == [("calibration", "cam03")]


def test_flow_is_in_pixels_of_the_full_image_per_second():
    texture = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 12), np.uint8), (200, 200))
    images = np.full((3, 720, 960), 100, np.uint8)
    for i, image in enumerate(images):
        image[100 + 4 * i:300 + 4 * i, 500:700] = texture
    flow = measure_flow(zip((0, 0.1, 0.2), images, strict=True))
    np.testing.assert_allclose(flow.times, (0.05, 0.15))
    np.testing.assert_allclose(np.median(flow.velocities, axis=0), (0, 40), atol=3)
    np.testing.assert_allclose(flow.pixels.mean(axis=0), (600, 204), atol=15)
