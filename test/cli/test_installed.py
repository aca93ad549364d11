"""What an install must be able to do. CI runs this on installed copies too, with no source in reach."""

import importlib
import pkgutil
from pathlib import Path

import kde_tracker
from kde_tracker.cli.main import main
from kde_tracker.io.bags.reading import open_bag
from kde_tracker.io.tracks import read_result
from kde_tracker.synthetic.scene import make_scene, write_case

RESULT = Path(__file__).parents[1] / "stored" / "0.1.0" / "result.csv"


def test_every_module_imports_and_the_data_files_are_there():
    for module in pkgutil.walk_packages(kde_tracker.__path__, "kde_tracker."):
        if not module.name.startswith("kde_tracker.ros.") and not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    assert len(kde_tracker.MotionPrior.default())
    assert (Path(kde_tracker.__file__).parent / "ros" / "large_images.xml").is_file()


def test_it_exports_and_plots(tmp_path):
    for command, name in [("export", "a.bvh"), ("export", "bag"), ("plot", "a.png"), ("report", "a.html")]:
        assert main([command, str(RESULT), "--out", str(tmp_path / name)]) == 0
    assert "/joint_states" in open_bag(tmp_path / "bag").topics


def test_it_tracks_a_generated_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(write_case(tmp_path, make_scene(seconds=1.0, size=(480, 360), cameras=2)))
    assert main(["track", "videos", "--calibration=calibration.toml", "--backgrounds=backgrounds", "--out=a.csv"]) == 0
    assert len(read_result("a.csv")[0]) > 15
