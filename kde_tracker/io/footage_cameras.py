"""The cameras that go with some footage: from a calibration, from a bag's CameraInfo, or guessed."""

import logging
from collections.abc import Mapping

from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration import camera_from_info, require_poses, select_cameras
from kde_tracker.io.footage import Footage
from kde_tracker.io.sources import Device

log = logging.getLogger(__name__)


def cameras_for(footage: Footage, calibration: Mapping[str, Camera] | None) -> list[Camera]:
    """A camera for each of the footage's sources, scaled to its images."""
    if calibration is None:
        cameras = _without_calibration(footage)
    else:
        cameras = select_cameras(calibration, footage.sources)
        for camera, source in zip(cameras, footage.sources.values(), strict=True):
            if isinstance(source, Device):
                source.size = camera.size
    fitted = [camera.resized(footage.sizes[camera.name]) for camera in cameras]
    for camera, scaled in zip(cameras, fitted, strict=True):
        if scaled is not camera:
            log.warning("%s was calibrated at %dx%d; the calibration is rescaled for its %dx%d images",
                        camera.name, *camera.size, *scaled.size)
    if not fitted[0].placed:
        log.warning("where %s stands is unknown, so joints are hip-centred and have no world position; "
                    "'kde-tracker calibrate' makes a calibration that gives it", fitted[0].name)
    return fitted


def _without_calibration(footage: Footage) -> list[Camera]:
    if len(footage.sources) > 1 and all(source.info is None for source in footage.sources.values()):
        raise CalibrationError(f"several cameras ({', '.join(footage.sources)}) need a calibration; give one with "
                               "--calibration, make one with 'kde-tracker calibrate', or track one camera alone")
    cameras = [Camera.uncalibrated(name, footage.sizes[name]) if source.info is None else
               camera_from_info(name, source.info, footage.sizes[name]) for name, source in footage.sources.items()]
    require_poses(cameras)
    return cameras
