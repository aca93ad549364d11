"""The shoulder's angles as a clinician states them: the upper arm against the chest, with the clavicle's share in."""

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import BONE_NAMES

_KINDS = ("shoulder_flexion", "shoulder_abduction", "shoulder_internal_rotation", "arm_elevation", "arm_plane")
SHOULDER_NAMES = tuple(f"{side}_{kind}" for side in ("left", "right") for kind in _KINDS)


def shoulder_angles(rotations: Array) -> Array:
    """Radians, (frames, len(SHOULDER_NAMES)), from each bone's rotation to the world, (frames, N_BONES, 3, 3).

    The arm is raised by its elevation in a plane that is 0 to the side and a right angle ahead. Flexion and abduction
    are the elevation's shares ahead and to the side, so each is what a goniometer reads in its own plane. The rotation
    is the twist that is left after that raising. Only straight overhead are plane, shares and twist undefined.
    """
    from scipy.spatial.transform import Rotation

    chest, columns = rotations[:, BONE_NAMES.index("chest")], []
    for side, sign in (("left", 1), ("right", -1)):
        arm = chest.transpose(0, 2, 1) @ rotations[:, BONE_NAMES.index(f"{side}_upper_arm")]
        ahead, left, up = -arm[:, :, 2].T  # towards the elbow
        elevation, plane = np.arccos((-up).clip(-1, 1)), np.arctan2(ahead, sign * left)
        _, _, z, w = Rotation.from_matrix(arm).as_quat().T
        twist = -sign * 2 * np.arctan2(np.where(w < 0, -z, z), np.abs(w))
        columns += [elevation * np.sin(plane), elevation * np.cos(plane), twist, elevation, plane]
    return np.column_stack(columns)
