import numpy as np
import pytest
from filmed import error, film, follow, mean_error

from kde_tracker import Tracker, TrackerSettings
from kde_tracker.synthetic.room import Room, furniture
from kde_tracker.synthetic.scene import Scene
from kde_tracker.synthetic.view import camera_ring


def test_a_visitor_enters_leaves_and_returns_under_the_same_id():
    visit = film(("standing",), seconds=10.0, fps=15.0, visitor=True)
    ids, missed, extra = {0: set(), 1: set()}, 0, 0
    for people, shot in zip(follow(visit.tracker(), visit.shots), visit.shots, strict=True):
        for figure in shot.joints:
            near = [person.id for person in people if error(person, shot, figure) < 0.3]
            ids[figure].update(near)
            missed += not near
        extra += sum(person.seen.any() for person in people) > 2
    assert ids == {0: {0}, 1: {1}} and not extra
    assert missed < 2 * 15  # each of the two entries is noticed within a second


def test_no_more_people_are_tracked_than_asked_for():
    pair = film(("standing", "waving"), seconds=0.4)
    counts = [len(follow(pair.tracker(settings=TrackerSettings(max_people=most)), pair.shots)[-1]) for most in (1, 4)]
    assert counts == [1, 2]


def test_somebody_seen_by_one_camera_of_a_rig_is_no_track():
    walk = film()
    assert not any(follow(walk.tracker(), walk.shots[:20],
                          lambda shot, name, image: image if name == "cam01" else walk.backgrounds[name]))


def test_moved_furniture_is_no_track():
    bare, furnished = (film((), seconds=0.1, crate=crate) for crate in (False, True))
    for before, after in ((bare, furnished), (furnished, bare)):
        tracker = before.tracker()
        assert not any(tracker.track(after.shots[0].images, frame / 10) for frame in range(15))


class SlidingChair:
    def mesh(self, time, lighting):
        return furniture("chair", (0.9 - 1.2 * min(time, 1), 1.6), np.radians(250), (50, 60, 190), lighting)

    def joints(self, time):
        return None


@pytest.mark.parametrize("seed", [16, 17])
def test_a_chair_that_slides_close_by_one_camera_of_a_rig_is_no_track(seed):
    rng = np.random.default_rng(seed)
    room = Room.random(rng, reach=(5.5, 5.5, 3.6))
    scene = Scene(camera_ring(rng, (480, 360), [0, 80, 180, 280]), room, [SlidingChair()], frames=45)
    assert not any(follow(Tracker(scene.cameras, scene.backgrounds()), scene))


def test_the_gap_left_by_somebody_in_the_backgrounds_is_no_track():
    walk = film()
    tracker = walk._replace(backgrounds=walk.shots[0].images).tracker()
    assert not any(tracker.track(walk.backgrounds, frame / 30) for frame in range(10))


def test_boxes_that_flicker_over_every_image_neither_stop_a_start_nor_become_people():
    walk, rng = film(), np.random.default_rng(0)

    def boxed(shot, name, image):
        image = image.copy()
        for column, row in rng.integers(0, (460, 340), (20, 2)):
            image[row:row + 35, column:column + 45] = rng.integers(0, 256, 3)
        return image

    assert mean_error(follow(walk.tracker(), walk.shots, boxed)[20:], walk.shots[20:]) < 0.04


def test_somebody_whom_the_users_masks_leave_out_is_not_tracked():
    pair = film(("standing", "waving"), seconds=0.4)
    tracker = pair.tracker(["cam01"])
    for shot in pair.shots:
        column = pair.scene.cameras["cam01"].project(shot.joints[0])[0, 0]
        mask = shot.masks["cam01"] * (np.abs(np.arange(480) - column) < 40)
        (person,) = tracker.track({"cam01": shot.images["cam01"]}, shot.time, masks={"cam01": mask})
        assert abs(person.image_joints["cam01"][0, 0] - column) < 10
