"""The full MakeHuman mesh on our skeleton, dressed: a person for generated training images and test footage."""

import numpy as np
from scipy.sparse import csr_matrix

from kde_tracker.arrays import Array
from kde_tracker.body import skeleton
from kde_tracker.body.kinematics import Frames, bone_frames, place_joints
from kde_tracker.body.pose import Pose, Proportions
from kde_tracker.body.skinning import INFLUENCES, Skin, skin_vertices
from kde_tracker.synthetic.costume import Anatomy, Costume, Look, waves
from kde_tracker.synthetic.mesh import Subdivision
from kde_tracker.synthetic.people import ARM_BONES
from training.body_model import localise, relax_hands
from training.makehuman import MakeHuman, rest_rotations

CLOTH = 0.009  # metres
SMOOTHING_ROUNDS = 6  # that take the body's relief out of its clothes


class DetailedBody:
    """Stands in for `body.surface.Body` in a scene. `skirt` is a length along the leg, as in `Look`; 0 for none."""

    def __init__(self, human: MakeHuman, morphs: dict[str, float], height: float, long_hair: bool = False,
                 skirt: float = 0.0) -> None:
        vertices, pivots = human.person(morphs)
        vertices = relax_hands(vertices, pivots, human.weights)
        scale = height / skeleton.TYPICAL_HEIGHT
        vertices, self._pivots = vertices * scale, pivots * scale
        hem = np.interp(skirt, (0, 2), (self._pivots[0, 2], 0.1))
        parts = {name: np.array(human.groups[group]) for name, group in (
            ("skin", "body"), ("left_eye", "helper-l-eye"), ("right_eye", "helper-r-eye"), ("hair", "helper-hair"),
            ("trousers", "helper-skirt"))}
        ahead, _, up = (vertices[parts["hair"]] - self._pivots[skeleton.BONE_NAMES.index("head")]).T
        parts["hair"] = parts["hair"][long_hair & (up.min(0) > -0.22) & (ahead.max(0) < 0.06)]
        parts["trousers"] = parts["trousers"][(skirt > 0) & (vertices[parts["trousers"], 2].min(1) > hem)]
        used, quads = np.unique(np.concatenate(list(parts.values())), return_inverse=True)
        quads = quads.reshape(-1, 4)
        self.faces = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]]).astype(np.int32)
        self._added = {name: np.isin(used, parts[name]) for name in ("hair", "trousers")}
        self._subdivision = Subdivision(self.faces, len(used), 1)
        self._bones = np.argsort(-human.weights[used], axis=1)[:, :INFLUENCES].astype(np.int32)
        weights = np.take_along_axis(human.weights[used], self._bones, 1)
        self._weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
        links = csr_matrix((np.ones(self.faces.size), (self.faces.ravel(), np.roll(self.faces, 1, 1).ravel())))
        links += links.T
        self._neighbour_mean = csr_matrix(links.multiply(1 / links.sum(1)))
        self.proportions = Proportions(self._bind(vertices[used]), skeleton.TYPICAL_JOINT_OFFSETS * scale)
        rest = Frames(rest_rotations(self._pivots), self._pivots, np.zeros((skeleton.N_ANGLES, 3)))
        self.anatomy = Anatomy(vertices[used], ARM_BONES[self._bones[:, 0]],
                               place_joints(rest, self.proportions.joint_offsets))

    def _bind(self, vertices: Array) -> Array:
        """Make `vertices` the rest shape; return the bone offsets."""
        local = localise(vertices, self._pivots, self._bones)
        self._skin = Skin(self._bones, self._weights, local[:-skeleton.N_BONES].reshape(-1, INFLUENCES, 3))
        return local[-skeleton.N_BONES:]

    def dress(self, look: Look) -> Costume:
        """Smooth and crease the surface where `look` has clothes, and return their paint."""
        worn, rng = self.anatomy.garments(look), np.random.default_rng(look.seed)
        covered = worn["shirt"] | worn["trousers"] | worn["shoes"] | worn["cap"] | worn["face_mask"]
        covered &= ~self._added["trousers"] & ~self._added["hair"]
        vertices = self.anatomy.points
        for _ in range(SMOOTHING_ROUNDS):
            vertices = np.where(covered[:, None], (vertices + self._neighbour_mean @ vertices) / 2, vertices)
        self._bind(vertices)
        costume = Costume(look, self.anatomy, self.faces, self._subdivision, CLOTH)
        costume.thickness += (worn["shirt"] | worn["trousers"]) * (0.0015 + 0.08 * look.loose) * waves(
            vertices, np.array([25, 25, 55]), rng, 10)
        for name, where in self._added.items():
            fine = self._subdivision(1.0 * where) > 0.5
            streaks = waves(self._subdivision(vertices)[fine], np.array([70, 70, 8]), rng)
            costume.colours[fine] = np.outer(1 + 0.1 * streaks, getattr(look, name))
        return costume

    def vertices(self, pose: Pose) -> Array:
        return skin_vertices(bone_frames(pose, self.proportions.bone_offsets), self._skin)
