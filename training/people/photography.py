"""Backdrops, clutter, and what cameras do to a picture."""

from importlib.resources import files
from pathlib import Path

import av
import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.synthetic.costume import SKIN_TONES, random_colour
from kde_tracker.synthetic.mesh import Lighting

# scikit-image's photographs that are CC0 or in the public domain and show nobody.
PHOTOGRAPHS = ("brick.png", "grass.png", "gravel.png", "coffee.png", "chelsea.png", "chelsea.png", "rocket.jpg")


def _read_panorama(path: Path) -> Image:
    """An OpenEXR panorama, tone-mapped, without its stretched poles."""
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        light = np.maximum(frame.reformat(format="gbrpf32le").to_ndarray()[..., ::-1], 0)
    light = light[len(light) // 6:-len(light) // 6]
    return (255 * (light / (light + 2.5 * np.median(light))) ** 0.6).astype(np.uint8)


def read_pictures(panoramas: Path) -> list[Image]:
    """`panoramas` is a folder of OpenEXR files."""
    return [_read_panorama(path) for path in sorted(panoramas.glob("*.exr"))] * 2 + [
        cv2.imread(str(files("skimage.data") / name)) for name in PHOTOGRAPHS]


def crop(rng: np.random.Generator, picture: Image, size: tuple[int, int], roll: float) -> Array:
    """Some part of `picture`, turned by `roll` radians, as a backdrop of this `size`."""
    scale = min(np.divide(picture.shape[1::-1], size)) * rng.uniform(0.5, 1)
    centre = rng.uniform(0.5 * scale * np.array(size), picture.shape[1::-1] - 0.5 * scale * np.array(size) + 1)
    turn = cv2.getRotationMatrix2D((0, 0), np.degrees(roll), scale)[:, :2] * (rng.choice([-1, 1]), 1)
    return cv2.warpAffine(picture, np.column_stack([turn, centre - turn @ size / 2]), size,
                          borderMode=cv2.BORDER_REFLECT,
                          flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP).astype(np.float32)


def random_lighting(rng: np.random.Generator) -> Lighting:
    directions = rng.normal(0, 0.8, (2, 3))
    directions[:, 2] = rng.uniform(0.2, 1, 2)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Lighting(tuple(map(tuple, directions)), (rng.uniform(0.1, 0.9), rng.uniform(0, 0.45)),
                    rng.uniform(0.28, 0.9),
                    rng.uniform(0, 0.45))


def cover(rng: np.random.Generator, light: Array, labels: Array) -> None:
    """Draw boxes or a caption over the picture. They show nobody."""
    height, width = labels.shape
    if rng.random() < 0.3:
        words, place = "".join(map(chr, rng.integers(65, 91, 9))), (int(rng.integers(width // 2)),
                                                                    int(rng.integers(height)))
        letters = cv2.putText(np.zeros(labels.shape, np.uint8), words, place, 0, rng.uniform(0.4, 1), 255, 2)
        light[letters > 127] = random_colour(rng)
        return
    for _ in range(rng.integers(1, 12)):
        left, top = rng.integers(-20, (width, height))
        across, down = rng.integers(8, 70, 2) + 20
        box = np.s_[max(top, 0):top + down, max(left, 0):left + across]
        light[box], labels[box] = random_colour(rng), -1


def scatter(rng: np.random.Generator, canvas: Array, count: int) -> None:
    """Paint blobs, bars and lines on `canvas`, some in the colours of skin, so that none of them means a person."""
    for _ in range(count):
        colour = rng.choice(SKIN_TONES).tolist() if rng.random() < 0.12 else random_colour(rng)
        centre, sides = rng.random(2) * canvas.shape[1::-1], 3 * 45 ** rng.random(2)
        shape = (tuple(centre), tuple(sides), rng.choice([0, rng.uniform(0, 180)]))
        if rng.random() < 0.3:
            cv2.ellipse(canvas, shape, colour, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)


def degrade(rng: np.random.Generator, light: Array) -> Image:
    """What lenses, sensors and codecs do."""
    size = light.shape[1::-1]
    glow = cv2.resize(rng.normal(1, 0.13, (4, 3)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    light = (light * glow[..., None] * rng.normal(1, 0.06, 3).astype(np.float32) / 255).clip(0, 1)
    haze = rng.choice([0, rng.uniform(0, 0.35)], p=(0.75, 0.25))
    image = cv2.convertScaleAbs(light ** float(np.exp(rng.normal(0, 0.25))), None, 255 * (1 - haze), 200 * haze)
    if rng.random() < 0.15:
        streak = np.ones((1, rng.integers(2, 8)))
        streak = streak if rng.random() < 0.7 else streak.T
        image = cv2.filter2D(image, -1, streak / streak.size)
    shrink = rng.choice([1, rng.uniform(0.3, 1)], p=(0.6, 0.4))
    image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    image = cv2.add(image, rng.normal(0, rng.uniform(0, 4), image.shape).astype(np.float32), dtype=cv2.CV_8U)
    if rng.random() < 0.06:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 98))])[1]
    return cv2.resize(cv2.imdecode(coded, cv2.IMREAD_COLOR), size)
