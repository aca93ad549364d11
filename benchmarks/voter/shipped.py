"""The silhouette voter on test footage, given a plain background subtraction at a quarter of the image's size."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.score import JOINTS, read
from benchmarks.voter.report import Report, timed
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration import read_calibration
from kde_tracker.io.images import read_image
from kde_tracker.io.sources import open_source
from kde_tracker.voting.body import BodyVoter

CASES = (*(f"rendered/{name}" for name in ("walk", "jog", "exercise", "gesture", "cartwheel", "two_people",
                                           "jog_boxes20", "jog_boxes40")), "real/pose2sim_single", "real/opencap_walk")
SCORED = [JOINT_NAMES.index(name) for name in JOINTS]
FRAMES = 24  # per camera, spread over the clip
ELSEWHERE, NEAR = 0.6, 0.15  # metres of mean joint error: somebody else or nobody; good enough to start from


def foreground_of(image: Array, background: Array) -> Array:
    """The difference from the background, once exposure and light shadow are allowed for."""
    image, background = (cv2.resize(one, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).astype(np.float32)
                         for one in (image, background))
    background *= np.median((image + 5) / (background + 5))
    shade = np.clip((image * background).sum(axis=2) / (np.square(background).sum(axis=2) + 1), 0.7, 1.05)
    return np.clip((np.linalg.norm(image - shade[..., None] * background, axis=2) - 10) * 18, 0, 255).astype(np.uint8)


def views(case: Path) -> Iterator[tuple[Array, Camera, list[Array]]]:
    """Foreground maps, with their camera and each true person's joints in its frame."""
    truth, cameras = read(next(case.glob("[tr]*.csv"))), read_calibration(case / "calibration.toml")
    frames = sorted(truth)[::max(len(truth) // FRAMES, 1)]
    for video in sorted((case / "videos").iterdir()):
        camera, background = cameras[video.stem], read_image(next((case / "backgrounds").glob(f"{video.stem}.*")))
        for frame, (_, image) in enumerate(open_source(str(video))):
            if frame in frames:
                yield (foreground_of(image, background), camera,
                       [joints @ camera.rotation.T + camera.translation for joints in truth[frame].values()])


def shipped(report: Report) -> None:
    voter = BodyVoter.default()
    for name in CASES:
        seen, errors = list(views(report.data / name)), []
        for foreground, camera, people in seen:
            rivals = [hypothesis.points[SCORED] for hypothesis in voter.propose(foreground, camera)]
            for joints in people:  # one view cannot tell a person's size, so each rival is put at the true distance
                misses = [np.linalg.norm(points * np.linalg.norm(joints.mean(0)) / np.linalg.norm(points.mean(0))
                                         - joints, axis=1).mean() for points in rivals]
                misses = [miss for miss in misses if miss < ELSEWHERE] or [ELSEWHERE]
                errors.append((misses[0], min(misses)))
        first, best = np.transpose(errors)
        report.row(name, f"median error of the first rival {1e3 * np.median(first):.0f} mm, of the best "
                   f"{1e3 * np.median(best):.0f} mm; best within 150 mm in {(best < NEAR).mean():.0%}; "
                   + timed(lambda view: voter.propose(*view[:2]), seen[::3]))
