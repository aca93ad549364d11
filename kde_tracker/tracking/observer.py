"""From what a caller brings for one frame to each camera's evidence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kde_tracker.appearance.camera_state import CameraState
from kde_tracker.appearance.colours import NO_DEPTH
from kde_tracker.appearance.inputs import checked_depth, checked_image, checked_mask, checked_pose
from kde_tracker.arrays import Array, Image
from kde_tracker.calibration.floor import find_floor
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.fitting.terms.silhouette import Sight
from kde_tracker.geometry.rig import over_floor

MAX_LEAD = 0.25  # seconds between a view's stamp and its frame's time, beyond which the view is not used
LEVEL = np.array([0.0, -1, 0])  # up, for a level camera
MEASURED = 0.05  # the share of its pixels from which a depth image is worth placing a camera by


class Observation(NamedTuple):
    sights: list[Sight]
    masks: dict[int, Array]  # by view
    broken: bool  # whether no track can be carried into it: after a cut, or in a new world


def camera_named(cameras: Sequence[CameraState], name: str) -> CameraState:
    names = [state.camera.name for state in cameras]
    if name not in names:
        raise CalibrationError(f"there is no camera '{name}'; the cameras are {', '.join(names)}")
    return cameras[names.index(name)]


def observe(cameras: Sequence[CameraState], upright: Array, time: float, images: Mapping[str, Image],
            stamps: Mapping[str, float], masks: Mapping[str, Array], depths: Mapping[str, Array],
            poses: Mapping[str, Array]) -> Observation:
    """Check all the input, and only then show it to the cameras. `upright` turns the user's world into theirs."""
    if not isinstance(images, Mapping):
        raise InputError(f"images are given by camera name: {{'{cameras[0].camera.name}': image, ...}}")
    for name in (*depths, *poses):
        camera_named(cameras, name)
    views = []
    for name, image in images.items():
        state, image = camera_named(cameras, name), checked_image(image, f"the image of '{name}'")
        state.check(image)
        if abs(stamps.get(name, time) - time) <= MAX_LEAD:
            views.append((state, image,
                          checked_mask(masks[name], image, f"the mask of '{name}'") if name in masks else None,
                          checked_depth(depths[name], image, f"the depth of '{name}'") if name in depths else NO_DEPTH,
                          checked_pose(poses[name], f"the pose of '{name}'") if name in poses else None))
    placed, sights = cameras[0].camera.placed, []
    for state, image, mask, depth, pose in views:
        if pose:
            state.moving = True
            state.place(pose[0] @ upright.T, pose[1])
        elif not state.camera.placed and np.count_nonzero(depth) > MEASURED * depth.size:
            camera = over_floor(state.camera, *(find_floor(depth, state.camera) or (LEVEL, 0.0)))
            state.place(camera.rotation, camera.translation)
        # Images are kept for a while, and a caller may reuse the array.
        state.see(image.copy() if image.flags.writeable else image, stamps.get(state.camera.name, time), mask,
                  NO_DEPTH if state.depth_fault else depth)
        # A lone camera may have moved. In a rig, that would void its calibration.
        if not state.blind or ((len(cameras) == 1 or state.moving) and not state.change.blank):
            sights.append(Sight(state.index, state.evidence, state.time + state.lag - time, state.camera, depth))
    cut = sum(state.change.cut and not (state.change.blank or state.moving) for state, *_ in views) == len(cameras)
    return Observation(sights, {state.index: mask for state, _, mask, *_ in views if mask is not None},
                       cut or placed != cameras[0].camera.placed)
