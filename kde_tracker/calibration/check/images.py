"""Checks of what the images show: blank views, cameras that move, and backgrounds that do not match."""

from collections.abc import Iterator, Mapping, Sequence

import cv2

from kde_tracker.appearance.background import Background
from kde_tracker.appearance.change import scene_shift
from kde_tracker.appearance.foreground import grid_shape
from kde_tracker.arrays import Image
from kde_tracker.calibration.check.findings import Finding
from kde_tracker.calibration.silhouettes import GRID_POINTS, foreground
from kde_tracker.errors import InputError
from kde_tracker.io.footage import scaled_to

BLANK = 4.0  # grey levels of spread
MOVED = 0.0015  # of the image's longer side
CHANGED_SHARE, FOREIGN_SHARE = 0.3, 0.6  # of an image that is unlike its background; a near person covers 0.2


def check_images(samples: Mapping[str, Sequence[Image]], backgrounds: Mapping[str, Image]) -> Iterator[Finding]:
    """`samples` are BGR or grey images spread over each camera's recording."""
    faults = []
    for name, images in samples.items():
        images = [_in_colour(image) for image in images if image.shape == images[0].shape]
        if not images:
            continue
        if max(image[::8, ::8].std(axis=(0, 1)).max() for image in images) < BLANK:
            yield Finding("error", "footage", f"{name} shows nothing; check its lens cap, exposure and the light")
            continue
        moved = max(scene_shift(images[0], image) for image in images)
        if moved > MOVED * max(images[0].shape):
            yield Finding("warning", "footage", f"the view of {name} moves by {moved:.0f} pixels; fix the camera in "
                          "place, turn off its stabilisation, and calibrate again")
        if name in backgrounds:
            faults += list(_check_background(name, images, backgrounds))
    yield from faults
    if backgrounds and not faults:
        yield Finding("ok", "backgrounds", "they match the footage")


def _check_background(name: str, images: Sequence[Image], backgrounds: Mapping[str, Image]) -> Iterator[Finding]:
    size = images[0].shape[1], images[0].shape[0]
    try:
        room = scaled_to(backgrounds[name], size, f"the background of {name}")
    except InputError as error:
        yield Finding("error", "backgrounds", str(error))
        return
    share, moved = _unlike(room, images), min(scene_shift(room, image) for image in images)
    if moved > MOVED * max(size):
        yield Finding("error", "backgrounds", f"{name} has moved by {moved:.0f} pixels since its background was taken; "
                      "take it again, and calibrate again unless the calibration is newer")
    elif share > CHANGED_SHARE:
        fitting = [other for other, image in backgrounds.items()
                   if other != name and _unlike(cv2.resize(image, size), images) < CHANGED_SHARE]
        remedy = f"that of {fitting[0]} fits it, so the names are mixed up" if fitting else \
            "take it again in today's light, with the camera where it is now"
        yield Finding("error" if fitting or share > FOREIGN_SHARE else "warning", "backgrounds",
                      f"{share:.0%} of {name} is unlike its background; {remedy}")


def _in_colour(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image


def _unlike(room: Image, images: Sequence[Image]) -> float:
    """The share of the best-matching image that the tracker would not take for this room."""
    background, shares = Background(room), []
    for image in images:
        background.follow_light(image)
        shares.append(float(foreground(background, image, grid_shape(background.size, GRID_POINTS)).mean()))
    return min(shares)
