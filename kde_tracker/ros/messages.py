"""Between the library's values and standard ROS messages. Arrays are copied as bytes, never element by element."""

import json
from array import array
from collections.abc import Sequence

import cv2
import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point, PoseStamped
from sensor_msgs.msg import CompressedImage, Image, JointState, PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES, N_JOINTS, STICKS
from kde_tracker.body.urdf import COLOURS, side_of
from kde_tracker.errors import InputError
from kde_tracker.tracking.person import Person
from kde_tracker.voting.hypothesis import Hypothesis
from kde_tracker.voting.proposer import Request

POSE_FIELDS = ("x", "y", "z", "u", "v", "weight")
CLOUD_FIELDS = (*POSE_FIELDS, "sd_across", "sd_along", "in_view", "person", "presence")
MARKER_LIFETIME = Duration(nanosec=500_000_000)  # so that a figure vanishes if the tracker does
INFERRED_OPACITY = 0.3


def stamp_of(seconds: float) -> Time:
    whole, nanoseconds = divmod(round(seconds * 1e6) * 1000, 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def image_message(header: Header, pixels: Array) -> Image:
    """`pixels` are uint8, BGR or grey, or else uint16 depth."""
    message = Image(header=header, height=pixels.shape[0], width=pixels.shape[1], step=pixels[0].nbytes,
                    encoding="bgr8" if pixels.ndim == 3 else "mono8" if pixels.itemsize == 1 else "16UC1")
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


def pose_message(header: Header, pose: Array) -> PoseStamped:
    """From a 4x4 matrix."""
    message, vector = PoseStamped(header=header), cv2.Rodrigues(pose[:3, :3])[0].ravel()
    place, turn, angle = message.pose.position, message.pose.orientation, np.linalg.norm(vector)
    place.x, place.y, place.z = pose[:3, 3].tolist()
    turn.x, turn.y, turn.z, turn.w = np.append(vector * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2)).tolist()
    return message


def hypothesis_table(hypothesis: Hypothesis) -> Array:
    """One row of the cloud: (N_JOINTS, len(CLOUD_FIELDS))."""
    return np.column_stack([hypothesis.points, hypothesis.pixels, np.full(N_JOINTS, hypothesis.weight),
                            hypothesis.deviations, hypothesis.in_view,
                            np.tile((hypothesis.person, hypothesis.presence), (N_JOINTS, 1))])


def cloud_message(header: Header, rows: Sequence[Array], names: Sequence[str] = CLOUD_FIELDS) -> PointCloud2:
    """An organised cloud with a row per hypothesis, each given as (points, len(names))."""
    table = np.array(rows, "<f4") if rows else np.empty((0, N_JOINTS, len(names)), "<f4")
    point_step = 4 * len(names)
    message = PointCloud2(
        header=header, height=table.shape[0], width=table.shape[1], point_step=point_step,
        row_step=point_step * table.shape[1], is_dense=bool(np.isfinite(table).all()),
        fields=[PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
                for index, name in enumerate(names)])
    _fill(message.data, table)
    return message


def hypotheses_of(cloud: PointCloud2) -> list[Hypothesis]:
    """The rows of a cloud laid out as by `cloud_message`. It may have only the `POSE_FIELDS`."""
    if not cloud.height:
        return []
    offsets = {field.name: field.offset for field in cloud.fields if field.datatype == PointField.FLOAT32}
    wrong = InputError(f"the tracker needs a row of {N_JOINTS} joints per hypothesis, with finite float32 fields "
                       f"{', '.join(POSE_FIELDS)}; run pose_voter with the shipped voter")
    names = CLOUD_FIELDS if offsets.keys() >= set(CLOUD_FIELDS) else POSE_FIELDS
    try:
        table = np.stack([np.ndarray((cloud.height, cloud.width), ">f4" if cloud.is_bigendian else "<f4", cloud.data,
                                     offsets[name], (cloud.row_step, cloud.point_step)) for name in names], -1)
    except (KeyError, TypeError, ValueError):
        raise wrong from None
    if cloud.width != N_JOINTS or not np.isfinite(table).all():
        raise wrong
    hypotheses = []
    for row in table.astype(float):
        stated = (row[:, 6:8], row[:, 8], int(row[0, 9]), row[0, 10]) if names is CLOUD_FIELDS else ()
        hypotheses.append(Hypothesis(row[:, :3], row[:, 3:5], row[0, 5], *stated))
    return hypotheses


def requests_message(requests: Sequence[tuple[str, Request]]) -> String:
    """JSON, by camera name."""
    return String(data=json.dumps({name: {"close": request.close, "pixels": request.pixels.round(1).tolist(),
                                          "scales": request.scales.round(1).tolist()} for name, request in requests}))


def requests_of(message: String) -> dict[str, Request]:
    try:
        return {name: Request(bool(entry["close"]), np.array(entry["pixels"], float).reshape(-1, N_JOINTS, 2),
                              np.array(entry["scales"], float)) for name, entry in json.loads(message.data).items()}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"look_requests is not as kde_tracker publishes it ({error!r}); remap that topic") from None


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
