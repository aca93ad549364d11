"""The body's surface: one light mesh for everybody, and each person's shape in a linear space."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from kde_tracker.archive import MODELS, load_archive, save_archive
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames
from kde_tracker.body.pose import Pose, Proportions
from kde_tracker.body.skeleton import BONE_NAMES, JOINT_BONES, N_BONES, TYPICAL_HEIGHT, TYPICAL_JOINT_OFFSETS
from kde_tracker.body.skinning import INFLUENCES, Skin, skin_vertices
from kde_tracker.compiled import kernel
from kde_tracker.errors import InputError

FORMAT_VERSION = 1  # of the surface and of stored bodies, whose coefficients mean nothing without it
HEIGHT_RANGE = (0.8, 2.5)  # metres
# Patches that tend to have one colour. Left and right share a region; a limb's top is its half nearer the trunk.
REGIONS = ("hair", "face", "neck", "chest", "back", "belly", "hips", "upper_arm_top", "upper_arm_bottom",
           "forearm_top", "forearm_bottom", "hand", "thigh_top", "thigh_bottom", "shin_top", "shin_bottom", "foot")
_CHEST = BONE_NAMES.index("chest")
_JOINT_BONES = np.array([(bone, _CHEST, _CHEST) for bone in np.tile(JOINT_BONES, 2)], np.int32)
_JOINT_WEIGHTS = np.repeat(np.array([(1, 0, 0), (1, -1, 0)], np.float32), len(JOINT_BONES), 0)


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    faces: Array  # (F, 3), anticlockwise seen from outside
    bones: Array  # (V, INFLUENCES)
    weights: Array  # (V, INFLUENCES)
    regions: Array  # (V,), indices into REGIONS
    # (V * INFLUENCES + N_BONES, 3, n_shape): `Skin.local`, then the bone offsets, per unit of each `Body.shape`.
    basis: Array

    @property
    def n_shape(self) -> int:
        return self.basis.shape[2]

    @cached_property
    def joint_basis(self) -> Array:
        """The `basis` for a `Body.joint_skin`, whose points move with the bones alone."""
        return np.concatenate([np.zeros((_JOINT_BONES.size, 3, self.n_shape), np.float32), self.basis[-N_BONES:]])


@cache
def surface_model() -> SurfaceModel:
    """The shipped mesh, made by training/body_model.py."""
    stored = load_archive(MODELS / "surface.npz", "surface", FORMAT_VERSION)
    basis = np.stack([stored["mean"] / TYPICAL_HEIGHT, *stored["modes"]], axis=2).astype(np.float32)
    return SurfaceModel(stored["faces"], stored["bones"], stored["weights"], stored["regions"], basis)


@dataclass(frozen=True, eq=False)
class Body:
    """One person's size and build. The default is a typical adult."""

    height: float = TYPICAL_HEIGHT  # metres
    # Build, girths, limb lengths and the joints' places under the surface, in standard deviations of the population.
    coefficients: Array = field(default_factory=lambda: np.zeros(surface_model().n_shape - 1))

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Body":
        return cls(rng.uniform(1.5, 1.95), np.clip(rng.normal(0, 0.8, surface_model().n_shape - 1), -2, 2))

    @classmethod
    def of_shape(cls, shape: Array) -> "Body":
        """The nearest possible body to this `Body.shape`."""
        return cls(min(max(float(shape[0]), HEIGHT_RANGE[0]), HEIGHT_RANGE[1]), shape[1:].clip(-4, 4))

    @classmethod
    def load(cls, path: str | Path) -> "Body":
        stored = load_archive(path, "body", FORMAT_VERSION)
        body = cls(float(stored["height"]), stored["coefficients"].astype(float))
        if (body.coefficients.shape != cls().coefficients.shape or not np.isfinite(body.coefficients).all()
                or not HEIGHT_RANGE[0] <= body.height <= HEIGHT_RANGE[1]):
            raise InputError(f"{path} does not describe a possible body; save it again with `track --save-body`")
        return body

    def save(self, path: str | Path) -> None:
        save_archive(path, "body", FORMAT_VERSION, {"height": self.height, "coefficients": self.coefficients})

    @cached_property
    def shape(self) -> Array:
        """The height, then the coefficients: what the surface is linear in."""
        return np.concatenate([[self.height], self.coefficients])

    @cached_property
    def _points(self) -> Array:
        return _blend(surface_model().basis, self.shape.astype(np.float32))

    @cached_property
    def skin(self) -> Skin:
        model = surface_model()
        return Skin(model.bones, model.weights, self._points[:-N_BONES].reshape(-1, INFLUENCES, 3))

    @cached_property
    def proportions(self) -> Proportions:
        return Proportions(self._points[-N_BONES:], TYPICAL_JOINT_OFFSETS * self.height / TYPICAL_HEIGHT)

    @cached_property
    def joint_skin(self) -> Skin:
        """A skin whose vertices are the joint centres, and then the ways to them from the chest."""
        local = np.zeros((len(_JOINT_BONES), INFLUENCES, 3))
        local[:, 0] = np.tile(self.proportions.joint_offsets, (2, 1))
        return Skin(_JOINT_BONES, _JOINT_WEIGHTS, local)

    def vertices(self, pose: Pose) -> Array:
        """The posed mesh's vertices, (V, 3), metres, world frame."""
        return skin_vertices(bone_frames(pose, self.proportions.bone_offsets), self.skin)


@kernel
def _blend(basis: Array, shape: Array) -> Array:
    """`basis @ shape`, in doubles, without waking the threads of BLAS."""
    points = np.empty(basis.shape[:2])
    for point in range(len(basis)):
        for axis in range(3):
            total = np.float32(0)
            for mode in range(len(shape)):
                total += basis[point, axis, mode] * shape[mode]
            points[point, axis] = total
    return points
