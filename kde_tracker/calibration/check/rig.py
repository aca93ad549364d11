"""Checks of a calibration by itself: its units, its world, and what the views share."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from kde_tracker.calibration.check.findings import Finding
from kde_tracker.geometry.camera import Camera
from kde_tracker.geometry.rig import in_world, intersect_rays, upright_rotation, view_overlap
from kde_tracker.io.calibration import has_intrinsics

RIG_WIDTHS = (0.5, 25.0)  # metres between the two farthest cameras
CAMERA_HEIGHTS = (0.1, 8.0)  # metres above the floor
USUAL_HEIGHT, HIP_HEIGHT, PERSON_HEIGHT = 1.5, 0.9, 1.7  # metres: of a camera, of what cameras aim at, of a person
CELL = 0.1  # metres
SMALL_AREA = 1.0  # square metres
LEAST_ANGLE = 30.0  # degrees between two cameras' lines of sight, or from opposite
LEAST_PIXELS = 150  # a person's height


def check_rig(cameras: Sequence[Camera]) -> Iterator[Finding]:
    if not cameras[0].placed:
        known = "no pose" if has_intrinsics(cameras[0]) else "no calibration"
        yield Finding("warning", "calibration", f"{cameras[0].name} has {known}, so there will be joint angles and "
                      "hip-centred joints but no world position; 'kde-tracker calibrate' gives one")
        return
    upright = upright_rotation(cameras)
    cameras = [in_world(camera, upright) for camera in cameras]
    centres = np.array([camera.centre for camera in cameras])
    if len(cameras) > 1:
        width = np.linalg.norm(centres[:, None] - centres, axis=2).max()
        told = f"the cameras are up to {width:.2f} m apart"
        yield Finding("ok", "units", told) if RIG_WIDTHS[0] < width < RIG_WIDTHS[1] else Finding(
            "warning", "units", f"{told}; if they are not, the translations are not in metres or the board's square "
            "was given wrongly")
    heights, floor = centres[:, 2], 0.0
    told = f"the cameras are at heights of {', '.join(f'{height:.2f}' for height in heights)} m"
    if not np.array_equal(upright, np.eye(3)):
        told = f"up seems to be {(upright[2].round(2) + 0).tolist()}, not z, and results keep that world; {told}"
    if CAMERA_HEIGHTS[0] < heights.min() and heights.max() < CAMERA_HEIGHTS[1]:
        yield Finding("ok" if upright[2, 2] == 1 else "warning", "world", told)
    else:
        aim = intersect_rays(centres, np.array([camera.rotation[2] for camera in cameras]))[0][2]
        floor = aim - HIP_HEIGHT if abs(aim - heights.mean()) < 3 else heights.mean() - USUAL_HEIGHT
        yield Finding("warning", "world", f"{told}, so the origin is not on the floor; 'kde-tracker calibrate' "
                      "puts it there")
    yield from _check_overlap(cameras, floor)


def _check_overlap(cameras: Sequence[Camera], floor: float) -> Iterator[Finding]:
    spots, seen = view_overlap(cameras, floor, cell=CELL)
    shared = seen.sum(axis=0) >= min(2, len(cameras))
    area, common = shared.sum() * CELL**2, seen.all(axis=0).sum() * CELL**2
    advice = "aim them at one spot, 0.9 m above the floor, and move them back. If they do, the calibration is wrong"
    if not area:
        yield Finding("error" if len(cameras) > 1 else "warning", "overlap",
                      f"nowhere do the cameras see one whole standing person; {advice}")
        return
    told = f"a standing person is seen whole on {area:.1f} square metres"
    if len(cameras) > 1:
        told += " by two or more cameras" + f", and by all on {common:.1f}" * (len(cameras) > 2)
    yield Finding("ok", "overlap", told) if area >= SMALL_AREA else Finding("warning", "overlap", f"{told}; {advice}")
    best = seen.sum(axis=0) == seen.sum(axis=0).max()
    middle = np.array([*np.median(spots[best], axis=0), floor + HIP_HEIGHT])
    for camera, own in zip(cameras, seen, strict=True):
        pixels = camera.matrix[1, 1] * PERSON_HEIGHT / np.linalg.norm(middle - camera.centre)
        if not (own & shared).any():
            yield Finding("warning", "overlap", f"{camera.name} shares no view of a whole person; {advice}")
        elif pixels < LEAST_PIXELS:
            yield Finding("warning", "overlap", f"a person is only {pixels:.0f} pixels tall in {camera.name}; move it "
                          "nearer, or record at a larger size")
    sights = [(middle - camera.centre) / np.linalg.norm(middle - camera.centre) for camera in cameras]
    angles = [np.degrees(np.arccos(min(abs(one @ other), 1))) for one, other in combinations(sights, 2)]
    if angles and max(angles) < LEAST_ANGLE:
        yield Finding("warning", "overlap", f"the lines of sight cross at {max(angles):.0f} degrees at most, so depth "
                      "will be poor; set two cameras 60 to 120 degrees apart")
