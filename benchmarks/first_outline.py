"""How well people are found in single images, with no background: python -m benchmarks.first_outline

Each video gives `--frames` evenly spaced images. A true person is found if a sighting's best pose has its hips within
0.3 m of theirs, across the line of sight. Errors are means over the 12 scored joints of the people found.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import score
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration import read_calibration
from kde_tracker.io.images import read_image
from kde_tracker.io.sources import open_source
from kde_tracker.voting.learned import PersonFinder, Sighting

CASES = ("real/opencap_squat", "real/opencap_walk", "real/pose2sim_single", "rendered/walk", "rendered/exercise",
         "rendered/two_people")
SCORED = [JOINT_NAMES.index(name) for name in score.JOINTS]
FOUND_MM = 300


def pose_figures(sightings: list[Sighting], truth: Array, camera: Camera) -> dict[str, float]:
    """The figures for one true person, (12, 3) in the world frame."""
    pixels, points = camera.project(truth), truth @ camera.rotation.T + camera.translation
    mm_per_pixel = 1000 * points[:, 2].mean() / camera.matrix[0, 0]
    for sighting in sightings:
        misses = mm_per_pixel * np.array([rival.pixels[SCORED] - pixels for rival in sighting.hypotheses])
        if np.linalg.norm(misses[0, score.HIPS].mean(0)) < FOUND_MM:
            errors = np.linalg.norm(misses, axis=2).mean(1)
            aligned = score.aligned(sighting.hypotheses[0].points[None, SCORED], points[None])[0]
            return {"found": 1, "image_mm": errors[0], "best_rival_mm": errors.min(),
                    "aligned_mm": 1000 * np.linalg.norm(aligned - points, axis=1).mean()}
    return {"found": 0}


def measure(finder: PersonFinder, case: Path, frames: int) -> dict[str, float]:
    cameras, figures = read_calibration(case / "calibration.toml"), defaultdict(list)
    truth = score.read(next(path for path in (case / "truth.csv", case / "reference.csv") if path.exists()))
    chosen = set(np.linspace(min(truth), max(truth), frames).astype(int))

    def images(path: Path) -> dict[int, Array]:
        return {frame: image for frame, (_, image) in enumerate(open_source(str(path))) if frame in chosen}

    for video in sorted((case / "videos").iterdir()):
        camera, masks = cameras[video.stem], case / "masks" / video.name
        true_masks = images(masks) if masks.exists() else {}
        for frame, image in images(video).items():
            start = time.process_time()
            sightings = finder.find(image, camera)
            figures["seconds"].append(time.process_time() - start)
            figures["sightings"].append(len(sightings))
            for person in truth[frame].values():
                for name, value in pose_figures(sightings, person, camera).items():
                    figures[name].append(value)
            if true_masks:
                true, found = true_masks[frame][..., 0] > 127, sum(each.outline > 0.5 for each in sightings) > 0
                figures["iou"].append((true & found).sum() / (true | found).sum())
    for path in sorted(case.glob("backgrounds/*")):
        figures["in_background"].append(len(finder.find(read_image(path), cameras[path.stem])))
    return {name: round(float(np.mean(values)), 2) for name, values in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--frames", type=int, default=5)
    arguments = parser.parse_args()
    finder = PersonFinder()
    for case in CASES:
        print(case, measure(finder, arguments.shared / "data" / case, arguments.frames), flush=True)


if __name__ == "__main__":
    main()
