from importlib.util import find_spec
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from kde_tracker.errors import InputError
from kde_tracker.io import image_messages
from kde_tracker.io.image_messages import image_of, mask_of

SCENE = np.zeros((24, 32, 3), np.uint8) + np.uint8([150, 120, 40])
SCENE[6:18, 8:24] = (20, 30, 220)
INSIDE = np.s_[[2, 12], [3, 16]]  # a pixel well inside each colour


def message(pixels, encoding, padding=0, bigendian=0, height=24):
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
    return SimpleNamespace(height=height, width=pixels.shape[1], encoding=encoding, is_bigendian=bigendian,
                           step=rows.shape[1], data=rows.tobytes())


def encoded(encoding):
    """SCENE in this encoding, made from the encoding's definition."""
    i420 = cv2.cvtColor(SCENE, cv2.COLOR_BGR2YUV_I420)
    luma, (u, v) = i420[:24], i420[24:].reshape(2, 12, 16)
    chroma = np.dstack([u, v]).reshape(12, 32)
    if encoding in ("nv12", "nv21"):
        return np.vstack([luma, chroma if encoding == "nv12" else np.dstack([v, u]).reshape(12, 32)])
    if encoding in ("yuyv", "yuv422_yuy2", "uyvy", "yuv422"):
        planes = [luma, chroma.repeat(2, axis=0)]
        return np.dstack(planes if "yuy" in encoding else planes[::-1])
    order = encoding.removeprefix("bayer_").rstrip("168")
    channels = np.dstack([SCENE, np.full((24, 32), 255, np.uint8)])[..., ["bgra".index(letter) for letter in order]]
    if encoding.startswith("bayer"):
        row, column = np.indices((24, 32))
        channels = channels[row, column, row % 2 * 2 + column % 2]
    return channels.astype("<u2") * 256 + 7 if encoding.endswith("16") else channels


COLOUR_ENCODINGS = [name for name in image_messages.PIXEL_BYTES if not name.startswith(("mono", "8U"))]


@pytest.mark.parametrize("padding", [0, 6])
@pytest.mark.parametrize("encoding", COLOUR_ENCODINGS)
def test_every_encoding_gives_the_same_scene(encoding, padding):
    image = image_of(message(encoded(encoding), encoding, padding))
    assert image.shape == SCENE.shape and image.dtype == np.uint8 and image.flags.c_contiguous
    np.testing.assert_allclose(image[INSIDE].astype(int), SCENE[INSIDE], atol=3)


def test_ten_rgb_pixels_in_a_step_of_32():
    padded = message(SCENE[:, :10, ::-1], "rgb8", padding=2)
    assert padded.step == 32
    np.testing.assert_array_equal(image_of(padded), SCENE[:, :10])


@pytest.mark.parametrize(("dtype", "bigendian"), [("<u2", 0), (">u2", 1)])
def test_sixteen_bit_grey_in_either_byte_order(dtype, bigendian):
    pixels = (SCENE[..., 0].astype(int) * 256 + 1).astype(dtype)
    np.testing.assert_array_equal(image_of(message(pixels, "mono16", bigendian=bigendian)), SCENE[..., 0])


def test_bgr_is_not_copied():
    sent = message(SCENE, "bgr8")
    assert np.shares_memory(image_of(sent), np.frombuffer(sent.data, np.uint8))


@pytest.mark.parametrize(("stored", "format"), [
    (SCENE, "png"), (SCENE, ""), (SCENE, "rgb8; png compressed bgr8"), (SCENE[..., ::-1], "rgb8; png compressed rgb8"),
    (encoded("bayer_rggb8"), "bayer_rggb8; png compressed ")])
def test_compressed_images(stored, format):
    image = image_of(SimpleNamespace(format=format, data=cv2.imencode(".png", stored)[1].tobytes()))
    np.testing.assert_array_equal(image[INSIDE], SCENE[INSIDE])


def test_bayer_that_was_turned_grey_before_compression_is_taken_as_sent():
    sent = SimpleNamespace(format="bayer_rggb8; jpeg compressed mono8", data=cv2.imencode(".png", SCENE[..., 2])[1])
    np.testing.assert_array_equal(image_of(sent), SCENE[..., 2])


def test_an_unknown_encoding_is_named_with_the_supported_ones():
    with pytest.raises(InputError, match=r"'32FC1'.*bgr8.*nv21"):
        image_of(message(SCENE, "32FC1"))


@pytest.mark.parametrize("change", [{"data": b"123"}, {"step": 5}, {"width": 0}, {"height": 0},
                                    {"format": "jpeg"}, {"format": "jpeg", "data": b""}])
def test_damage_is_an_input_error(change):
    with pytest.raises(InputError):
        image_of(SimpleNamespace(**vars(message(SCENE, "bgr8")) | change))


@pytest.mark.parametrize("level", [1, 255])
def test_masks_may_count_to_one_or_to_255(level):
    person = SCENE[..., 2] > 100
    np.testing.assert_array_equal(mask_of(message(person * np.uint8(level), "mono8")), person * 255)


def test_cv_bridge_converts_where_it_can_be_trusted():
    usable = find_spec("cv_bridge") and np.__version__ < "2" and cv2.__version__ < "5"
    assert image_messages.converter().__module__.split(".")[0] == ("cv_bridge" if usable else "rosbags")
