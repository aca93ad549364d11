"""Drive a humanoid's arms from a clip, and draw it under the person: python examples/humanoid.py CLIP --out OUT.png

It needs `pip install yourdfpy`. With no clip, it generates one.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import yourdfpy
from matplotlib.figure import Figure

from kde_tracker import Camera, Footage, Tracker
from kde_tracker.synthetic.scene import make_scene, write_case
from kde_tracker.teleoperation.arms import ARM_JOINTS, ArmFollower

PANELS = 5


def drive(clip: Path, robot: yourdfpy.URDF) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each frame with somebody in it: a picture of them, and the two ends of each of the robot's links."""
    footage = Footage([clip])
    ((name, size),) = footage.sizes.items()
    tracker, follower, frames = Tracker([Camera.uncalibrated(name, size)]), ArmFollower(), []
    for views in footage:
        for person in tracker.track(views.images, views.time)[:1]:
            angles = follower.follow(person).angles
            robot.update_cfg({f"{joint}_joint": angle for joint, angle in zip(ARM_JOINTS, angles, strict=True)})
            links = [[robot.get_transform(link)[:3, 3] for link in (joint.parent, joint.child)]
                     for joint in robot.robot.joints]
            (left, top), (right, bottom) = np.quantile(person.image_joints[name], [0, 1], axis=0).astype(int).clip(0)
            margin = (bottom - top) // 6
            picture = views.images[name][max(top - margin, 0):bottom + margin, max(left - margin, 0):right + margin]
            frames.append((picture[..., ::-1].copy(), np.array(links)))
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", nargs="?", type=Path)
    parser.add_argument("--urdf", type=Path, default=Path(__file__).with_suffix(".urdf"))
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clip = arguments.clip or write_case(folder, make_scene(["gesturing"], seconds=4, cameras=1, seed=5)) / "videos"
        frames = drive(clip, yourdfpy.URDF.load(str(arguments.urdf), load_meshes=False))
    if not frames:
        parser.exit(1, "nobody was found\n")
    figure = Figure(figsize=(2 * PANELS, 4.4), layout="constrained")
    chosen = np.linspace(len(frames) // 10, len(frames) - 1, PANELS).astype(int)
    for (above, below), (picture, links) in zip(figure.subplots(2, PANELS).T, (frames[i] for i in chosen), strict=True):
        above.imshow(picture)
        below.plot(*links[..., 1:].T, "o-", color="tab:blue", linewidth=5)  # from the front
        below.set(xlim=(-0.7, 0.7), ylim=(-0.3, 0.9), aspect="equal")
        above.axis("off")
        below.axis("off")
    figure.savefig(arguments.out, dpi=80)


if __name__ == "__main__":
    main()
