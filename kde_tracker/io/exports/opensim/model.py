"""The joints of OpenSim's Rajagopal model (Rajagopal et al. 2016), scaled to one person and given our markers.

Frames are OpenSim's: x forward, y up, z right. With all coordinates zero, every body's frame is parallel to the ground.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import joint_centres
from kde_tracker.body.skeleton import JOINT_NAMES, Vector
from kde_tracker.body.surface import Body
from kde_tracker.io.exports.markers import LANDMARKS, UPRIGHT, upright_markers
from kde_tracker.io.exports.trc import WORLD_TO_OPENSIM

X, Y, Z, ORIGIN = (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0)


class Axis(NamedTuple):
    """One turn of a joint, carried along by the turns before it; or a slide, in the parent's frame."""

    coordinate: str
    direction: Vector
    curve: Callable[..., Array] | None = None  # radians or metres, of the coordinate; by default the coordinate itself
    slides: bool = False


class Segment(NamedTuple):
    """One of the model's bodies, and the joint to its parent."""

    name: str
    parent: str
    place: Vector  # of the joint, metres, in the parent's frame
    axes: tuple[Axis, ...] = ()
    pivot: Vector = ORIGIN  # the joint in the body's own frame


def _ball(*coordinates: str) -> tuple[Axis, ...]:
    return tuple(Axis(*pair) for pair in zip(coordinates, (Z, X, Y), strict=True))


def _with_knee(direction: Vector, values: list[float], slides: bool = False) -> Axis:
    """A motion that follows the knee's flexion, by its `values` at every 30 degrees from 30 to 120."""
    curve = PchipInterpolator(np.radians(range(-30, 181, 30)), [-values[0], 0, *values, values[-1], values[-1]])
    return Axis("knee_angle", direction, curve, slides)


_TRUNK = (
    Segment("pelvis", "ground", ORIGIN, (
        Axis("pelvis_tx", X, slides=True), Axis("pelvis_ty", Y, slides=True), Axis("pelvis_tz", Z, slides=True),
        *_ball("pelvis_tilt", "pelvis_list", "pelvis_rotation"))),
    Segment("torso", "pelvis", (-0.1007, 0.0815, 0), _ball("lumbar_extension", "lumbar_bending", "lumbar_rotation")))
# The subtalar, toe and wrist joints are locked in the model as it is published.
_RIGHT = (
    Segment("femur", "pelvis", (-0.0563, -0.0785, 0.0773), _ball("hip_flexion", "hip_adduction", "hip_rotation")),
    Segment("tibia", "femur", (-0.0081, -0.408, -0.0028), (
        _with_knee((0.9922, 0.124, -0.0088), [0.0027, 0.0048, 0.0061, 0.0068], slides=True),
        Axis("knee_angle", (0, -0.0707, -0.9975)), _with_knee((0.9922, 0.124, -0.0088), [0.03, 0.031, 0.011, -0.002]),
        _with_knee((-0.1243, 0.9898, -0.0702), [0.151, 0.23, 0.26, 0.262])), (-0.0081, -0.0035, -0.0015)),
    Segment("talus", "tibia", (-0.01, -0.4, 0), (Axis("ankle_angle", (-0.105, -0.174, 0.9791)),)),
    Segment("calcn", "talus", (-0.0488, -0.042, 0.0079)),
    Segment("toes", "calcn", (0.1788, -0.002, 0.0011)),
    Segment("humerus", "torso", (0.0032, 0.3715, 0.17), _ball("arm_flex", "arm_add", "arm_rot")),
    Segment("ulna", "humerus", (0.0131, -0.2863, -0.0096), (Axis("elbow_flex", (0.226, 0.0223, 0.9739)),)),
    Segment("radius", "ulna", (-0.0067, -0.013, 0.0261), (Axis("pro_sup", (0.0564, 0.9984, 0.002)),)),
    Segment("hand", "radius", (-0.0088, -0.2358, 0.0136)))
SIDES = (("_r", "right_", 1), ("_l", "left_", -1))  # the model's ending, our prefix, and the sign of z


def _on_side(segment: Segment, ending: str, sign: int) -> Segment:
    def mirrored(vector: Vector, turns: bool = False) -> Vector:
        x, y, z = vector
        return (sign * x, sign * y, z) if turns else (x, y, sign * z)

    axes = tuple(axis._replace(coordinate=axis.coordinate + ending, direction=mirrored(axis.direction, not axis.slides))
                 for axis in segment.axes)
    return Segment(segment.name + ending, segment.parent + ending * (segment.parent not in ("pelvis", "torso")),
                   mirrored(segment.place), axes, mirrored(segment.pivot))


SEGMENTS = _TRUNK + tuple(_on_side(segment, ending, sign) for ending, _, sign in SIDES for segment in _RIGHT)
COORDINATES = tuple(dict.fromkeys(axis.coordinate for segment in SEGMENTS for axis in segment.axes))
AT = {name: index for index, name in enumerate(COORDINATES)}
LOCKED = tuple(name + ending for ending, _, _ in SIDES for name in ("subtalar_angle", "mtp_angle", "wrist_flex",
                                                                    "wrist_dev"))

# The body that carries the markers of each of our bones, and their weight in inverse kinematics. The pelvis leads, so
# that the model's one-piece trunk cannot tilt it. Its head and hands cannot move, so theirs have no say.
_CARRIERS = {"pelvis": ("pelvis", 50), "thigh": ("femur", 10), "shin": ("tibia", 10), "foot": ("calcn", 5),
             "chest": ("torso", 1), "clavicle": ("torso", 1), "head": ("torso", 0), "upper_arm": ("humerus", 1),
             "forearm": ("ulna", 1), "hand": ("radius", 1)}


def _carrier(bone: str) -> tuple[str, int]:
    ending, prefix, _ = next((side for side in SIDES if bone.startswith(side[1])), ("", "", 0))
    name, weight = _CARRIERS[bone.removeprefix(prefix)]
    return name + ending * (name != "torso"), weight


CARRIERS = tuple(_carrier(mark.bone)[0] for mark in LANDMARKS)
WEIGHTS = np.array([0 if mark.name.endswith("FIN") else _carrier(mark.bone)[1] for mark in LANDMARKS], float)


class Placed(NamedTuple):
    """A body in each frame."""

    rotations: Array  # (frames, 3, 3), to the ground
    origins: Array  # (frames, 3), metres
    # For each axis that moves it: the coordinate's index, and per unit of that the body's spin and the velocity of
    # its point that is at the ground's origin, both (frames, 3).
    twists: tuple[tuple[int, Array, Array], ...]


def place_segments(coordinates: Array, scales: dict[str, Array]) -> dict[str, Placed]:
    """Forward kinematics. `coordinates` is (frames, len(COORDINATES)), radians and metres."""
    count = len(coordinates)
    placed = {"ground": Placed(np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3)), ())}
    for segment in SEGMENTS:
        (rotations, origins, twists), scale = placed[segment.parent], scales.get(segment.parent, np.ones(3))
        joint = origins + rotations @ (scale * segment.place)
        for axis in segment.axes:
            value = coordinates[:, AT[axis.coordinate], None]
            amount, rate = (axis.curve(value), axis.curve(value, 1)) if axis.curve else (value, 1.0)
            direction = rotations @ (axis.direction * (scale if axis.slides else np.ones(3)))
            if axis.slides:
                joint = joint + amount * direction
                twists += ((AT[axis.coordinate], 0 * direction, rate * direction),)
            else:
                rotations = rotations @ Rotation.from_rotvec(amount * axis.direction).as_matrix()
                twists += ((AT[axis.coordinate], rate * direction, rate * np.cross(joint, direction)),)
        placed[segment.name] = Placed(rotations, joint - rotations @ (scales[segment.name] * segment.pivot), twists)
    return placed


class ScaledModel:
    """The model with one body's joint centres, and with its markers."""

    def __init__(self, body: Body) -> None:
        ours = dict(zip(JOINT_NAMES, joint_centres(UPRIGHT, body.proportions) @ WORLD_TO_OPENSIM.T, strict=True))
        self.scales = _scales(ours)  # by body: factors along its x, y and z
        self.upright = self._upright_coordinates(ours)  # the coordinates that match our zero angles
        placed = place_segments(self.upright[None], self.scales)
        self.markers = np.array([(marker - placed[name].origins[0]) @ placed[name].rotations[0] for name, marker in
                                 zip(CARRIERS, upright_markers(body) @ WORLD_TO_OPENSIM.T, strict=True)])

    def _upright_coordinates(self, ours: dict[str, Array]) -> Array:
        """The model's shoulders lie behind its hips, so its trunk leans to reach ours. Its palms face ahead."""
        coordinates = np.zeros(len(COORDINATES))
        theirs = _origins(self.scales)
        coordinates[:3] = -_middle(theirs, "femur_r", "femur_l")
        back = theirs["torso"] + coordinates[:3]
        (x, y, _), (our_x, our_y, _) = (_middle(theirs, "humerus_r", "humerus_l") - theirs["torso"],
                                        _middle(ours, "right_shoulder", "left_shoulder") - back)
        coordinates[AT["lumbar_extension"]] = lean = np.arctan2(x, y) - np.arctan2(our_x, our_y)
        for ending, _, _ in SIDES:
            coordinates[AT["arm_flex" + ending]], coordinates[AT["pro_sup" + ending]] = -lean, np.pi / 2
        return coordinates


def _origins(scales: dict[str, Array]) -> dict[str, Array]:
    return {name: body.origins[0] for name, body in place_segments(np.zeros((1, len(COORDINATES))), scales).items()}


def _middle(points: dict[str, Array], one: str, other: str) -> Array:
    return (points[one] + points[other]) / 2


def _scales(ours: dict[str, Array]) -> dict[str, Array]:
    theirs = _origins({segment.name: np.ones(3) for segment in SEGMENTS})
    theirs |= {"hips": _middle(theirs, "femur_r", "femur_l"), "shoulders": _middle(theirs, "humerus_r", "humerus_l")}
    ours = ours | {"shoulders": _middle(ours, "right_shoulder", "left_shoulder")}

    def ratio(start: str, end: str, their_start: str, their_end: str) -> float:
        return float(np.linalg.norm(ours[end] - ours[start]) / np.linalg.norm(theirs[their_end] - theirs[their_start]))

    trunk = ratio("pelvis", "shoulders", "hips", "shoulders")
    scales = {"pelvis": np.array([trunk, trunk, ratio("left_hip", "right_hip", "femur_l", "femur_r")]),
              "torso": np.array([trunk, trunk, ratio("left_shoulder", "right_shoulder", "humerus_l", "humerus_r")])}
    for start, end, their_start, their_end, bodies in (
            ("hip", "knee", "femur", "tibia", ["femur", "patella"]), ("knee", "ankle", "tibia", "talus", ["tibia"]),
            ("ankle", "toe", "talus", "toes", ["talus", "calcn", "toes"]),
            ("shoulder", "elbow", "humerus", "ulna", ["humerus"]),
            ("elbow", "wrist", "ulna", "hand", ["ulna", "radius", "hand"])):
        for ending, prefix, _ in SIDES:
            factor = ratio(prefix + start, prefix + end, their_start + ending, their_end + ending)
            scales |= {name + ending: np.full(3, factor) for name in bodies}
    return scales
