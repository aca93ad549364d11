"""Files that releases stored keep opening, and programs that follow their manuals keep working.

`stored` has small files made from generated people; `released`, beside the checkout, has larger ones.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kde_tracker
from kde_tracker.body.surface import Body
from kde_tracker.io.exports import export_result
from kde_tracker.io.tracks import read_result
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.voting.voter import PatchVoter

STORED = Path(__file__).parent / "stored"
RELEASED = Path(__file__).resolve().parents[2] / "shared" / "released"
ABSENT = [] if RELEASED.parent.is_dir() else [
    pytest.param(RELEASED / "absent", marks=pytest.mark.skip(reason=f"there is no folder {RELEASED.parent}"))]
FILES = [path for folder in (STORED, RELEASED) for path in sorted(folder.glob("*/*.*")) if path.suffix != ".py"]


def short(path):
    return f"{path.parent.name}/{path.name}"


def check_result(path, scratch):
    (track,) = read_result(path)
    assert track.placed == ("uncalibrated" not in path.name) and np.isfinite(track.joints).all()
    for name in ("a.bvh", "a.trc", "bag"):
        export_result(path, scratch / name)
    heights = np.genfromtxt(scratch / "a.trc", delimiter="\t", skip_header=6)[:, 3::3]
    np.testing.assert_allclose(heights, track.joints[..., 2], atol=1e-4)


@pytest.mark.parametrize("path", FILES + ABSENT, ids=short)
def test_a_stored_file_opens(path, tmp_path):
    kind = path.stem.partition("_")[0]
    if kind == "result":
        check_result(path, tmp_path)
    elif kind == "body":
        assert 1.4 < Body.load(path).height < 2.1
    elif kind == "prior":
        assert len(MotionPrior.load(path))
    else:
        assert kind == "voter"
        texture = np.random.default_rng(0).integers(0, 256, (15, 20), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
        assert np.isfinite(PatchVoter.load(path).predict(texture)[0].pose).all()


@pytest.mark.parametrize("path", ABSENT or [folder / "manual.py" for folder in sorted(RELEASED.iterdir())], ids=short)
def test_a_program_that_follows_a_manual_runs(path, shared, tmp_path):
    source = str(Path(kde_tracker.__file__).parents[1])
    subprocess.run([sys.executable, path, shared / "data/rendered/walk"], cwd=tmp_path, check=True,
                   env=os.environ | {"PYTHONPATH": source})


def test_a_file_that_cannot_be_stored_is_named_and_the_older_one_is_kept(tmp_path):
    (path := tmp_path / "prior.npz").write_text("older")
    prior, limits = MotionPrior.load(STORED / "0.1.0" / "prior.npz"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"make room.*/prior\.npz"):
            prior.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "older"
