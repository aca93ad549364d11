"""Binary glTF: the skinned body on a humanoid armature that rests in a T-pose. Metres, y up, facing z."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pygltflib as gltf
from scipy.spatial.transform import Rotation

from kde_tracker.archive import replacing
from kde_tracker.arrays import Array
from kde_tracker.body.kinematics import bone_frames
from kde_tracker.body.pose import Motion, Proportions
from kde_tracker.body.skinning import INFLUENCES, skin_vertices, vertex_normals
from kde_tracker.body.surface import REGIONS, Body, surface_model
from kde_tracker.io.mocap.armature import FILE_AXES, Node, armature, t_pose
from kde_tracker.motion.clips import BONE

_COMPONENTS = {"<f4": gltf.FLOAT, "<u2": gltf.UNSIGNED_SHORT}
_SHAPES = {(): gltf.SCALAR, (3,): gltf.VEC3, (4,): gltf.VEC4, (4, 4): gltf.MAT4}


class _Document:
    """A glTF file whose arrays all lie in one buffer."""

    def __init__(self) -> None:
        self.file, self._blob = gltf.GLTF2(asset=gltf.Asset(generator="kde_tracker")), bytearray()

    def add(self, values: Array, dtype: str = "<f4", target: int | None = None, bounded: bool = False) -> int:
        """Store an array, and return the index of its accessor."""
        values = values.astype(dtype)
        self.file.bufferViews.append(gltf.BufferView(buffer=0, byteOffset=len(self._blob), byteLength=values.nbytes,
                                                     target=target))
        self._blob += values.tobytes() + bytes(-values.nbytes % 4)
        bounds = {"min": values.min(0).ravel().tolist(), "max": values.max(0).ravel().tolist()} if bounded else {}
        self.file.accessors.append(gltf.Accessor(
            bufferView=len(self.file.bufferViews) - 1, componentType=_COMPONENTS[dtype], count=len(values),
            type=_SHAPES[values.shape[1:]], **bounds))
        return len(self.file.accessors) - 1

    def packed(self) -> bytes:
        self.file.buffers = [gltf.Buffer(byteLength=len(self._blob))]
        self.file.set_binary_blob(bytes(self._blob))
        return b"".join(self.file.save_to_bytes())


def write_glb(path: Path, motion: Motion, proportions: Sequence[Proportions], body: Body) -> None:
    """`proportions` has one entry, or one for each frame. At rest the body has the last, and stands on the floor."""
    nodes, document = armature(motion, proportions, humanoid=True), _Document()
    vertices = skin_vertices(bone_frames(t_pose(), proportions[-1].bone_offsets), body.skin)[:, FILE_AXES]
    offsets = np.array([(0, -vertices[:, 1].min(), 0), *(node.offsets[-1] for node in nodes[1:])])
    world_to_nodes = np.tile(np.eye(4), (len(nodes), 1, 1))  # at rest; glTF's matrices are transposed
    for index, node in enumerate(nodes):
        world_to_nodes[index, 3, :3] = (world_to_nodes[node.parent, 3, :3] if index else 0) - offsets[index]
    file = document.file
    file.nodes = [gltf.Node(name=node.name, translation=offsets[index].tolist(),
                            children=[child for child, other in enumerate(nodes) if other.parent == index])
                  for index, node in enumerate(nodes)]
    file.nodes += [gltf.Node(name="Armature", children=[0]), gltf.Node(name="Body", mesh=0, skin=0)]
    file.scenes, file.scene = [gltf.Scene(nodes=[len(nodes), len(nodes) + 1])], 0
    file.skins = [gltf.Skin(name="Armature", joints=list(range(len(nodes))), skeleton=0,
                            inverseBindMatrices=document.add(world_to_nodes))]
    file.materials = [gltf.Material(name="Clay", alphaCutoff=None, pbrMetallicRoughness=gltf.PbrMetallicRoughness(
        baseColorFactor=[0.6, 0.6, 0.62, 1.0], metallicFactor=0.0, roughnessFactor=0.8))]
    file.meshes = [_mesh(document, vertices + offsets[0], nodes)]
    file.animations = [_animation(document, nodes, motion.fps)]
    with replacing(path) as draft:
        draft.write_bytes(document.packed())


def _mesh(document: _Document, vertices: Array, nodes: Sequence[Node]) -> gltf.Mesh:
    model, bones = surface_model(), [node.bone for node in nodes]
    joints = np.array([bones.index(bone) for bone in range(len(BONE))])[model.bones]
    # Our one head bone turns at the neck. The skull goes to a node of its own, so that an animator can turn it.
    skull = np.isin(model.regions, [REGIONS.index("hair"), REGIONS.index("face")])
    joints[skull[:, None] & (model.bones == BONE["head"])] = [node.name for node in nodes].index("Head")
    padding = ((0, 0), (0, 4 - INFLUENCES))
    attributes = gltf.Attributes(
        POSITION=document.add(vertices, target=gltf.ARRAY_BUFFER, bounded=True),
        NORMAL=document.add(vertex_normals(np.ascontiguousarray(vertices), model.faces), target=gltf.ARRAY_BUFFER),
        JOINTS_0=document.add(np.pad(joints * (model.weights > 0), padding), "<u2", gltf.ARRAY_BUFFER),
        WEIGHTS_0=document.add(np.pad(model.weights, padding), target=gltf.ARRAY_BUFFER))
    faces = document.add(model.faces.ravel(), "<u2", gltf.ELEMENT_ARRAY_BUFFER)
    return gltf.Mesh(name="Body", primitives=[gltf.Primitive(attributes=attributes, indices=faces, material=0)])


def _animation(document: _Document, nodes: Sequence[Node], fps: float) -> gltf.Animation:
    animation = gltf.Animation(name="Motion")
    times = document.add(np.arange(len(nodes[0].rotations)) / fps, bounded=True)
    for index, node in enumerate(nodes):
        turns = Rotation.from_matrix(node.rotations).as_quat()
        turns[1:] *= np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1).cumprod()[:, None]  # the short way round
        for kind, values in [("rotation", turns), ("translation", node.offsets)][:1 + node.slides]:
            animation.channels.append(gltf.AnimationChannel(sampler=len(animation.samplers),
                                                            target=gltf.AnimationChannelTarget(node=index, path=kind)))
            animation.samplers.append(gltf.AnimationSampler(input=times, output=document.add(values)))
    return animation
