"""ROS image and pose messages, from a node or from a bag, as arrays. They are read by field, so no ROS is needed."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.errors import InputError
from kde_tracker.io.pictures import ALIGNING, millimetres

_BAYER = ("bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg")
# Bytes per pixel of each encoding; for the planar ones, of the first plane.
PIXEL_BYTES = {
    "bgr8": 3, "rgb8": 3, "bgra8": 4, "rgba8": 4, "mono8": 1, "8UC1": 1, "8UC3": 3,
    "bgr16": 6, "rgb16": 6, "bgra16": 8, "rgba16": 8, "mono16": 2,
    **{pattern + "8": 1 for pattern in _BAYER}, **{pattern + "16": 2 for pattern in _BAYER},
    "yuv422": 2, "uyvy": 2, "yuv422_yuy2": 2, "yuyv": 2, "nv12": 1, "nv21": 1,
}
_DEPTH_TYPES = {"16UC1": np.uint16, "mono16": np.uint16, "32FC1": np.float32}
_READY = ("bgr8", "8UC3", "mono8", "8UC1")
# Neither cv_bridge nor rosbags-image reads all of these.
_PACKED_YUV = {"yuv422": cv2.COLOR_YUV2BGR_UYVY, "uyvy": cv2.COLOR_YUV2BGR_UYVY,
               "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2, "yuyv": cv2.COLOR_YUV2BGR_YUY2}
_PLANAR_YUV = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}


def image_of(message: Any) -> Image:
    """The pixels of an `Image` or `CompressedImage`: uint8, (height, width, 3) BGR or (height, width) grey.

    Where no conversion is needed, the array shares the message's memory.
    """
    if hasattr(message, "format"):
        return _decompress(message)
    if (encoding := message.encoding) not in PIXEL_BYTES:
        raise InputError(f"the image encoding '{encoding}' is not supported; publish one of {', '.join(PIXEL_BYTES)}")
    rows = _rows(message, PIXEL_BYTES[encoding])
    if encoding in _PLANAR_YUV:
        return cv2.cvtColor(rows, _PLANAR_YUV[encoding])
    pixels = rows.reshape(message.height, message.width, -1)
    if encoding in _READY:
        return pixels if pixels.shape[2] == 3 else rows
    if encoding in _PACKED_YUV:
        return cv2.cvtColor(pixels, _PACKED_YUV[encoding])
    if encoding.endswith("16"):  # the high bytes are the 8-bit image
        rows = np.ascontiguousarray(rows[:, 0 if message.is_bigendian else 1::2])
        encoding = encoding.removesuffix("16") + "8"
    plain = SimpleNamespace(height=message.height, width=message.width, encoding=encoding, is_bigendian=0,
                            step=rows.shape[1], data=rows)
    return np.ascontiguousarray(converter()(plain, "mono8" if encoding == "mono8" else "bgr8"))


def mask_of(message: Any) -> Array:
    """A segmenter's image message as (height, width) uint8, from 0 to 255 on people. A 0-and-1 mask is scaled up."""
    image = image_of(message)
    grey = image if image.ndim == 2 else image.max(axis=2)
    return grey * np.uint8(255) if grey.max() == 1 else grey


def depth_of(message: Any, image_frame: str = "") -> Array:
    """A depth `Image`, or one in the compressedDepth transport, as uint16 millimetres.

    It must be in the frame of its colour image, if both name one.
    """
    if image_frame and message.header.frame_id not in ("", image_frame):
        raise InputError(f"it is in the frame '{message.header.frame_id}' and the colour image in '{image_frame}', so "
                         f"it is not aligned; {ALIGNING}")
    if not hasattr(message, "format"):
        if message.encoding not in _DEPTH_TYPES:
            raise InputError(f"its encoding is '{message.encoding}'; publish 16UC1 millimetres or 32FC1 metres")
        kind = np.dtype(_DEPTH_TYPES[message.encoding])
        values = _rows(message, kind.itemsize).view(kind.newbyteorder(">" if message.is_bigendian else "<"))
        return values.astype(np.uint16, copy=False) if kind == np.uint16 else millimetres(values)
    # A header of three 32-bit numbers comes first. Metres are stored as a / metres + b, with the last two of them.
    data = np.frombuffer(message.data, np.uint8)
    stored = cv2.imdecode(data[12:], cv2.IMREAD_UNCHANGED) if len(data) > 12 else None
    if stored is None or stored.dtype != np.uint16 or stored.ndim != 2:
        raise InputError(f"it cannot be decoded ('{message.format}'); set the compressedDepth format to png, or "
                         "publish it raw")
    if not message.format.startswith("32FC1"):
        return stored
    a, b = data[4:12].view("<f4")
    return millimetres(np.divide(a, stored - b, out=np.zeros(stored.shape), where=stored > max(b, 0)))


def pose_of(message: Any) -> Array:
    """A `PoseStamped` as a 4x4 matrix."""
    from scipy.spatial.transform import Rotation

    place, turn, pose = message.pose.position, message.pose.orientation, np.eye(4)
    quaternion, pose[:3, 3] = np.array([turn.x, turn.y, turn.z, turn.w]), (place.x, place.y, place.z)
    if not (abs(np.linalg.norm(quaternion) - 1) < 0.01 and np.isfinite(pose).all()):
        raise InputError("a pose is not finite, or its orientation is no unit quaternion; check its publisher")
    pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    return pose


def seconds_of(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


@cache
def converter() -> Callable[[Any, str], Array]:
    """cv_bridge's conversion where ROS provides it, else rosbags-image's."""
    # ROS builds cv_bridge against NumPy 1 and OpenCV 4. Beside newer ones from pip it crashes.
    if find_spec("cv_bridge") and np.__version__.startswith("1.") and cv2.__version__.startswith("4."):
        from cv_bridge import CvBridge

        return CvBridge().imgmsg_to_cv2
    from rosbags.image import image_to_cvimage

    return image_to_cvimage


def _rows(message: Any, pixel_bytes: int) -> Array:
    """The message's bytes without row padding, (rows, bytes per row), contiguous."""
    encoding, width, height, step = message.encoding, message.width, message.height, message.step
    if (encoding in _PLANAR_YUV and (width % 2 or height % 2)) or (encoding in _PACKED_YUV and width % 2):
        raise InputError(f"a {width}x{height} image cannot be {encoding}, which needs even sizes; check the driver")
    n_rows, row_bytes = height * 3 // 2 if encoding in _PLANAR_YUV else height, width * pixel_bytes
    data = np.frombuffer(message.data, np.uint8)
    # Drivers leave `step` at zero, or give a planar image's bytes divided by its height.
    if step == 0 or (encoding in _PLANAR_YUV and len(data) == step * height == n_rows * row_bytes):
        step = row_bytes
    if not 0 < row_bytes <= step or not 0 < n_rows * step <= len(data):
        raise InputError(f"a {width}x{height} {encoding} image with step {message.step} cannot be read from its "
                         f"{len(data)} bytes; check the driver")
    return np.ascontiguousarray(data[:n_rows * step].reshape(n_rows, step)[:, :row_bytes])


def _decompress(message: Any) -> Image:
    data = np.frombuffer(message.data, np.uint8)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"a compressed image ('{message.format}', {len(data)} bytes) cannot be decoded; "
                         "publish JPEG, PNG or TIFF")
    # The format reads "rgb8; jpeg compressed bgr8". Its end names what is stored, if that was converted.
    original, _, stored = message.format.partition(";")
    if image.ndim == 3 and stored.endswith(("rgb8", "rgb16")):
        return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    if image.ndim == 2 and original.startswith(_BAYER) and "mono" not in stored:
        return image_of(SimpleNamespace(height=image.shape[0], width=image.shape[1], step=0, data=image,
                                        encoding=original[:len(_BAYER[0])] + "8", is_bigendian=0))
    return image
