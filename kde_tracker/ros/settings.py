"""The nodes' parameters. The tracker and the voter also take `TrackerSettings`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from kde_tracker.errors import InputError
from kde_tracker.io.topics import IMAGE_NAMES, leaf_of, name_topics
from kde_tracker.settings import Setting, Settings, TrackerSettings, setting

Group = TypeVar("Group", bound=Settings)

_TOKEN = "[A-Za-z_][A-Za-z0-9_]*"  # one part of a ROS name


@dataclass(frozen=True)
class CameraNodeSettings(Settings):
    source: str = setting("0", "A device number or path, a stream URL, a video file, an image folder or a bag. "
                               "In a URL, ${NAME} is replaced by that environment variable.")
    calibration: str = setting("", "Calibration file. Without one, camera_info says that the camera is uncalibrated.")
    depth: str = setting("", "Depth for a recording, aligned to it: a folder of 16-bit images or a 16-bit video, in "
                             "millimetres. A bag brings its own.")
    frame_id: str = setting("", "The images' frame; empty for <camera>_optical.")
    fps: float = setting(30.0, "Frame rate of an image folder.", "Hz", (0.01, 10000.0))
    source_fps: float = setting(0.0, "The rate to ask of a device, or the true rate of a video; 0 for its own.", "Hz",
                                (0.0, 10000.0))
    image_width: int = setting(0, "The image width to ask of a device; 0 for the calibration's, or else its own.",
                               limits=(0, 16384))
    image_height: int = setting(0, "The image height to ask of a device, likewise.", limits=(0, 16384))
    pixel_format: str = setting("", "The pixel format to ask of a device, such as YUYV; empty for MJPG if it has that.")
    loop: bool = setting(False, "Play a recording again and again, with stamps that keep rising.")
    duration: float = setting(0.0, "Play only this much of a recording; 0 plays it all.", "s", (0.0, 1e6))
    speed: float = setting(1.0, "Playback speed. Stamps keep the recording's own spacing.", limits=(0.01, 100.0))
    synchronise: bool = setting(True, "Start a recording once it has a subscriber and the other nodes are ready, in "
                                      "step with the other recordings. If false, start at once.")
    jpeg_quality: int = setting(90, "Quality of image_raw/compressed.", limits=(1, 100))


@dataclass(frozen=True)
class RigSettings(Settings):
    """What the voter and the tracker both need to know of the cameras."""

    cameras: str = setting("", "Cameras, as a list or joined by commas: names, namespaces such as /lab/left, or "
                               "NAME=/any/image/topic. Empty for all in the calibration, or else the one called "
                               "camera.")
    calibration: str = setting("", "Calibration file; needed for several cameras. Without one, camera_info is read.")
    backgrounds: str = setting("", "Folder with a picture of the empty room from each camera. Without one, the "
                                   "background is learned.")
    transport: str = setting("auto", "Which images to take; auto takes raw ones if they arrive, and else compressed.",
                             choices=("auto", "raw", "compressed"))
    reliability: str = setting("auto", "Reliability of the image subscriptions; auto follows the publisher.",
                               choices=("auto", "reliable", "best_effort"))
    mirrored: bool = setting(False, "The images are mirror images. They are flipped back, with their backgrounds and "
                                    "masks.")
    user_masks: bool = setting(False, "Use the masks on <camera>/user_mask, stamped like their images.")
    max_wait: float = setting(0.1, "How long to wait for a late camera before going on without it.", "s", (0.0, 0.4))


@dataclass(frozen=True)
class VoterNodeSettings(Settings):
    voter: str = setting("", "A file from 'kde-tracker voter fit'; empty for the shipped one.")
    max_hypotheses: int = setting(16, "Most hypotheses published per image. Each person has four.", limits=(1, 1000))
    rate: float = setting(15.0, "Most looks per camera. With no tracker, the voter searches at this rate.", "Hz",
                          (0.01, 1000.0))
    idle_rate: float = setting(0.5, "Looks per camera that the tracker has not asked for.", "Hz", (0.01, 1000.0))
    niceness: int = setting(3, "How far the voter lowers its priority, so that it delays no frame. Much more makes "
                               "its hypotheses too late on a busy host.", limits=(0, 19))


@dataclass(frozen=True)
class TrackerNodeSettings(Settings):
    prior: str = setting("", "A file from 'kde-tracker prior fit'; empty for the shipped prior.")
    body: str = setting("", "A saved body, to use in place of measuring the person.")
    world_frame: str = setting("world", "Name of the calibration's world frame.")
    follow: str = setting("longest", "Whom joint_states and teleop follow: longest for the longest tracked, nearest to "
                                     "the first camera, or an id. It can be set while running.")
    teleop_speed: float = setting(6.0, "The fastest that an angle on the teleop topics changes.", "rad/s", (0.1, 50.0))
    use_depth: bool = setting(True, "Use a camera's depth, if its driver publishes any.")
    voting: bool = setting(False, "Vote on a thread of this process, with no pose_voter node.")
    catch_up: float = setting(0.2, "Largest backlog that is worked off after a hiccup. A longer one, or any with a "
                                   "tracker too slow for the cameras, is skipped.", "s", (0.0, 0.4))
    result: str = setting("", "Also write a result file here.")
    overlay_video: str = setting("", "Also write a video of all the overlays here.")


NODE_SETTINGS: dict[str, tuple[type[Settings], ...]] = {
    "camera": (CameraNodeSettings,),
    "pose_voter": (RigSettings, VoterNodeSettings, TrackerSettings),
    "kde_tracker": (RigSettings, TrackerNodeSettings, TrackerSettings),
}


def image_topics(cameras: str) -> dict[str, str]:
    """The image topic of each camera in the parameter `cameras`, by the name that it would have in a bag."""
    entries = []
    for entry in re.findall(r"[^\s,\[\]'\"]+", re.sub(r"\s*=\s*", "=", cameras)):
        name, equals, place = entry.rpartition("=")
        is_topic = bool(name) or ("/" in place and leaf_of(place) in IMAGE_NAMES)
        topic = place if is_topic and not place.endswith("/") else f"{place.rstrip('/')}/image_raw"
        if not re.fullmatch(rf"({_TOKEN})?", name) or not re.fullmatch(rf"/?{_TOKEN}(/{_TOKEN})*", topic) or not place:
            raise InputError(f"the camera '{entry}' cannot be a ROS name, which has letters, digits and underscores, a "
                             "letter first; rename it in the calibration, or in the parameter cameras")
        entries.append(name + equals + topic)
    return name_topics(entries)


def settings_of(group: type[Group], given: Mapping[str, Any]) -> Group:
    """A group's settings from parameter values, whose types YAML has guessed: `0`, `0.0` and `"0"` are all zero."""
    return group(**{entry.name: _converted(entry, given[entry.name]) for entry in group.declared()
                    if given.get(entry.name) is not None})


def _converted(entry: Setting, value: Any) -> bool | int | float | str:
    text = ",".join(map(str, value)) if hasattr(value, "append") else str(value)
    if isinstance(entry.default, str):
        return str(int(value)) if isinstance(value, float) and value.is_integer() else text
    if isinstance(entry.default, bool):
        if text.lower() in ("true", "1", "false", "0"):
            return text.lower() in ("true", "1")
        raise InputError(f"the parameter {entry.name} is '{text}'; give true or false")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    whole = isinstance(entry.default, int)
    if not math.isfinite(number) or (whole and not number.is_integer()):
        raise InputError(f"the parameter {entry.name} is '{text}'; give a {'whole ' * whole}number")
    return int(number) if whole else number
