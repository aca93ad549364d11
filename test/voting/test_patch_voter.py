import csv

import cv2
import numpy as np
import pytest
from toy_faces import draw_face, faces, room

from kde_tracker.cli.main import main
from kde_tracker.errors import InputError
from kde_tracker.voting.fitting import fit_voter, point_columns
from kde_tracker.voting.local_fitting import mirror_order, shapes_of
from kde_tracker.voting.voter import PatchVoter
from kde_tracker.voting.voter_settings import VoterSettings

TRAINED, TESTED = faces(40, 0), faces(8, 1)


@pytest.fixture(scope="module")
def voter():
    return fit_voter(*TRAINED[:2])


def error(voter, images, poses):
    return np.mean([np.linalg.norm(voter.predict(image, 1)[0].pose - pose, axis=1).mean()
                    for image, pose in zip(images, poses, strict=True)])


def test_points_are_found_to_a_fraction_of_a_pixel(voter):
    assert error(voter, *TESTED[:2]) < 0.5


def test_a_larger_image_of_a_larger_face_works(voter):
    assert error(voter, [cv2.resize(image, None, fx=3, fy=3) for image in TESTED[0]], TESTED[1] * 3 + 1) < 2


@pytest.mark.parametrize("options", [{"descriptor": "edges"}, {"descriptor": "intensity"}, {"descriptor": "silhouette"},
                                     {"local": False}, {"keep": 0.2}], ids=str)
def test_every_descriptor_and_reduction_finds_the_points(options):
    assert error(fit_voter(*TRAINED[:2], VoterSettings(**options)), *TESTED[:2]) < 1.5


def test_the_networks_descriptor_finds_the_points_after_saving(finder, tmp_path):
    fit_voter(*TRAINED[:2], VoterSettings(descriptor="network")).save(tmp_path / "voter.npz")
    assert error(PatchVoter.load(tmp_path / "voter.npz"), *TESTED[:2]) < 1.5


@pytest.mark.parametrize("most", [2, None])
def test_two_faces_are_the_two_strongest_modes_each_with_its_own_patches(voter, most):
    image = room(np.random.default_rng(0), (200, 96))
    truths = [draw_face(image, 50 + 45j), draw_face(image, 145 + 50j, 1.1, 0.1)]
    modes = voter.predict(image, most)
    assert sum(mode.weight for mode in modes) <= 1
    for mode, truth in zip(sorted(modes[:2], key=lambda mode: mode.pose[0, 0]), truths, strict=True):
        assert mode.pose == pytest.approx(truth, abs=1.5)
        assert mode.support[np.linalg.norm(mode.patches.centres - truth[2], axis=1) < 40].sum() > 0.9


def test_points_in_space_follow_a_shift_never_seen_in_training():
    def in_space(points, angles):
        return np.dstack([(points - [63.5, 47.5]) * 0.01, np.outer(angles, [0.01, -0.01, 0, 0, 0]) + 2])

    voter = fit_voter(TRAINED[0], in_space(*TRAINED[1:]), VoterSettings(mapping="space", pixel_size=0.01))
    widened = [cv2.copyMakeBorder(image, 0, 0, 100, 0, cv2.BORDER_REPLICATE) for image in TESTED[0]]
    assert error(voter, widened, in_space(TESTED[1] + [50, 0], TESTED[2])) < 0.02


def test_an_angle_is_found_and_a_graded_one_keeps_to_its_grades():
    (images, _, angles), (others, _, truths) = faces(150, 2, 1.0), faces(10, 3, 0.9)
    voter = fit_voter(images, np.column_stack([angles, 30 * np.round(angles / 30)]), columns=["roll", "grade"])
    found = np.array([voter.predict(image, 1)[0].pose.ravel() for image in others])
    assert np.abs(found[:, 0] - truths).mean() < 4
    assert set(found[:, 1]) <= {-60, -30, 0, 30, 60} and np.abs(found[:, 1] - truths).max() < 25


def test_a_stored_voter_predicts_the_same(voter, tmp_path):
    voter.save(tmp_path / "voter.npz")
    loaded = PatchVoter.load(tmp_path / "voter.npz")
    assert loaded.columns == voter.columns
    assert loaded.predict(TESTED[0][0], 1)[0].pose == pytest.approx(voter.predict(TESTED[0][0], 1)[0].pose, abs=0.05)


@pytest.mark.parametrize("shape", [(96, 128), (1, 1), (2, 500, 3)])
def test_a_blank_image_has_no_mode(voter, shape):
    assert voter.predict(np.zeros(shape, np.uint8), 3) == voter.predict(np.zeros(shape, np.uint8)) == []


def test_only_a_symmetric_shape_is_mirrored():
    shape = shapes_of(TRAINED[1]).mean(axis=0)
    assert mirror_order(shape).tolist() == [1, 0, 2, 4, 3]
    assert mirror_order(shape + np.array([0.8j, 0, 0.5, 0, 0])) is None


def test_point_columns_are_ordered_by_number_and_must_pair():
    assert point_columns(["file", "y10", "x10", "X2", "Y2", "person"]) == ["X2", "Y2", "x10", "y10"]
    with pytest.raises(InputError, match="'y1'"):
        point_columns(["x0", "y0", "x1"])


@pytest.mark.parametrize("images, poses, settings, cause", [
    (TRAINED[0][:1], TRAINED[1][:1], {}, "2 to"), (TRAINED[0], TRAINED[1][:5], {}, "one for each"),
    (TRAINED[0], TRAINED[1] * np.nan, {}, "not a number"), (TRAINED[0], TRAINED[1] / 128, {}, "fractions"),
    (TRAINED[0], np.ones((40, 2, 3)), {"mapping": "space"}, "pixel_size"),
    (np.zeros((40, 96, 128), np.uint8), TRAINED[1], {}, "blank"), (np.zeros((40, 96, 128)), TRAINED[1], {}, "uint8")])
def test_bad_training_data_is_named(images, poses, settings, cause):
    with pytest.raises(InputError, match=cause):
        fit_voter(images, poses, VoterSettings(**settings))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A table as a spreadsheet on Windows saves it in Europe, and its images."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    lines = ["My faces;;", "", "File;split;roll;" + ";".join(f"x{i};y{i}" for i in range(5))]
    for i, (image, points, angle) in enumerate(zip(*TRAINED, strict=True)):
        cv2.imwrite(f"images/{i}.png", image)
        numbers = ";".join(f"{value:.2f}" for value in [angle, *points.flat]).replace(".", ",")
        lines.append(f"images\\{i}.png;{'train' if i else 'test'};{numbers}")
    (tmp_path / "table.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return tmp_path


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_commands_fit_predict_and_draw(folder):
    cv2.imwrite("blank.png", np.zeros((50, 50), np.uint8))
    assert main(["voter", "fit", "table.csv", "--where", "split=train", "--out", "v.npz"]) == 0
    assert main(["voter", "predict", "v.npz", "images/0.png", "blank.png", "--out", "images/r.csv",
                 "--pictures", "pictures"]) == 0
    found, blank = rows(folder / "images/r.csv")
    assert found.pop("file") == "0.png" and blank["file"] == "../blank.png" and blank["x0"] == ""
    assert [float(value) for value in found.values()] == pytest.approx(TRAINED[1][0].ravel(), abs=1)
    assert np.ptp(cv2.imread("pictures/0.modes.png"), axis=2).max() > 100  # coloured marks on a grey image


def test_the_commands_take_other_columns_and_list_modes(folder):
    assert main(["voter", "fit", "table.csv", "--columns", "roll", "--out", "v.npz"]) == 0
    assert main(["voter", "predict", "v.npz", "images", "--modes", "2", "--out", "r.csv", "--pictures", "p"]) == 0
    first = [row for row in rows(folder / "r.csv") if row["mode"] == "1"]
    assert list(first[0]) == ["file", "roll", "mode", "weight"]
    assert np.abs([float(row["roll"]) for row in first] - TRAINED[2]).mean() < 2


@pytest.mark.parametrize("words, cause", [
    ("fit table.csv --columns tilt --out v.npz", "no column 'tilt'"),
    ("fit table.csv --columns split --out v.npz", "line 4, column 'split'"),
    ("fit table.csv --where split=other --out v.npz", "no rows with split = other"),
    ("fit table.csv --out table.csv", "also an input"), ("fit table.csv --out no/v.npz", "folder"),
    ("fit none.csv --out v.npz", "none.csv"), ("predict table.csv images --out r.csv", "not a readable voter"),
    ("predict v.npz none.png --out r.csv", "no image at none.png")])
def test_a_mistake_gets_one_message(folder, capsys, words, cause):
    assert main(["voter", *words.split()]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message


def test_a_missing_image_is_named_with_its_line(folder, capsys):
    (folder / "images/2.png").unlink()
    assert main(["voter", "fit", "table.csv", "--out", "v.npz"]) == 1
    assert "line 6" in capsys.readouterr().err
