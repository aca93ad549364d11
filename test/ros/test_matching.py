import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from kde_tracker.ros.matching import View, ViewMatcher

PERIOD = 1 / 30


def stream(name, frames, period=PERIOD, phase=0.0, delay=0.0, clock=10.0):
    """Events of (arrival, name, stamp)."""
    return [(frame * period + phase + delay, name, clock + frame * period + phase) for frame in frames]


def play(events, cost=0.0, backlog=0.0):
    """The matcher, and each set as (time given out, stamps by name), for a consumer that needs `cost` per set."""
    events = sorted(events)
    matcher, sets, now = ViewMatcher(sorted({name for _, name, _ in events}), max_wait=0.1), [], 0.0
    end = events[-1][0] + 0.3
    while now < end:
        while events and events[0][0] <= now:
            _, name, stamp = events.pop(0)
            matcher.add(name, View(stamp, now, None))
        if views := matcher.pop(now, backlog):
            sets.append((now, {name: view.stamp for name, view in views.items()}))
            now += cost
        now += 0.001
    return matcher, sets


def test_triggered_cameras_are_paired_even_when_one_arrives_two_frames_later():
    matcher, sets = play(stream("a", range(60)) + stream("b", range(60), delay=0.07))
    assert len(sets) == 60 and not matcher.dropped.total()
    assert all(stamps["a"] == stamps["b"] for _, stamps in sets)


def test_free_running_cameras_are_tracked_together_at_their_own_stamps():
    phases = {"a": 0, "b": 0.3, "c": 0.55, "d": 0.8}
    events = [stream(name, range(60), phase=phase * PERIOD) for name, phase in phases.items()]
    matcher, sets = play(itertools.chain(*events))
    assert [len(stamps) for _, stamps in sets] == [4] * 60 and not matcher.dropped.total()


def test_a_slower_camera_holds_no_frame_back():
    _, sets = play(stream("fast", range(60), PERIOD / 2) + stream("slow", range(30)))
    assert [len(stamps) for _, stamps in sets[4:]] == [2, 1] * 28
    assert all(now - (stamps["fast"] - 10) < 0.003 for now, stamps in sets[4:])


def test_a_camera_that_stops_is_waited_for_once_and_rejoins():
    _, sets = play(stream("a", range(120)) + stream("b", [*range(30), *range(90, 120)], delay=0.02))
    alone = [now - (stamps["a"] - 10) for now, stamps in sets if "b" not in stamps]
    assert len(alone) > 55 and max(alone[1:]) < 0.003
    assert all(len(stamps) == 2 for _, stamps in sets[-28:])


def test_a_camera_that_is_always_too_late_does_not_delay_the_rest():
    matcher, sets = play(stream("a", range(60)) + stream("b", range(60), delay=0.3))
    assert matcher.dropped["b", "late"] > 55
    assert all(now - (stamps["a"] - 10) < 0.003 for now, stamps in sets[1:])


def test_a_slow_consumer_gets_the_newest_frame_and_skips_are_counted():
    matcher, sets = play(stream("a", range(90)), cost=3 * PERIOD)
    assert max(now - (stamps["a"] - 10) for now, stamps in sets[:-1]) < PERIOD + 0.002
    assert len(sets) + matcher.dropped["a", "skipped"] == 90 and len(sets) < 35


def test_a_short_backlog_is_worked_off():
    burst = [(0.1, name, stamp) for _, name, stamp in stream("a", range(3))]
    assert len(play(burst, backlog=0.1)[1]) == 3
    assert len(play(burst)[1]) == 1


def test_swapped_and_repeated_stamps_are_left_out_with_no_restart():
    matcher, sets = play([(index * PERIOD, "a", 10 + frame * PERIOD) for index, frame in enumerate([0, 2, 1, 3, 3, 4])])
    assert [round((stamps["a"] - 10) / PERIOD) for _, stamps in sets] == [0, 2, 3, 4]
    assert matcher.dropped["a", "disordered"] == 2 and matcher.restarts == 0


def test_a_looping_bag_restarts_once():
    matcher, sets = play([event for index, name in enumerate("abc") for lap in (0, 2)
                          for event in stream(name, range(60), delay=lap + 0.005 * index)])
    assert matcher.restarts == 1
    assert [len(stamps) for _, stamps in sets] == [3] * 120


def test_images_held_up_on_their_way_are_no_jump_back():
    held = [(2.0, name, stamp) if 1 < arrival < 2 else (arrival, name, stamp)
            for arrival, name, stamp in stream("b", range(90)) + stream("c", range(90))]
    matcher, sets = play(stream("a", range(90)) + held)
    assert matcher.restarts == 0 and len(sets[-1][1]) == 3


def test_one_wrong_clock_is_outvoted():
    matcher, sets = play(stream("a", range(60), clock=500) + stream("b", range(60), delay=0.002)
                         + stream("c", range(60), delay=0.004))
    assert all(set(stamps) == {"b", "c"} for _, stamps in sets[-50:])
    assert matcher.dropped["a", "off_clock"] > 50


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.floats(0, 1.5), st.floats(0, 0.2), st.booleans()), max_size=40))
def test_time_rises_between_restarts_whatever_arrives(events):
    matcher, now, latest = ViewMatcher(list("abc"), 0.1), 0.0, (0, -1.0)
    for name, stamp, pause, popping in events:
        now += pause
        matcher.add(name, View(stamp, now, None))
        if popping and (views := matcher.pop(now, 0.05)):
            assert (matcher.restarts, min(view.stamp for view in views.values())) > latest
            latest = matcher.restarts, max(view.stamp for view in views.values())
