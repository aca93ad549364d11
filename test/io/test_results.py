import csv
import resource
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from result_samples import SETTLING, joints_of, tracked, write_result

from kde_tracker.body.kinematics import joint_centres
from kde_tracker.errors import InputError
from kde_tracker.io.outputs import check_outputs, salvaging
from kde_tracker.io.results import COLUMNS, PIXEL_COLUMNS, ResultWriter, is_result
from kde_tracker.io.tracks import read_result


@pytest.fixture(scope="module")
def people():
    return tracked()


def test_the_file_has_the_promised_columns_and_units(tmp_path, people):
    with write_result(tmp_path / "a.csv", people).open() as file:
        row = list(csv.DictReader(file))[20]
    assert list(row)[:4] == ["frame", "time", "person", "pelvis_x"] and list(row) == [*COLUMNS, *PIXEL_COLUMNS, "doubt"]
    assert (row["frame"], row["time"], row["person"]) == ("20", "0.666667", "0")
    assert float(row["right_toe_z"]) == pytest.approx(people[20].joints[-1, 2], abs=1e-4)
    assert float(row["right_ankle_rotation_deg"]) == pytest.approx(np.degrees(people[20].state[-1]), abs=1e-3)
    assert float(row["right_ankle_rotation_sd_deg"]) == pytest.approx(np.degrees(people[20].deviation[-1]), abs=0.01)


@pytest.mark.parametrize(("cameras", "mirrored_width", "expected"), [
    ("a", 0, ["10.0", "20.0"]), ("a", 640, ["629.0", "20.0"]), ("ab", 0, ["", ""])])
def test_one_cameras_pixels_are_those_that_a_player_shows(tmp_path, people, cameras, mirrored_width, expected):
    pixels = np.tile((10.0, 20.0), (len(people[0].joints), 1))
    with ResultWriter(tmp_path / "a.csv", mirrored_width) as writer:
        writer.write(0, [replace(people[0], image_joints=dict.fromkeys(cameras, pixels))])
    with (tmp_path / "a.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert [row["left_wrist_u"], row["left_wrist_v"]] == expected


def test_the_file_alone_gives_back_motion_and_proportions(tmp_path, people):
    (track,) = read_result(write_result(tmp_path / "a.csv", people))
    (motion,) = track.motions()
    assert motion.fps == pytest.approx(30, abs=1e-3) and len(set(map(id, track.proportions))) == SETTLING + 1
    for row, (person, copy) in enumerate(zip(people.values(), track.people(), strict=True)):
        np.testing.assert_allclose(joint_centres(motion.pose(row), copy.proportions), person.joints, atol=3e-4)
        np.testing.assert_allclose(copy.proportions.bone_offsets, person.proportions.bone_offsets, atol=3e-4)
        np.testing.assert_allclose(copy.deviation, person.deviation, atol=1e-4)
        assert (copy.seen == person.seen).all() and (copy.settled, copy.placed) == (person.settled, True)
    np.testing.assert_allclose(track.people()[9].velocity, (people[10].state - people[8].state) * 15, atol=0.01)


def test_an_uncalibrated_result_has_no_world_position(tmp_path):
    path = write_result(tmp_path / "a.csv", tracked(frames=range(3), placed=False))
    with path.open() as file:
        assert {row[f"root_{axis}"] for row in csv.DictReader(file) for axis in "xyz"} == {""}
    assert not read_result(path)[0].placed and np.isfinite(read_result(path)[0].states).all()


def test_gaps_cut_a_track_into_motions(tmp_path):
    first, second = read_result(write_result(tmp_path / "a.csv", tracked(0, [*range(10), *range(14, 19), 50]),
                                             tracked(3, range(5, 9))))
    assert [len(motion) for motion in first.motions()] == [10, 5, 1] and len(first.motion()) == 51
    assert second.id == 3 and list(second.frames) == [5, 6, 7, 8]


def test_jittered_stamps_keep_their_rows_and_uneven_ones_are_resampled(tmp_path):
    jittered = 1.7e9 + np.arange(40) / 30 + np.random.default_rng(0).uniform(-0.003, 0.003, 40)
    (track,) = read_result(write_result(tmp_path / "a.csv", tracked(times=jittered)))
    np.testing.assert_array_equal(track.evenly(track.joints)[0], track.joints)
    uneven = np.cumsum([1 / 30] * 25 + [1 / 20] * 15)
    (track,) = read_result(write_result(tmp_path / "a.csv", tracked(times=uneven)))
    np.testing.assert_allclose(np.diff(track.evenly(track.times)[0]), 1 / 30, atol=1e-5)


@pytest.mark.parametrize("resave", [
    lambda rows: "\ufeff" + "\r\n".join(",".join(row) for row in rows),
    lambda rows: "\n".join(";".join(cell.replace(".", ",") for cell in row) for row in rows),
    lambda rows: "\n".join("\t".join(row) for row in [["Trial 7"], [], *rows, [""] * len(COLUMNS)]),
    lambda rows: "\n".join(",".join([*row[::-1], "a note"]) for row in [rows[0], *rows[:0:-1]]),
], ids=["windows", "decimal commas", "title and tabs", "sorted and annotated"])
def test_a_result_saved_again_by_a_spreadsheet_reads_the_same(tmp_path, people, resave):
    path = write_result(tmp_path / "a.csv", people)
    path.write_text(resave([line.split(",") for line in path.read_text().splitlines()]), encoding="utf-8")
    assert is_result(path)
    np.testing.assert_allclose(read_result(path)[0].joints, joints_of(people), atol=1e-4)


@pytest.mark.parametrize(("damage", "message"), [
    (lambda text: text.replace("left_knee_x", "knee"), "left_knee_x"),
    (lambda text: text + text.splitlines()[3], "frame 2 has two rows"),
    (lambda text: text.replace("0.066667", "0.033333"), "frame 2 is no later"),
    (lambda text: text.replace("0.066667", ""), "line 4.*time"),
    (lambda text: text.replace("0.066667", "inf"), "line 4.*time"),
    (lambda text: text.replace("0.066667", "soon"), "line 4.*soon"),
    (lambda text: text.replace("2,0.066667", "2.5,0.066667"), "line 4.*frame"),
    (lambda text: text[:-500], "line 41"),
])
def test_damage_is_named(tmp_path, people, damage, message):
    path = write_result(tmp_path / "a.csv", people)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_result(path)


@contextmanager
def disk_of(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_whole_rows(tmp_path, people):
    with pytest.raises(OSError, match=r"a\.csv"), disk_of(20000), ResultWriter(tmp_path / "a.csv") as writer:
        for frame, person in people.items():
            writer.write(frame, [person])
    assert 5 < len(read_result(tmp_path / "a.csv")[0]) < 40


@pytest.mark.parametrize(("earlier", "worth_keeping", "left"), [
    (True, True, {"a.csv": "old", "a.partial.csv": "new"}), (True, False, {"a.csv": "old"}),
    (False, True, {"a.csv": "new"}), (False, False, {})])
def test_a_failed_run_keeps_the_earlier_file_and_its_own_work(tmp_path, earlier, worth_keeping, left):
    if earlier:
        (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), salvaging(tmp_path / "a.csv", lambda _: worth_keeping) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == left


def test_an_output_may_not_be_an_input_under_any_name(tmp_path):
    (tmp_path / "input").touch()
    (tmp_path / "soft").symlink_to("input")
    (tmp_path / "hard").hardlink_to(tmp_path / "input")
    for name in ("input", "soft", "hard"):
        with pytest.raises(InputError, match="is an input"):
            check_outputs([tmp_path / name], [tmp_path / "input"])
    with pytest.raises(InputError, match="two outputs"):
        check_outputs([tmp_path / "new", tmp_path / "." / "new"], [])
