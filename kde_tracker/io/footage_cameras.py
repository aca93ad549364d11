"""The cameras that go with some footage: from a calibration, from a bag's CameraInfo, or guessed."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration import camera_from_info, require_poses, select_cameras
from kde_tracker.io.devices import Device
from kde_tracker.io.footage import Footage
from kde_tracker.io.source import Source

log = logging.getLogger(__name__)


def cameras_for(footage: Footage, calibration: Mapping[str, Camera] | None) -> list[Camera]:
    """A camera for each of the footage's sources, scaled to its images."""
    cameras = _without_calibration(footage) if calibration is None else calibrated_cameras(footage, calibration)
    fitted = [camera.resized(footage.sizes[camera.name]) for camera in cameras]
    for camera, scaled in zip(cameras, fitted, strict=True):
        if not np.array_equal(scaled.matrix, camera.matrix):
            log.warning("%s was calibrated at %dx%d; the calibration is rescaled for its %dx%d images",
                        camera.name, *camera.size, *scaled.size)
    return fitted


def calibrated_cameras(footage: Footage, calibration: Mapping[str, Camera], need_poses: bool = True) -> list[Camera]:
    """The calibration's camera for each source, not yet scaled. A device is asked for the calibrated size."""
    cameras = select_cameras(calibration, footage.sources, need_poses)
    for camera in cameras:
        if isinstance(source := footage.sources[camera.name], Device):
            source.size = source.size or camera.size
    return [_with_square_pixels(camera, footage.sources[camera.name]) for camera in cameras]


def _with_square_pixels(camera: Camera, source: Source) -> Camera:
    """`camera`, stretched like the source's frames if it was calibrated on non-square pixels as they are stored."""
    if not source.is_unstretched(camera.size):
        return camera
    x, y = np.divide(source.shown_size, camera.size)
    stretch = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return replace(camera, size=source.shown_size, matrix=stretch @ camera.matrix)


def _without_calibration(footage: Footage) -> list[Camera]:
    if len(footage.sources) > 1 and all(source.info is None for source in footage.sources.values()):
        raise CalibrationError(f"several cameras ({', '.join(footage.sources)}) need a calibration; give one with "
                               "--calibration, make one with 'kde-tracker calibrate', or track one camera alone")
    cameras = [Camera.uncalibrated(name, footage.sizes[name], source.focal) if source.info is None else
               camera_from_info(name, source.info, footage.sizes[name]) for name, source in footage.sources.items()]
    require_poses(cameras)
    return cameras
