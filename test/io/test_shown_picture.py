"""Frames are the picture that a player shows."""

import itertools
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import pytest
from footage_samples import encode, write_folder

from kde_tracker.errors import InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.backgrounds import read_backgrounds
from kde_tracker.io.footage import Footage
from kde_tracker.io.footage_cameras import cameras_for
from kde_tracker.io.sources import source_of

MATRICES = [np.diag(signs)[::order] for signs in itertools.product((1, -1), repeat=2) for order in (1, -1)]
PICTURE = np.uint8([[255, 170], [85, 0]]).repeat(24, axis=0).repeat(32, axis=1)[..., None].repeat(3, axis=2)
SQUEEZED = cv2.resize(PICTURE, (48, 48), interpolation=cv2.INTER_AREA)


def assert_alike(image, expected):
    assert image.shape == expected.shape and image.flags.c_contiguous
    assert cv2.absdiff(image, expected).mean() < 5


def shown(picture, matrix):
    """By the definition of the display matrix."""
    rows, columns = np.indices(picture.shape[:2]).reshape(2, -1)
    points = np.column_stack([columns, rows]) @ matrix
    x, y = (points - points.min(axis=0)).T
    result = np.zeros((y.max() + 1, x.max() + 1, 3), np.uint8)
    result[y, x] = picture[rows, columns]
    return result


@pytest.mark.parametrize("matrix", MATRICES, ids=lambda matrix: str(matrix.tolist()))
@pytest.mark.parametrize(("stored", "pixel_aspect"), [(PICTURE, None), (SQUEEZED, Fraction(4, 3))], ids=["1:1", "4:3"])
def test_every_display_matrix_and_pixel_shape(tmp_path, matrix, stored, pixel_aspect):
    source = source_of(encode(tmp_path / "a.mp4", [stored] * 2, matrix=matrix, pixel_aspect=pixel_aspect))
    for image in (next(source.frames())[1], source.sample(1)[0]):
        assert_alike(image, shown(PICTURE, matrix))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg program to compare with")
@pytest.mark.parametrize("matrix", MATRICES, ids=lambda matrix: str(matrix.tolist()))
def test_ffmpeg_shows_the_same(tmp_path, matrix):
    path = encode(tmp_path / "a.mp4", [PICTURE], matrix=matrix)
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, tmp_path / "a.png"], check=True)
    assert_alike(next(source_of(path).frames())[1], cv2.imread(str(tmp_path / "a.png")))


def test_a_slanted_tag_is_refused(tmp_path):
    with pytest.raises(InputError, match="slant"):
        list(Footage([encode(tmp_path / "a.mp4", [PICTURE], matrix=[[0.8, 0.6], [-0.6, 0.8]])]))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("companion", [PICTURE, SQUEEZED], ids=["as shown", "as stored"])
def test_backgrounds_and_masks_are_stretched_and_flipped_like_the_frames(tmp_path, mirrored, companion):
    (tmp_path / "masks").mkdir()
    cv2.imwrite(str(picture := tmp_path / "masks" / "0.png"), companion)
    footage = Footage([encode(tmp_path / "a.mp4", [SQUEEZED], pixel_aspect=Fraction(4, 3))], masks=[picture.parent],
                      mirrored=mirrored)
    (views,), expected = footage, np.ascontiguousarray(PICTURE[:, ::-1 if mirrored else 1])
    background = read_backgrounds(picture, footage.sources)["a"]
    for image in (views.images["a"], footage.sources["a"].sample(1)[0], background):
        assert_alike(image, expected)
    assert_alike(views.masks["a"], np.uint8(255) * (expected[..., 0] > 127))


def test_a_calibration_of_the_stored_pixels_or_of_the_shown_ones_gives_the_same_camera(tmp_path):
    footage = Footage([encode(tmp_path / "a.mp4", [SQUEEZED], pixel_aspect=Fraction(4, 3))])
    square = Camera("a", (64, 48), np.array([[80, 0, 31.5], [0, 80, 23.5], [0, 0, 1]]))
    stored = replace(square, size=(48, 48), matrix=np.array([[60, 0, 23.5], [0, 80, 23.5], [0, 0, 1]]))
    for calibrated in (square, stored):
        (camera,) = cameras_for(footage, {"a": calibrated})
        assert camera.size == square.size and np.allclose(camera.matrix, square.matrix)


@pytest.mark.parametrize("size", [(8000, 8), (8, 8000), (16, 16), (4000, 40)])
def test_an_absurd_size_is_refused(tmp_path, size):
    video = encode(tmp_path / "a.mkv", [np.zeros((*size[::-1], 3), np.uint8)], "ffv1")
    for path in (video, write_folder(tmp_path / "b", [0], size=size)):
        with pytest.raises(InputError, match=rf"{path.name} is {size[0]}x{size[1]} pixels; give images with 32 to"):
            list(Footage([path]))
