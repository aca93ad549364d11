from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.board_scene import BoardScene, random_rig, rig_errors
from kde_tracker.calibration.board.bundle import PER_CAMERA
from kde_tracker.calibration.board.calibrate import calibrate_lenses, calibrate_rig
from kde_tracker.calibration.board.detection import find_corners
from kde_tracker.calibration.board.track import BoardTrack, follow_board, nearest_order
from kde_tracker.calibration.board.views import gather
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.geometry.rig import sees

CHARUCO, CHECKERBOARD = Board(7, 5, 0.11), Board(8, 6, 0.1, None)


def scene_of(board, azimuths=(0, 80, 170), fisheye=False, **options):
    rng = np.random.default_rng(1)
    return BoardScene(rng, board, random_rig(rng, azimuths, (960, 720), fisheye), **options)


def true_corners(scene, camera, time):
    turn, place = scene.pose(time)
    points = scene.board.corners @ turn.T + place
    in_view = sees(camera, points).all() and turn[:, 2] @ (place - camera.centre) > 0.35 * np.linalg.norm(
        place - camera.centre)
    return camera.project(points) if in_view else None


def in_view(scene):
    """Times at which the first camera has the board near and well inside its image."""
    views = ((time, true_corners(scene, scene.cameras[0], time)) for time in np.arange(0, 7, 0.1))
    return [time for time, corners in views
            if corners is not None and (np.abs(corners - (480, 360)) < (390, 280)).all()]


def tracks_of(scene, delays=(0, 0, 0)):
    """Noisy corners, without rendering. Each time that the board comes into view, its numbering is drawn anew."""
    rng, tracks = np.random.default_rng(0), []
    for camera, delay in zip(scene.cameras, delays, strict=False):
        rows, order = [], None
        for time in np.arange(0, scene.seconds, 1 / 15):
            corners = true_corners(scene, camera, time + delay)
            if corners is not None:
                followed = order is not None
                order = order if followed else rng.choice(scene.board.orders)
                rows.append((time, corners[order] + rng.normal(0, 0.05, corners.shape), followed))
            else:
                order = None
        times, corners, followed = map(np.array, zip(*rows, strict=True))
        tracks.append(BoardTrack(camera.name, camera.size, times, corners, followed, np.arange(0, len(times), 3)))
    return tracks


def assert_recovered(rig, scene):
    errors = rig_errors(rig.cameras, scene.cameras)
    assert errors["position_mm"] < 10 and errors["rotation_deg"] < 0.3, errors


@pytest.mark.parametrize("board", [CHARUCO, CHECKERBOARD, Board(6, 4, 0.1, "5x5")], ids=str)
def test_corners_are_found_to_a_tenth_of_a_pixel(board):
    scene = scene_of(board)
    assert in_view(scene)
    for time, image in scene.frames(scene.cameras[0], in_view(scene)[::6]):
        truth = true_corners(scene, scene.cameras[0], time)
        assert np.abs(nearest_order(board, find_corners(board, image), truth) - truth).max() < 0.1


def test_hidden_corners_are_left_out_and_other_boards_are_not_taken():
    scene = scene_of(CHARUCO)
    ((time, image),) = scene.frames(scene.cameras[0], in_view(scene)[:1])
    truth = true_corners(scene, scene.cameras[0], time)
    assert find_corners(Board(5, 7, 0.11), image) is None
    cv2.circle(image, truth[8].astype(int).tolist(), 25, 140, -1)
    assert np.flatnonzero(np.isnan(find_corners(CHARUCO, image)[:, 0])).tolist() == [8]


@pytest.mark.skipif(not hasattr(cv2.aruco, "ArucoDetector"), reason="older OpenCV draws only one layout")
@pytest.mark.parametrize("legacy", [False, True])
def test_both_of_opencvs_layouts_are_read(legacy):
    board = Board(7, 4, 0.05)
    theirs = cv2.aruco.CharucoBoard((7, 4), 0.05, 0.04, board.dictionary)
    theirs.setLegacyPattern(legacy)
    image = np.pad(theirs.generateImage((700, 400)), 50, constant_values=255)
    np.testing.assert_allclose(find_corners(board, image), 100 * board.grid + 49.5, atol=0.1)


def test_a_board_is_followed_when_its_markers_get_too_small():
    picture = np.pad(CHARUCO.picture(), 150, constant_values=255)
    scales = np.geomspace(0.8, 0.2, 50)
    images = [cv2.warpAffine(cv2.GaussianBlur(picture, (0, 0), 1 / scale), np.eye(2, 3) * scale, (480, 400))
              for scale in scales]
    track = follow_board("cam", enumerate(images), CHARUCO)
    assert find_corners(CHARUCO, images[-1]) is None
    assert len(track.times) == 50 and track.followed[1:].all()
    np.testing.assert_allclose(track.corners[-1], 0.2 * (48 * CHARUCO.grid + 149.5), atol=0.3)


@pytest.mark.parametrize("fisheye", [False, True])
def test_derivatives_match_finite_differences(fisheye):
    scene = scene_of(CHARUCO, (0,), fisheye)
    bundle, (seen,) = gather(CHARUCO, scene.cameras, tracks_of(scene), np.zeros(1), [0.5])
    errors, *slopes = bundle.misfit(0, seen)
    numeric = [(bundle.moved(1e-7 * step).misfit(0, seen)[0] - errors) / 1e-7 for step in np.eye(PER_CAMERA + 6)]
    np.testing.assert_allclose(np.concatenate(slopes, axis=2), np.stack(numeric, axis=2), atol=2e-3)


@pytest.mark.parametrize(("board", "fisheye"), [(CHECKERBOARD, False), (Board(6, 6, 0.11, None), True)], ids=str)
def test_a_rig_is_recovered_whichever_way_up_each_camera_takes_the_board(board, fisheye):
    scene, delays = scene_of(board, fisheye=fisheye), (0, 0.02, -2.31)
    rig = calibrate_rig(board, tracks_of(scene, delays), fisheye=fisheye)
    assert_recovered(rig, scene)
    np.testing.assert_allclose(rig.offsets, delays, atol=0.002)


def test_given_lenses_are_kept_and_one_camera_needs_only_the_floor():
    scene = scene_of(CHARUCO, (0,))
    (track,) = tracks_of(scene)
    rig = calibrate_rig(CHARUCO, [replace(track, picks=track.picks[-3:])], scene.cameras)
    assert np.array_equal(rig.cameras[0].matrix, scene.cameras[0].matrix) and not rig.doubts
    assert_recovered(rig, scene)


def test_a_floor_that_was_never_shown_is_called_a_guess():
    scene = scene_of(CHARUCO, (0, 80), lies_down=False)
    assert "floor is a guess" in calibrate_rig(CHARUCO, tracks_of(scene), scene.cameras).doubts[0]


def test_a_camera_that_shares_too_few_views_is_named():
    scene = scene_of(CHARUCO, (0, 80, 220), lies_down=False)
    tracks = tracks_of(scene)
    tracks[2] = replace(tracks[2], times=tracks[2].times + 100)
    with pytest.raises(CalibrationError, match=r"too few shared views: 'cam03'.*'cam01', 'cam02' in 0"):
        calibrate_rig(CHARUCO, tracks, scene.cameras)
    lenses = calibrate_lenses(CHARUCO, tracks[2:]).cameras
    assert not lenses[0].placed
    np.testing.assert_allclose(lenses[0].matrix, scene.cameras[2].matrix, atol=3)


def test_a_lens_seen_only_from_afar_is_doubted():
    scene = scene_of(CHARUCO, (0, 80), close_ups=0, shared=6)
    assert "known only to" in calibrate_lenses(CHARUCO, tracks_of(scene)[:1]).doubts[0]


def test_a_square_in_millimetres_is_refused():
    with pytest.raises(InputError, match="in metres"):
        Board(7, 5, 55)
