"""The files for OpenSim. `python -m benchmarks.study opensim` runs OpenSim itself on them."""

from xml.etree import ElementTree

import numpy as np
import pytest
from result_samples import SETTLING, joints_of, tracked, write_result
from scipy.spatial.transform import Rotation

from kde_tracker.body.skeleton import JOINT_NAMES, STATE_NAMES
from kde_tracker.body.surface import Body, surface_model
from kde_tracker.errors import InputError
from kde_tracker.io.exports import export_result
from kde_tracker.io.exports.markers import LANDMARKS, MARKER_NAMES, UPRIGHT, upright_markers
from kde_tracker.io.exports.opensim import FILE_UNITS
from kde_tracker.io.exports.opensim.model import COORDINATES, SEGMENTS, place_segments

FRAMES = [*range(2, 30), *range(34, 60)]


def read_mot(path):
    header, _, _ = path.read_text().partition("endheader\n")
    table = np.genfromtxt(path, names=True, skip_header=header.count("\n") + 1)
    assert f"nRows={len(table)}\nnColumns={len(table.dtype)}\ninDegrees=yes" in header
    return table


def read_trc(path):
    cells = np.loadtxt(path, skiprows=6)
    assert path.read_text().splitlines()[2].split("\t")[2] == str(len(cells))
    return cells[:, 1], cells[:, 2:].reshape(len(cells), -1, 3)


@pytest.mark.parametrize("activity", ["circling", "squatting"])
def test_the_mot_has_the_models_coordinates_and_signs(tmp_path, activity):
    person = tracked(0, FRAMES, activity)
    export_result(write_result(tmp_path / "a.csv", person), tmp_path / "a.mot")
    table = read_mot(tmp_path / "a.mot")
    np.testing.assert_allclose(table["time"], np.divide(FRAMES, 30), atol=1e-5)
    assert len(table.dtype) == 40
    table, states = table[SETTLING:], np.degrees([row.state for row in person.values()])[SETTLING:]
    for theirs, ours, sign, within in (("hip_flexion", "hip_flexion", 1, 3), ("hip_adduction", "hip_abduction", -1, 3),
                                       ("knee_angle", "knee_flexion", 1, 3), ("ankle_angle", "ankle_flexion", 1, 3),
                                       ("elbow_flex", "elbow_flexion", 1, 10)):
        for side in ("left", "right"):
            assert np.abs(table[f"{theirs}_{side[0]}"] - sign * states[:, STATE_NAMES.index(f"{side}_{ours}")]
                          ).mean() < within, theirs
    pelvis = Rotation.from_euler("ZXY", [list(row) for row in table[list(COORDINATES[3:6])]], degrees=True)
    x, y, z = Rotation.from_euler("ZYX", states[:, 3:6], degrees=True).apply([1, 0, 0]).T
    np.testing.assert_allclose(pelvis.apply([1, 0, 0]), np.column_stack([x, z, -y]), atol=0.03)


@pytest.mark.parametrize("placed", [True, False])
def test_the_set_up_files_and_the_mot_put_the_models_markers_on_the_trcs(tmp_path, placed):
    person = tracked(0, FRAMES, "walking", placed=placed)
    result = write_result(tmp_path / "a.csv", person)
    written = export_result(result, tmp_path / "<a> & b.trc", surface_markers=True, mass=61)
    export_result(result, tmp_path / "a.mot")
    markers, scale, ik = (ElementTree.parse(path) for path in written[2:])
    assert [tmp_path / entry for entry in (ik.findtext(".//marker_file"), scale.findtext(".//marker_file"),
                                           scale.findtext(".//marker_set_file"))] == written[:3]
    assert scale.findtext(".//output_model_file") == ik.findtext(".//model_file")
    assert scale.findtext(".//mass") == "61" and read_trc(written[1])[1][..., 1].min() > 0

    scales = {entry.findtext("segment"): np.array(entry.findtext("scales").split(), float)
              for entry in scale.iter("Scale")}
    table, (times, points) = read_mot(tmp_path / "a.mot"), read_trc(written[0])
    np.testing.assert_allclose(times, table["time"])
    x, y, z = points[:, MARKER_NAMES.index("RKJC")].T
    np.testing.assert_allclose(np.column_stack([x, -z, y]), joints_of(person)[:, JOINT_NAMES.index("right_knee")],
                               atol=2e-4)
    bodies = place_segments(np.column_stack([table[name] for name in COORDINATES]) / FILE_UNITS, scales)
    weights = {task.get("name"): float(task.findtext("weight")) for task in ik.iter("IKMarkerTask")}
    for marker, path in zip(markers.iter("Marker"), points.transpose(1, 0, 2), strict=True):
        name = marker.findtext("socket_parent_frame").removeprefix("/bodyset/")
        place = bodies[name].origins + bodies[name].rotations @ (
            scales[name] * np.array(marker.findtext("location").split(), float))
        if weight := weights[marker.get("name")]:
            assert np.linalg.norm(place - path, axis=1)[SETTLING:].mean() < (0.02 if weight > 1 else 0.04)


def test_a_given_model_is_copied_without_limits_and_otherwise_they_are_warned_of(tmp_path, caplog):
    result = write_result(tmp_path / "a.csv", tracked(0, range(110), "circling"))
    export_result(result, tmp_path / "a.trc", surface_markers=True)
    assert "would hold back pelvis_rotation" in caplog.text
    parts = [f'<Body name="{segment.name}"/>' for segment in SEGMENTS]
    parts += [f'<Coordinate name="{name}"><clamped>true</clamped></Coordinate>' for name in (*COORDINATES, "mtp")]
    (model := tmp_path / "model.osim").write_text(text := f"<Model>{''.join(parts)}</Model>")
    *_, scale, _, copy = export_result(result, tmp_path / "a.trc", surface_markers=True, model=model)
    assert ElementTree.parse(scale).findtext(".//model_file") == copy.name and model.read_text() == text
    assert [entry.get("name") for entry in ElementTree.parse(copy).iter("Coordinate")
            if entry.findtext("clamped") == "true"] == ["mtp"]
    with pytest.raises(InputError, match="is an input"):
        export_result(result, tmp_path / "a.trc", surface_markers=True, model=copy)
    model.write_text(text.replace("ulna_l", "wing_l"))
    with pytest.raises(InputError, match="no Rajagopal model: it has no ulna_l"):
        export_result(result, tmp_path / "a.trc", surface_markers=True, model=model)


@pytest.mark.parametrize("seed", range(4))
def test_markers_lie_on_the_skin_and_on_their_own_side(seed):
    body = Body.random(np.random.default_rng(seed))
    markers = dict(zip(MARKER_NAMES, upright_markers(body), strict=True))
    shares = np.array([(a, b, 20 - a - b) for a in range(21) for b in range(21 - a)]) / 20
    skin = (shares @ body.vertices(UPRIGHT)[surface_model().faces]).reshape(-1, 3)
    for mark in LANDMARKS:
        assert not mark.direction or np.linalg.norm(skin - markers[mark.name], axis=1).min() < 0.005, mark.name
    for outer, inner, least, most in (("LFC", "MFC", 0.06, 0.18), ("LMAL", "MMAL", 0.03, 0.13),
                                      ("LEL", "MEL", 0.04, 0.14)):
        for side, sign in (("L", 1), ("R", -1)):
            assert least < sign * (markers[side + outer] - markers[side + inner])[1] < most
    assert markers["LASI"][0] - markers["LPSI"][0] > 0.1 and markers["RTOE"][0] - markers["RCAL"][0] > 0.15
