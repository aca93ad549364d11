import threading

import cv2
import numpy as np
import pytest
from footage_samples import SIZE, number_of, numbered, write_folder, write_video
from hypothesis import given
from hypothesis import strategies as st

from kde_tracker.errors import InputError
from kde_tracker.io.footage import Footage
from kde_tracker.io.pairing import Stream, pair_by_time
from kde_tracker.io.prefetch import prefetched


def numbers(footage):
    """Per frame set, its index and the number of each camera's frame."""
    return [(views.index, {name: number_of(image) for name, image in views.images.items()}) for views in footage]


def paired(times, rates, whole_span=True):
    streams = [Stream(str(i), ((time, k) for k, time in enumerate(own)), fps)
               for i, (own, fps) in enumerate(zip(times, rates, strict=True))]
    notes = []
    return list(pair_by_time(streams, whole_span, notes.append)), notes


def test_unequal_lengths_give_the_shared_span_and_a_report(tmp_path):
    inputs = [write_video(tmp_path / "a.mp4", 60), write_video(tmp_path / "b.mp4", 57)]
    footage = Footage(inputs)
    assert numbers(footage) == numbers(footage) == [(i, {"a": i, "b": i}) for i in range(57)]
    assert footage.expected_count == 57
    assert len(footage.notes) == 1 and "b ends after 57 frames" in footage.notes[0] and "3 of a" in footage.notes[0]
    assert numbers(Footage(inputs, whole_span=True))[56:] == [(56, {"a": 56, "b": 56})] + [
        (i, {"a": i}) for i in (57, 58, 59)]


def test_mixed_rates_are_paired_by_time(tmp_path):
    footage = Footage([write_video(tmp_path / "slow.mp4", 15, 30), write_video(tmp_path / "fast.mp4", 30, 60)])
    assert numbers(footage) == [(i, {"fast": i} | ({} if i % 2 else {"slow": i // 2})) for i in range(30)]
    assert len(footage.notes) == 1 and "slow 30, fast 60" in footage.notes[0]


def test_a_camera_that_drops_frames_stays_in_step(tmp_path):
    kept = [0, 1, 2, 5, 6, 7, 9]
    footage = Footage([write_video(tmp_path / "a.mp4", times=np.divide(kept, 30)), write_video(tmp_path / "b.mp4", 10)])
    assert numbers(footage) == [(i, {"b": i} | ({"a": kept.index(i)} if i in kept else {})) for i in range(10)]


@pytest.mark.parametrize("shift", [-3, 3])
def test_offsets_shift_a_camera_and_keep_the_others_numbers(tmp_path, shift):
    footage = Footage([write_video(tmp_path / f"{name}.mp4", 10) for name in "ab"], offsets={"a": shift / 30 + 0.004})
    assert numbers(footage) == [(i, {"a": i - shift, "b": i}) for i in range(max(shift, 0), 10 + min(shift, 0))]
    assert all(views.stamps["a"] - views.time == pytest.approx(0.004) for views in footage)
    assert len(footage.notes) == 2


def test_a_camera_on_another_clock_is_reported():
    _, notes = paired([np.arange(5) / 30, 100 + np.arange(5) / 30], [30, 30])
    assert "1 starts 100.00 s after" in notes[0] and "0 ends after 5 frames" in notes[1]


def test_wrong_offsets_are_refused(tmp_path):
    inputs = [write_video(tmp_path / f"{name}.mp4") for name in "ab"]
    with pytest.raises(InputError, match="one of a, b"):
        Footage(inputs, offsets={"c": 0.1})
    with pytest.raises(InputError, match="share no span"):
        list(Footage(inputs, offsets={"a": 50}))


@given(st.lists(st.floats(0, 1), min_size=2, max_size=6), st.integers(0, 1000))
def test_free_running_cameras_lose_no_frame(phases, seed):
    jitter = np.random.default_rng(seed).uniform(-0.05, 0.05, (len(phases), 40))
    sets, notes = paired(1.7e9 + (np.arange(40) + np.array(phases)[:, None] + jitter) / 30, [30] * len(phases))
    assert not notes and len(sets) <= 43 and sum(len(views) for _, _, views in sets) == 40 * len(phases)
    assert all(abs(stamp - time) < 1 / 30 for _, time, views in sets for stamp, _ in views.values())


@given(st.lists(st.tuples(st.lists(st.floats(0.001, 0.3), min_size=1, max_size=30), st.sampled_from([15, 30, 60])),
                min_size=1, max_size=4))
def test_whatever_the_stamps_time_rises_and_each_frame_is_used_or_reported(cameras):
    steps, rates = zip(*cameras, strict=True)
    sets, notes = paired([np.cumsum(own) for own in steps], rates)
    assert (np.diff([time for _, time, _ in sets]) > 1e-5).all() and all(views for _, _, views in sets)
    assert all(abs(stamp - time) <= 2 / max(rates) for _, time, views in sets for stamp, _ in views.values())
    for i, own in enumerate(steps):
        used = [views[str(i)][1] for _, _, views in sets if str(i) in views]
        assert used == sorted(set(used))
        assert len(used) == len(own) or any(f"left out {len(own) - len(used)} frames of {i} " in note for note in notes)


def test_the_rest_carry_on_when_a_video_is_cut_short(tmp_path):
    whole, cut = (write_video(tmp_path / f"{name}.mp4", 60) for name in "ab")
    cut.write_bytes(cut.read_bytes()[:-600])
    footage = Footage([cut, whole])
    sets = numbers(footage)
    assert sets[0] == (0, {"a": 0, "b": 0}) and sets[-1] == (59, {"a": 59}) and len(sets) == 60
    assert "cut short" in footage.notes[0] and "without b" in footage.notes[0]
    with pytest.raises(InputError, match="cut short"):
        numbers(Footage([cut]))


def test_every_video_that_is_cut_short_is_named(tmp_path):
    for name in "abc":
        path = write_video(tmp_path / f"{name}.mp4", 60)
        path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=r"a\.mp4 is cut short.*b\.mp4 is cut short.*c\.mp4 is cut short"):
        numbers(Footage([tmp_path]))


def test_fps_gives_slow_motion_its_true_rate(tmp_path):
    footage = Footage([write_video(tmp_path / "a.mp4", 12, fps=15)], fps=60)
    assert [views.time for views in footage] == pytest.approx(np.arange(12) / 60)
    assert (footage.fps, footage.expected_count, len(footage.sources["a"].sample(4))) == (60, 12, 4)


def test_a_part_keeps_its_frames_numbers(tmp_path):
    inputs = [write_video(tmp_path / "a.mkv", 30)]
    footage = Footage(inputs, start=1 / 3, end=0.5)
    assert numbers(footage) == [(i, {"a": i}) for i in range(10, 15)] and footage.expected_count == 5
    with pytest.raises(InputError, match=r"no frame lies between .* 0\.97 s"):
        numbers(Footage(inputs, start=5))
    with pytest.raises(InputError, match="a later end"):
        Footage(inputs, start=2, end=1)


def test_a_new_size_is_scaled_back_and_a_new_shape_ends_the_camera(tmp_path):
    write_folder(tmp_path / "a", range(6))
    for frames, size in [([0, 1], SIZE), ([2, 3], (128, 96)), ([4, 5], (48, 64))]:
        write_folder(tmp_path / "b", frames, size=size)
    footage = Footage([tmp_path])
    assert numbers(footage) == [(i, {"a": i} | ({"b": i} if i < 4 else {})) for i in range(6)]
    assert all(image.shape == (48, 64, 3) for views in footage for image in views.images.values())
    assert "changes size to 128x96" in footage.notes[0] and "48x64, another shape" in footage.notes[1]


def test_masks_follow_their_frames_whatever_their_rate_size_and_labels(tmp_path):
    inputs = [write_video(tmp_path / f"{name}.mp4", 8) for name in "abc"]
    (tmp_path / "masks" / "b").mkdir(parents=True)
    for number in range(8):
        cv2.imwrite(str(tmp_path / "masks" / "b" / f"{number}.png"), numbered(number, (32, 24))[..., 0] // 255)
    masks = [write_video(tmp_path / "masks" / "a.mp4", 8, fps=25), tmp_path / "masks" / "b"]
    sets = list(Footage(inputs, masks=masks, offsets={"a": -2 / 30}))
    assert [{name: number_of(mask) for name, mask in views.masks.items()} for views in sets] == [
        {"a": i + 2, "b": i} for i in range(6)]
    assert all(mask.shape == (48, 64) and mask.dtype == np.uint8 for mask in sets[0].masks.values())
    with pytest.raises(InputError, match=r"has 7 masks, but .* has 8 frames"):
        Footage(inputs, masks=[write_video(masks[0], 7)])


def test_a_damaged_mask_does_not_shift_the_later_ones(tmp_path):
    (write_folder(tmp_path / "masks", range(5)) / "frame2.png").write_bytes(b"damaged")
    sets = list(Footage([write_video(tmp_path / "a.mp4", 5)], masks=[tmp_path / "masks"]))
    assert [views.masks and number_of(views.masks["a"]) for views in sets] == [0, 1, None, 3, 4]


def test_reading_ahead_is_bounded_and_stops_with_its_reader():
    made, full, threads = [], threading.Event(), threading.active_count()

    def count():
        try:
            while True:
                made.append(len(made))
                if len(made) == 4:
                    full.set()
                yield made[-1]
        finally:
            made.append("closed")

    with prefetched(count(), depth=3) as items:
        assert next(items) == 0 and full.wait(10)
    assert made == [0, 1, 2, 3, "closed"] and threading.active_count() <= threads
