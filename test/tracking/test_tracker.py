import logging
import threading
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from filmed import ScriptedVoter, error, film, follow, mean_error, shipped_voter
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_info, threadpool_limits

from kde_tracker import STATE_NAMES, Body, Camera, Tracker, TrackerSettings
from kde_tracker.body.kinematics import joint_centres, pose_of
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.rig import in_world

GOOD = 0.03  # metres


def test_a_person_is_found_at_once_and_followed():
    walk = film()
    tracker = walk.tracker()
    people = follow(tracker, walk.shots)
    assert mean_error(people, walk.shots) < 0.02
    (person,), (before,) = people[-1], people[-2]
    assert person.id == 0 and person.seen.mean() > 0.8 and (person.deviation > 0).all()
    assert np.allclose(joint_centres(pose_of(person.state), person.proportions), person.joints)
    assert person.velocity[:6] == pytest.approx((person.state - before.state)[:6] * 30, abs=0.3)
    assert tracker.body(0).height == pytest.approx(walk.scene.figures[0].body.height, abs=0.04)
    for name, true in walk.shots[-1].masks.items():
        assert np.count_nonzero(tracker.mask(name) & true) / np.count_nonzero(tracker.mask(name) | true) > 0.85


def test_two_runs_give_the_same_result():
    first, second = (follow(film().tracker(), film().shots[:15])[-1][0] for _ in range(2))
    assert np.array_equal(first.state, second.state)


def test_tracking_leaves_the_threads_of_blas_as_they_were():
    with threadpool_limits(2, "blas"):
        before = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
        follow(film().tracker(), film().shots[:3])
        after = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
    assert Counter(after) >= Counter(before)  # the voter may have loaded one more


def test_an_empty_room_has_nobody_in_it():
    tracker = film().tracker()
    assert not any(tracker.track(film().backgrounds, frame / 30) for frame in range(10)) and tracker.searching


def test_a_hidden_person_is_inferred_for_half_a_second_then_lost_and_known_again():
    walk = film()
    people = follow(walk.tracker(), walk.shots,
                    lambda shot, name, image: walk.backgrounds[name] if 20 <= shot.frame < 45 else image)
    assert all(len(found) == 1 and not found[0].seen.any() for found in people[20:34])
    assert people[33][0].deviation.mean() > 2 * people[19][0].deviation.mean()
    assert not any(people[36:45])
    assert mean_error(people[51:], walk.shots[51:]) < GOOD and people[-1][0].id == 0


@pytest.mark.parametrize("change", [
    lambda shot, name, image: np.zeros_like(image) if name == "cam01" and 10 < shot.frame < 30 else image,
    lambda shot, name, image: cv2.convertScaleAbs(image, alpha=0.7 if shot.frame > 15 else 1),
    lambda shot, name, image: cv2.resize(image, (720, 540)) if name == "cam02" else image,
    lambda shot, name, image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
], ids=["covered camera", "dimmed light", "another size", "four channels"])
def test_tracking_holds_through(change):
    shots = film().shots[:40]
    assert mean_error(follow(film().tracker(), shots, change), shots) < GOOD


def test_grey_cameras_work():
    walk = film()
    grey = {name: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for name, image in walk.backgrounds.items()}
    people = follow(Tracker(walk.scene.cameras, grey), walk.shots,
                    lambda shot, name, image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    assert mean_error(people[20:], walk.shots[20:]) < 0.05


def test_each_view_is_fitted_at_its_own_stamp():
    walk, errors = film(), []
    for honest in (True, False):
        tracker, people = walk.tracker(), []
        for shot, later in zip(walk.shots, walk.shots[1:], strict=False):
            stamps = {"cam02": later.time} if honest else None
            people.append(tracker.track(shot.images | {"cam02": later.images["cam02"]}, shot.time, stamps=stamps))
        errors.append(mean_error(people[10:], walk.shots[10:-1]))
    assert errors[0] < min(0.9 * errors[1], GOOD)


def test_masks_drive_the_fit_without_backgrounds():
    shots, tracker = film().shots[:25], Tracker(film().scene.cameras)
    assert mean_error([tracker.track(shot.images, shot.time, masks=shot.masks) for shot in shots], shots) < GOOD


def test_results_are_in_the_calibrations_world_whichever_way_is_up():
    walk, turn = film(), Rotation.from_euler("x", 90, degrees=True).as_matrix()
    tracker = Tracker([in_world(camera, turn) for camera in walk.scene.cameras.values()], walk.backgrounds)
    (person,) = follow(tracker, walk.shots[:15])[-1]
    assert error(replace(person, joints=person.joints @ turn), walk.shots[14]) < GOOD
    assert np.allclose(joint_centres(pose_of(person.state), person.proportions), person.joints)


def test_a_given_body_keeps_its_lengths():
    body = film().scene.figures[0].body
    people = follow(film().tracker(body=body), film().shots[:10])
    assert all(person.settled and person.proportions is body.proportions for (person,) in people)


@pytest.mark.parametrize("calibrated", [True, False])
def test_one_camera_gives_the_pose_and_a_position_only_if_calibrated(calibrated):
    walk = film()
    camera = walk.scene.cameras["cam01"] if calibrated else Camera.uncalibrated("cam01", (480, 360))
    tracker = Tracker([camera], walk.backgrounds)
    (person,) = [tracker.track({"cam01": shot.images["cam01"]}, shot.time) for shot in walk.shots][-1]
    true = walk.shots[-1].joints[0]
    assert np.linalg.norm(person.image_joints["cam01"] - walk.scene.cameras["cam01"].project(true), axis=1).mean() < 6
    assert person.placed == calibrated
    assert np.linalg.norm(person.joints[0] - true[0] * calibrated) <= 0.3 * calibrated


def test_a_voter_elsewhere_can_start_the_track():
    walk = film()
    tracker = walk.tracker(voting=False)
    assert not any(follow(tracker, walk.shots[:3]))
    for name, camera in walk.scene.cameras.items():
        tracker.suggest(name, shipped_voter().propose(walk.shots[2].images[name], camera, 0.07), 0.07)
    assert mean_error(follow(tracker, walk.shots[4:20])[5:], walk.shots[9:20]) < GOOD and not tracker.searching


def test_live_frames_never_wait_for_the_voter_and_a_late_answer_still_starts_the_track():
    walk, released, threads = film(), threading.Event(), set()

    def held(time, figure, joints):
        threads.add(threading.current_thread())
        released.wait(60)
        return joints

    tracker = walk.tracker(["cam01"], voting=ScriptedVoter(walk.scene, held), live=True)
    lone = [shot._replace(images={"cam01": shot.images["cam01"]}) for shot in walk.shots]
    assert not any(follow(tracker, lone[:20]))
    released.set()
    tracker._exchange._pending[0].result.result(60)
    (person,) = follow(tracker, lone[20:21])[0]
    assert np.abs(person.image_joints["cam01"] - walk.scene.cameras["cam01"].project(lone[20].joints[0])).mean() < 4
    assert threading.current_thread() not in threads


def test_a_caller_may_reuse_the_array_of_an_image():
    walk, buffer = film(), np.empty((360, 480, 3), np.uint8)

    def reused(shot):
        buffer[:] = shot.images["cam01"]
        return buffer

    results = [[tracker.track({"cam01": image_of(shot)}, shot.time) for shot in walk.shots[:15]][-1][0].state
               for tracker, image_of in ((walk.tracker(["cam01"]), reused),
                                         (walk.tracker(["cam01"]), lambda shot: shot.images["cam01"]))]
    assert np.array_equal(*results)


def test_a_person_is_followed_by_a_camera_that_pans_and_shakes():
    walk, misses = film(), []
    tracker = Tracker([Camera.uncalibrated("cam01", (320, 280))])
    for shot in walk.shots:
        corner = np.array([10 + 2 * shot.frame, 40 + 12 * np.sin(shot.frame / 3)]).astype(int)
        (person,) = tracker.track({"cam01": shot.images["cam01"][corner[1]:, corner[0]:][:280, :320]}, shot.time)
        misses.append(person.image_joints["cam01"] + corner - walk.scene.cameras["cam01"].project(shot.joints[0]))
    assert person.id == 0 and np.linalg.norm(misses, axis=2).mean() < 6


def test_a_cut_ends_the_track_at_once_and_the_next_person_is_found():
    before, after = film(), film(("gesturing",), seconds=1.0, seed=5)
    tracker = Tracker([Camera.uncalibrated("cam01", (480, 360))])
    for shot in before.shots[:20]:
        assert tracker.track({"cam01": shot.images["cam01"]}, shot.time)
    for shot in after.shots[:15]:
        people = tracker.track({"cam01": shot.images["cam01"]}, 20 / 30 + shot.time)
        true = after.scene.cameras["cam01"].project(shot.joints[0])
        assert all(np.linalg.norm(person.image_joints["cam01"] - true, axis=1).mean() < 8 for person in people)
    assert people


def test_legs_out_of_view_are_inferred_and_stay_calm():
    talk = film(("handling",), seconds=2.0)
    true = [talk.scene.cameras["cam01"].project(shot.joints[0]) for shot in talk.shots]
    height, knees = int(true[0][0, 1]), [STATE_NAMES.index(f"{side}_knee_flexion") for side in ("left", "right")]
    tracker = Tracker([Camera.uncalibrated("cam01", (480, height))])
    people = [tracker.track({"cam01": shot.images["cam01"][:height]}, shot.time)[0] for shot in talk.shots]
    shown = true[0][:, 1] < height - 20
    assert np.mean([np.linalg.norm(person.image_joints["cam01"] - pixels, axis=1)[shown]
                    for person, pixels in zip(people, true, strict=True)]) < 6
    assert not any(person.seen[true[0][:, 1] > height + 20].any() for person in people)
    assert np.degrees(np.abs(np.diff([person.state[knees] for person in people[5:]], axis=0))).max() < 5
    assert np.degrees(people[-1].deviation[knees]).min() > 15


def test_angles_that_nothing_measures_rest_and_say_so():
    people = [person for (person,) in follow(film().tracker(), film().shots[:20])]
    wrists = [index for index, name in enumerate(STATE_NAMES) if name.endswith(("pronation", "wrist_flexion"))]
    assert not np.ptp([person.state[wrists] for person in people], axis=0).any()
    assert np.degrees(people[-1].deviation[wrists]).min() > 20


def test_the_motion_prior_carries_a_walker_through_a_blackout():
    walk = film()

    def drift(weight):
        tracker = walk.tracker(voting=ScriptedVoter(walk.scene, lambda time, _, joints: joints if time < 1 else None),
                               settings=TrackerSettings(prior_weight=weight))
        people = follow(tracker, walk.shots[:43], lambda shot, name, image: image * (shot.frame < 32))
        return mean_error(people[38:], walk.shots[38:43])

    assert drift(1.0) < 0.7 * drift(0.0)


@pytest.mark.parametrize("views", [["cam01"], ["cam01", "cam02", "cam03"]])
def test_with_backgrounds_no_weights_are_needed(views, tmp_path):
    walk = film()
    tracker = walk.tracker(views, voting=True, settings=TrackerSettings(descriptor_weights=str(tmp_path)))
    people = [tracker.track({name: shot.images[name] for name in views}, shot.time) for shot in walk.shots]
    assert mean_error(people[20:], walk.shots[20:]) < (GOOD if len(views) > 1 else 0.15)


def test_without_the_network_the_room_is_learned_while_it_is_empty(tmp_path, caplog):
    walk = film()
    tracker = Tracker(walk.scene.cameras, settings=TrackerSettings(descriptor_weights=str(tmp_path)))
    with caplog.at_level(logging.WARNING):
        assert not tracker.track(walk.backgrounds, -1.0)
    assert "taken for the empty room" in caplog.text
    assert mean_error(follow(tracker, walk.shots[:20])[6:], walk.shots[6:20]) < GOOD


def test_bad_input_is_refused_with_its_cause_and_the_track_lives_on():
    walk = film()
    tracker, images = walk.tracker(), walk.shots[5].images
    follow(tracker, walk.shots[:5])
    for bad, time, kind, cause in [
        (images, walk.shots[4].time, InputError, "does not come after"), (images, np.nan, InputError, "nan"),
        (list(images.values()), 9, InputError, "by camera name"),
        (images | {"garden": images["cam01"]}, 9, CalibrationError, "no camera 'garden'.*cam01"),
        (images | {"cam02": images["cam02"][:300]}, 9, CalibrationError, "480x360.*480x300"),
        (images | {"cam02": images["cam02"] / 255}, 9, InputError, "float64"),
        (images | {"cam02": None}, 9, InputError, "NoneType"),
    ]:
        with pytest.raises(kind, match=cause):
            tracker.track(bad, time)
    assert mean_error(follow(tracker, walk.shots[5:10]), walk.shots[5:10]) < GOOD
    with pytest.raises(InputError, match="no person 7"):
        tracker.body(7)
    with pytest.raises(CalibrationError, match="poses of a, b are unknown"):
        Tracker([Camera.uncalibrated(name, (64, 64)) for name in "ab"])
    with pytest.raises(InputError, match="height is 175"):
        TrackerSettings(height=175)


def test_the_callers_prior_and_images_are_left_alone():
    walk = film()
    prior, image = walk.tracker().prior, walk.shots[3].images["cam01"].copy()
    tracker = walk.tracker(prior=prior, body=Body(walk.scene.figures[0].body.height))
    follow(tracker, walk.shots)
    assert len(tracker.prior) > len(prior) == prior.trained and np.array_equal(image, walk.shots[3].images["cam01"])
