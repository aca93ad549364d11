"""Import a .glb or .bvh file in Blender: python in_blender.py FILE FPS. It needs only `bpy` and numpy.

It saves the bones' places at rest and in each frame, and the skin's vertices, as FILE.npz: metres, Blender's world.
"""

import sys

import bpy
import numpy as np

path, fps = sys.argv[1], int(sys.argv[2])
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.fps = fps
if path.endswith(".glb"):
    bpy.ops.import_scene.gltf(filepath=path)
else:
    bpy.ops.import_anim.bvh(filepath=path, global_scale=0.01)
(rig,) = (thing for thing in scene.objects if thing.type == "ARMATURE")
skins = [thing for thing in rig.children if thing.type == "MESH"]
first, last = (round(frame) for frame in rig.animation_data.action.frame_range)
bones, vertices = [], []
for frame in range(first, last + 1):
    scene.frame_set(frame)
    bones.append([rig.matrix_world @ bone.head for bone in rig.pose.bones])
    for skin in skins:
        posed = skin.evaluated_get(bpy.context.evaluated_depsgraph_get())
        vertices.append([posed.matrix_world @ vertex.co for vertex in posed.data.vertices])
np.savez(path + ".npz", names=[bone.name for bone in rig.pose.bones], bones=bones, vertices=vertices,
         rest=[rig.matrix_world @ bone.bone.head_local for bone in rig.pose.bones])
