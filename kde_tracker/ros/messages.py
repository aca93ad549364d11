"""Between the library's values and standard ROS messages. Arrays are copied as bytes, never element by element."""

from array import array
from collections.abc import Sequence

import cv2
import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point
from sensor_msgs.msg import CompressedImage, Image, JointState, PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, STICKS
from kde_tracker.body.urdf import COLOURS, side_of
from kde_tracker.errors import InputError
from kde_tracker.tracking.person import Person
from kde_tracker.voting.hypothesis import Hypothesis

CLOUD_FIELDS = ("x", "y", "z", "u", "v", "weight")
MARKER_LIFETIME = Duration(nanosec=500_000_000)  # so that a figure vanishes if the tracker does
INFERRED_OPACITY = 0.3


def stamp_of(seconds: float) -> Time:
    whole, nanoseconds = divmod(round(seconds * 1e6) * 1000, 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def image_message(header: Header, pixels: Array) -> Image:
    """`pixels` are uint8, BGR or grey."""
    message = Image(header=header, height=pixels.shape[0], width=pixels.shape[1], step=pixels[0].size,
                    encoding="bgr8" if pixels.ndim == 3 else "mono8")
    _fill(message.data, pixels)
    return message


def jpeg_message(header: Header, pixels: Array, quality: int) -> CompressedImage:
    encoding = "bgr8" if pixels.ndim == 3 else "mono8"
    message = CompressedImage(header=header, format=f"{encoding}; jpeg compressed {encoding}")
    _fill(message.data, cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1])
    return message


def joint_state(header: Header, names: list[str], positions: Array, velocities: Array | None = None) -> JointState:
    message = JointState(header=header, name=names)
    _fill(message.position, np.asarray(positions, float))
    if velocities is not None:
        _fill(message.velocity, np.asarray(velocities, float))
    return message


def hypothesis_table(hypothesis: Hypothesis) -> Array:
    """One row of the cloud: (N_JOINTS, len(CLOUD_FIELDS))."""
    return np.column_stack([hypothesis.points, hypothesis.pixels, np.full(N_JOINTS, hypothesis.weight)])


def cloud_message(header: Header, rows: Sequence[Array]) -> PointCloud2:
    """An organised cloud with a row per hypothesis, each given as (points, len(CLOUD_FIELDS))."""
    table = np.array(rows, "<f4") if rows else np.empty((0, N_JOINTS, len(CLOUD_FIELDS)), "<f4")
    point_step = 4 * len(CLOUD_FIELDS)
    message = PointCloud2(
        header=header, height=table.shape[0], width=table.shape[1], point_step=point_step,
        row_step=point_step * table.shape[1], is_dense=bool(np.isfinite(table).all()),
        fields=[PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
                for index, name in enumerate(CLOUD_FIELDS)])
    _fill(message.data, table)
    return message


def hypotheses_of(cloud: PointCloud2) -> list[Hypothesis]:
    """The rows of a cloud laid out as by `cloud_message`."""
    if not cloud.height:
        return []
    offsets = {field.name: field.offset for field in cloud.fields if field.datatype == PointField.FLOAT32}
    wrong = InputError(f"the tracker needs a row of {N_JOINTS} joints per hypothesis, with finite float32 fields "
                       f"{', '.join(CLOUD_FIELDS)}; run pose_voter with the shipped voter")
    try:
        table = np.stack([np.ndarray((cloud.height, cloud.width), ">f4" if cloud.is_bigendian else "<f4", cloud.data,
                                     offsets[name], (cloud.row_step, cloud.point_step)) for name in CLOUD_FIELDS], -1)
    except (KeyError, TypeError, ValueError):
        raise wrong from None
    if cloud.width != N_JOINTS or not np.isfinite(table).all():
        raise wrong
    return [Hypothesis(row[:, :3].astype(float), row[:, 3:5].astype(float), float(row[0, 5])) for row in table]


def skeleton_markers(header: Header, people: Sequence[Person], gone: Sequence[int]) -> MarkerArray:
    """A stick figure for each person, faint where a joint is inferred, and a deletion for each id that is `gone`."""
    markers = [Marker(header=header, ns="skeleton", id=person_id, action=Marker.DELETE) for person_id in gone]
    for person in people:
        joints = [Point(x=x, y=y, z=z) for x, y, z in person.joints.tolist()]
        marker = Marker(header=header, ns="skeleton", id=person.id, type=Marker.LINE_LIST, lifetime=MARKER_LIFETIME,
                        points=[joints[joint] for stick in STICKS for joint in stick],
                        colors=[_JOINT_COLOURS[end][bool(person.seen[end])] for _, end in STICKS for _ in range(2)])
        marker.scale.x, marker.color.a = 0.03, 1.0
        markers.append(marker)
    return MarkerArray(markers=markers)


def _fill(field: array, values: Array) -> None:
    field.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)


_JOINT_COLOURS = [[ColorRGBA(r=red, g=green, b=blue, a=opacity) for opacity in (INFERRED_OPACITY, 1.0)]
                  for red, green, blue in (COLOURS[side_of(name)] for name in JOINT_NAMES)]
