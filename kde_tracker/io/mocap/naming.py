"""Finds which of a file's joints are which of ours."""

import logging
import re
from collections import Counter
from collections.abc import Mapping

from kde_tracker.errors import InputError
from kde_tracker.io.mocap.capture import Capture
from kde_tracker.motion.clips import SIDES

logger = logging.getLogger(__name__)

# What exporters call the joint, or the bone that starts at it. An earlier name wins: "shoulder" is the collar bone in
# files that also have an "arm", and "foot" is the ball of the foot in files that also have an "ankle".
_LIMB_NAMES = {
    "shoulder": ("upperarm", "uparm", "armupper", "humerus", "shldr", "shldrbend", "arm", "shoulder"),
    "elbow": ("elbow", "forearm", "lowerarm", "lowarm", "armlower", "radius", "ulna", "forearmbend"),
    "wrist": ("wrist", "hand"),
    "hip": ("upleg", "upperleg", "legupper", "thigh", "thighbend", "femur", "hip", "leg"),
    "knee": ("knee", "shin", "calf", "lowerleg", "lowleg", "leglower", "tibia", "shank", "leg"),
    "ankle": ("ankle", "foot", "talus"),
    "toe": ("toe", "toes", "toebase", "ball", "toe0", "foot"),
}
_SIDE_WORDS = {"left": "left_", "l": "left_", "lft": "left_", "right": "right_", "r": "right_", "rt": "right_"}
_KNOWN = {name for names in _LIMB_NAMES.values() for name in names}
ROLES = ("head", *(side + role for side in SIDES for role in _LIMB_NAMES))
_OPTIONAL = ("head", "left_toe", "right_toe")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.rpartition(":")[2])]


def _meanings(names: list[str]) -> list[tuple[str, str]]:
    """Each name as a side and the rest, without the words that nearly all names carry, such as "Bip01"."""
    split = [_words(name) for name in names]
    counts = Counter(word for words in split for word in set(words))
    meanings = []
    for words in split:
        words = [word for word in words if counts[word] < 0.9 * len(names) and word not in ("joint", "jnt", "bone")]
        side = next((_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS), "")
        rest = "".join(word for word in words if word not in _SIDE_WORDS)
        for word, glued in _SIDE_WORDS.items():
            if not side and rest.startswith(word) and rest[len(word):] in _KNOWN:
                side, rest = glued, rest[len(word):]
        meanings.append((side, rest))
    return meanings


def match_joints(capture: Capture, joint_map: Mapping[str, str]) -> dict[str, int]:
    """The file's joint for each of `ROLES` that it has. `joint_map` takes a role to a name in the file."""
    if unknown := [role for role in joint_map if role not in ROLES]:
        raise InputError(f"'{unknown[0]}' is not a joint that can be mapped; choose from {', '.join(ROLES)}")
    # Of two with one meaning the later wins, as "LeftHip" does over "LHipJoint", which only leads to it.
    joints = {meaning: joint for joint, meaning in enumerate(_meanings(capture.names))}
    found = {role: capture.names.index(name) for role, name in joint_map.items() if name in capture.names}
    for role in joint_map.keys() - found.keys():
        logger.warning("%s has no joint '%s' to map to %s", capture.path.name, joint_map[role], role)
    wanted = [(side + role, side, names) for side in SIDES for role, names in _LIMB_NAMES.items()]
    for role, side, names in [*wanted, ("head", "", ("head", "skull"))]:
        free = (joints[side, name] for name in names if (side, name) in joints)
        joint = next((joint for joint in free if joint not in found.values()), None)
        if role not in found and joint is not None:
            found[role] = joint
    missing = [role for role in ROLES if role not in found and role not in _OPTIONAL]
    for side in SIDES:
        for upper, lower in (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")):
            if not missing and found[side + upper] not in capture.ancestors(found[side + lower]):
                missing = [side + upper, side + lower]
    if missing:
        spare = [name for joint, name in enumerate(capture.names) if not name.endswith(" end")
                 and joint not in (found[role] for role in found if role not in missing)]
        raise InputError(f"{capture.path}: no joint matches {', '.join(missing)}; name each with "
                         f"--map {missing[0]}=NAME. The file's unmatched joints are {', '.join(spare[:100])}")
    for side in SIDES:
        below = [joint for joint, parent in enumerate(capture.parents) if parent == found[side + "ankle"]]
        if below:
            found.setdefault(side + "toe", below[0])
    if unmatched := [role for role in _OPTIONAL if role not in found]:
        logger.warning("%s: no joint matches %s, which will be held straight; --map %s=NAME names one",
                       capture.path.name, ", ".join(unmatched), unmatched[0])
    return found
