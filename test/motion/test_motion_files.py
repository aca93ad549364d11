import logging
import re
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Proportions
from kde_tracker.cli.main import main
from kde_tracker.errors import InputError
from kde_tracker.io.mocap import read_motion, read_motions, write_bvh
from kde_tracker.io.mocap.acclaim import read_acclaim
from kde_tracker.io.mocap.bvh import read_bvh
from kde_tracker.io.mocap.download import download_trials, trial_names
from kde_tracker.io.mocap.naming import match_joints
from kde_tracker.io.results import ResultWriter
from kde_tracker.motion.clips import ANGLE, BONE, SIDES, clip_frames
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.tracking.person import Person

WALK = random_motion(np.random.default_rng(0), 1.5, 30, "walking")
NAMES = {"pelvis": "Hips", "abdomen": "Spine", "chest": "Spine1", "head": "Head"} | {
    side + bone: side.title()[:-1] + name for side in SIDES for bone, name in (
        ("clavicle", "Shoulder"), ("upper_arm", "Arm"), ("forearm", "ForeArm"), ("hand", "Hand"), ("thigh", "UpLeg"),
        ("shin", "Leg"), ("foot", "Foot"))}
HINGES = [ANGLE[side + name] for side in SIDES for name in ("knee_flexion", "elbow_flexion")]
LIMBS = ("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist")
Y_UP = np.roll(np.eye(3), -1, axis=0)


def foreign_bvh(path, orders=("ZXY",), sliding=0, scale=100, world=Y_UP, rename=lambda name: name, odd_rest=False):
    """WALK as another exporter might write it. Every `sliding`-th joint has position channels."""
    axes = (Rotation.random(skeleton.N_BONES, 1).as_matrix() if odd_rest else [world.T] * skeleton.N_BONES)
    rotations, lines, columns = world @ clip_frames(WALK).rotations @ axes, ["HIERARCHY"], []

    def add(bone):
        parent, order = skeleton.PARENTS[bone], orders[bone % len(orders)]
        offset = scale * skeleton.TYPICAL_BONE_OFFSETS[bone] @ axes[parent]
        channels = [f"{axis}rotation" for axis in order]
        if not bone or (sliding and bone % sliding == 0):
            channels = ["Xposition", "Yposition", "Zposition", *channels]
            columns.append(np.tile(offset, (len(WALK), 1)) if bone else scale * WALK.positions @ world.T)
        local = rotations[:, parent].transpose(0, 2, 1) @ rotations[:, bone] if bone else rotations[:, 0]
        columns.append(Rotation.from_matrix(local).as_euler(order, degrees=True))
        lines.extend([f"{'JOINT' if bone else 'ROOT'} {rename(NAMES[skeleton.BONE_NAMES[bone]])}", "{",
                      "OFFSET {} {} {}".format(*offset), f"CHANNELS {len(channels)} {' '.join(channels)}"])
        for child in np.flatnonzero(bone == skeleton.PARENTS):
            add(child)
        if bone not in skeleton.PARENTS:
            tip = scale * np.array([0.14, 0, -0.05]) @ axes[bone]
            lines.extend(["End Site", "{", "OFFSET {} {} {}".format(*tip), "}"])
        lines.append("}")

    add(0)
    np.savetxt(path, np.hstack(columns), "%.6f", comments="",
               header="\n".join([*lines, "MOTION", f"Frames: {len(WALK)}", "Frame Time: 0.0333333"]))
    return path


def limb_directions(points, index):
    limbs = np.stack([points[:, index(side + end)] - points[:, index(side + start)] for side in SIDES
                      for start, end in LIMBS], axis=1)
    return limbs / np.linalg.norm(limbs, axis=2, keepdims=True)


def our_limbs(motion):
    joints = np.array([joint_centres(motion.pose(frame), Proportions()) for frame in range(len(motion))])
    return limb_directions(joints, skeleton.JOINT_NAMES.index)


@pytest.mark.parametrize("options", [
    {}, {"orders": ["ZYX"]}, {"orders": ["XYZ", "ZXY", "YXZ"]}, {"sliding": 1}, {"sliding": 3}, {"scale": 1},
    {"world": np.eye(3), "scale": 1000}, {"odd_rest": True}, {"rename": lambda name: "mixamorig:" + name},
    {"rename": lambda name: "Actor1_" + name.replace("Foot", "Ankle")},
    {"rename": lambda name: "Bip01 " + re.sub("(L|R)(eft|ight)", r"\1 ", name).replace("UpLeg", "Thigh")},
    {"rename": lambda name: re.sub("(L|R)(?:eft|ight)(.*)", r"\2.\1", name).lower()}])
def test_exporters_agree(tmp_path, options):
    motion = read_motion(foreign_bvh(tmp_path / "walk.bvh", **options))
    assert motion.fps == pytest.approx(30, abs=0.01)
    assert np.allclose(motion.positions, WALK.positions, atol=0.02)
    assert np.allclose(our_limbs(motion), our_limbs(WALK), atol=1e-3)
    assert np.allclose(motion.angles[:, HINGES], WALK.angles[:, HINGES], atol=1e-3)
    assert np.allclose(motion.rotations, WALK.rotations, atol=0.15 if "odd_rest" in options else 1e-3)


def test_guesses_are_reported_and_can_be_overridden(tmp_path, caplog):
    path = foreign_bvh(tmp_path / "walk.bvh")
    with caplog.at_level(logging.INFO):
        usual = read_motion(path)
    assert "y up (guessed), unit cm" in caplog.text
    assert np.allclose(read_motion(path, unit="dm").positions[:, :2], 10 * usual.positions[:, :2], atol=1e-3)
    assert abs(read_motion(path, up="z").rotations[0, 2, 2]) < 0.3 and read_motion(path, fps=60).fps == 60


def test_unknown_joints_are_listed_and_can_be_mapped(tmp_path, capsys):
    path = foreign_bvh(tmp_path / "walk.bvh", rename=lambda name: name.replace("LeftFoot", "Fuss"))
    command = ["prior", "fit", str(path), "--out", str(tmp_path / "prior.npz")]
    assert main(command) == 1
    assert re.search("no joint matches left_ankle.*--map left_ankle=NAME.*Fuss", capsys.readouterr().err)
    assert main([*command, "--map", "left_ankle=Fuss"]) == 0


def test_a_bvh_saved_on_windows_is_the_same(tmp_path):
    path = foreign_bvh(tmp_path / "walk.bvh")
    usual = read_motion(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n{", b" {").replace(b"\n", b" \r\n\r\n"))
    assert np.array_equal(read_motion(path).angles, usual.angles)


@pytest.mark.parametrize(("change", "message"), [
    (lambda text: text[:-40], r"line \d+: expected 57 numbers"), (lambda text: text[:200], "no MOTION"),
    (lambda text: text.replace("Frames: 45", "Frames: 90"), "90 frames are declared but 45"),
    (lambda text: text.replace("0.0333333", "0"), "--fps"), (lambda text: text.replace("}", "", 1), "complete ROOT"),
    (lambda text: text[:-5] + ",123", "decimal points"), (lambda text: text.replace("Xrot", "Qrot"), "line 5")])
def test_damage_is_located(tmp_path, change, message):
    path = foreign_bvh(tmp_path / "walk.bvh")
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_motion(path)


def test_an_independent_reader_finds_our_joints(tmp_path):
    bvhio = pytest.importorskip("bvhio")
    motion, person = random_motion(np.random.default_rng(0), 2, 5, "cartwheel"), Proportions()
    person.bone_offsets[BONE["left_shin"]] *= 1.2
    write_bvh(tmp_path / "out.bvh", motion, person)
    root = bvhio.readAsHierarchy(str(tmp_path / "out.bvh"))
    for frame in range(len(motion)):
        found = {joint.Name: list(joint.PositionWorld) for joint, _, _ in root.loadPose(frame).layout()}
        assert np.allclose(np.array([found[name] for name in skeleton.JOINT_NAMES]) @ Y_UP / 100,
                           joint_centres(motion.pose(frame), person), atol=1e-4)


ASF = """:units\n angle deg\n:root\n order TX TY TZ RX RY RZ\n axis XYZ\n:bonedata
begin\n name arm\n direction 1 0 0\n length 2\n axis 0 0 90 XYZ\n dof rx ry\n limits (-90 90)\n (-90 90)\nend
:hierarchy\nbegin\n root arm\nend\n"""
AMC = ":FULLY-SPECIFIED\n:DEGREES\n1\nroot 1 0 0 0 0 0\narm 90 0\n\n2\nroot 0 0 0 90 0 90\narm 0 0\n\n"


def test_acclaim_axes_blank_lines_and_damage(tmp_path):
    trial = tmp_path / "07_01.amc"
    trial.write_text(AMC)
    with pytest.raises(InputError, match=r"put 07\.asf beside it"):
        read_acclaim(trial)
    (tmp_path / "07.asf").write_text(ASF)
    assert np.allclose(read_acclaim(trial).positions[:, -1], [[1, 0, -2], [0, 2, 0]], atol=1e-6)
    for damaged, line in ((AMC.replace("arm 0 0", "arm 0"), 9), (AMC.replace("arm 0 0", ""), 7), (AMC + "leg 1", 11)):
        trial.write_text(damaged)
        with pytest.raises(InputError, match=f"07_01.amc, line {line}"):
            read_acclaim(trial)


def test_real_files_keep_their_limbs(shared):
    for path in [*sorted((shared / "data/bvh").glob("*.bvh")), shared / "data/cmu/49/49_07.amc"]:
        capture, motion = (read_bvh if path.suffix == ".bvh" else read_acclaim)(path), read_motion(path)
        theirs, ours = limb_directions(capture.positions, match_joints(capture, {}).get), our_limbs(motion)
        turn = Rotation.align_vectors(ours.reshape(-1, 3), theirs.reshape(-1, 3))[0].as_matrix()
        assert np.degrees(np.linalg.norm(theirs @ turn.T - ours, axis=2)).max() < 5, path
        assert 0.75 < np.median(motion.positions[:, 2]) < 1, path


def test_real_files_read_the_same_with_prefixed_names(shared):
    for path in (shared / "data/bvh").glob("*.bvh"):
        capture = read_bvh(path)
        renamed = replace(capture, names=["Take2_" + name for name in capture.names])
        assert match_joints(renamed, {}) == match_joints(capture, {}), path


def test_results_train_a_prior_without_their_inferred_frames(tmp_path):
    with ResultWriter(tmp_path / "result.csv") as writer:
        for frame in range(len(WALK)):
            state, seen = state_of(WALK.pose(frame)), np.full(skeleton.N_JOINTS, not 20 <= frame < 25)
            writer.write(frame, [Person(0, frame / 30, state, 0 * state, 0 * state + 0.01, joint_centres(
                WALK.pose(frame), Proportions()), seen, Proportions(), True, True, {})])
    first, second = read_motions(tmp_path / "result.csv")
    assert np.allclose(np.vstack([first.angles, second.angles]), np.delete(WALK.angles, range(20, 25), 0), atol=1e-4)
    assert main(["prior", "fit", str(tmp_path), "--out", str(tmp_path / "prior.npz")]) == 0
    assert main(["prior", "plot", *map(str, tmp_path.iterdir()), "--out", str(tmp_path / "map.png")]) == 0
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_fit_extend_and_synthesise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.bvh", "b.bvh"):
        foreign_bvh(tmp_path / name)
    assert main(["prior", "fit", "a.bvh", "--kernel", "isotropic", "--out", "one.npz"]) == 0
    assert main(["prior", "fit", "a.bvh", "b.bvh", "--fps", "b.bvh=20", "--out", "two.npz"]) == 0
    assert main(["prior", "fit", "b.bvh", "--fps", "20", "--extend", "one.npz", "--out", "same.npz"]) == 0
    one, two, same = map(MotionPrior.load, ("one.npz", "two.npz", "same.npz"))
    assert one.kernel == "isotropic" and 2 * len(one) < len(two) == len(same)
    assert main(["prior", "synthesise", "two.npz", "--seconds", "3", "--out", "made.bvh"]) == 0
    assert len(read_motion("made.bvh")) == 180
    assert main(["prior", "synthesise", "--start", "a.bvh", "--out", "a.bvh"]) == 1
    assert main(["prior", "fit", "a.bvh", "--fps", "c.bvh=20", "--out", "one.npz"]) == 1


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    subject = tmp_path / "site/subjects/07"
    subject.mkdir(parents=True)
    for name, text in (("07.asf", ASF), ("07_01.amc", AMC), ("07_02.amc", AMC), ("07_03.amc", "<html>Sign in</html>")):
        (subject / name).write_text(text)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_download(site, tmp_path):
    folder = tmp_path / "cmu"
    assert main(["prior", "download", "7_1-2", "--site", site, "--out", str(folder)]) == 0
    for trial, message in (("07_03", "not a motion file"), ("07_04", "404"), ("../07_01", "not a CMU trial")):
        with pytest.raises(InputError, match=message):
            download_trials([trial], folder, site)
    assert sorted(path.name for path in folder.iterdir()) == ["07.asf", "07_01.amc", "07_02.amc"]
    assert (folder / "07_02.amc").read_text() == AMC
    assert trial_names(["127_09-127_10,9_1.amc"]) == ["127_09", "127_10", "09_01"]
