import numpy as np
import pytest
from filmed import ScriptedVoter, film

from kde_tracker import Tracker, TrackerSettings
from kde_tracker.errors import InputError
from kde_tracker.geometry.box import Box


def presences(tracker, images):
    return [(tracker.track(views, frame / 30), tracker.presence)[1] for frame, views in enumerate(images)]


@pytest.mark.parametrize(("voted", "state"), [(True, "tracking"), (False, "something unexplained")])
def test_a_room_is_empty_only_while_nobody_is_in_it_even_if_the_voter_misses_them(voted, state):
    walk = film()
    voter = ScriptedVoter(walk.scene, lambda time, figure, joints: joints if voted and 1 <= time < 2 else None)
    found = presences(walk.tracker(voting=voter),
                      [walk.backgrounds] * 30 + [shot.images for shot in walk.shots[30:]] + [walk.backgrounds] * 75)
    assert set(found[5:30]) == set(found[-5:]) == {"empty"} and "empty" not in found[39:60] and found[59] == state


def test_a_covered_or_silent_camera_cannot_see():
    walk = film()
    for cam01 in ({"cam01": np.zeros((360, 480, 3), np.uint8)}, {}):
        views = {name: image for name, image in walk.backgrounds.items() if name != "cam01"} | cam01
        tracker = walk.tracker(voting=ScriptedVoter(walk.scene, lambda *_: None))
        assert presences(tracker, [walk.backgrounds] * 5 + [views] * 20)[-1] == "cannot see"


def test_only_those_in_the_workspace_are_tracked():
    pair = film(("marching", "waving"), seconds=1.0)
    tracker = pair.tracker(voting=ScriptedVoter(pair.scene), settings=TrackerSettings(workspace="[-2,0.5,0, 2,3,3]"))
    (person,) = [tracker.track(shot.images, shot.time) for shot in pair.shots][-1]
    assert np.linalg.norm(person.joints[0] - pair.shots[-1].joints[1][0]) < 0.1
    for text in ("1,2,3", "0,0,0,1,1,-1", "a,b,c,d,e,f"):
        with pytest.raises(InputError, match="six numbers"):
            Tracker(pair.scene.cameras, voting=False, settings=TrackerSettings(workspace=text))


def test_a_ray_crosses_a_box_if_some_point_on_it_is_inside():
    rng, box = np.random.default_rng(0), Box.parse("-1 -1 0 1 2 1")
    for origin, ray in rng.normal(0, 1.5, (200, 2, 3)):
        nearest = box.distance(origin + np.linspace(0, 30, 20000)[:, None] * ray / np.linalg.norm(ray))
        assert box.crossed_by(origin, ray) == (nearest == 0) or nearest < 0.002


def test_a_poster_stands_still_and_yields_to_somebody_who_moves():
    pair = film(("marching", "waving"), seconds=1.0)
    camera, first = pair.scene.cameras["cam02"], pair.shots[0]
    left, right = np.rint(np.sort(camera.project(first.joints[0])[:, 0])[[0, -1]] + (-12, 12)).astype(int)
    voter = ScriptedVoter(pair.scene, lambda time, figure, joints: first.joints[0] if figure == 0 else joints)
    tracker, poster = pair.tracker(["cam02"], voting=voter), []
    for shot in pair.shots:
        image = shot.images["cam02"].copy()
        image[:, left:right] = first.images["cam02"][:, left:right]
        people = tracker.track({"cam02": image}, shot.time)
        poster.append(people[-1].state)
    assert np.linalg.norm(people[0].joints[0] - shot.joints[1][0]) < 0.3 and not np.ptp(poster[15:], axis=0).any()
