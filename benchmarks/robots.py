"""The figures of docs/robots.md: depth, a camera that drives, a robot arm in view, and presence."""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import score
from benchmarks.cases import SCORED, Case, print_table, scored_joints
from kde_tracker import JOINT_NAMES, Camera, Footage, Tracker, read_calibration
from kde_tracker.synthetic.scene import Scene, Shot, make_scene
from kde_tracker.synthetic.view import aimed_camera

MOTIONS = ("circling", "gesturing", "exercising", "marching", "dancing")
WRISTS = [JOINT_NAMES.index(f"{side}_wrist") for side in ("left", "right")]
UNDER_SURFACE = 0.05  # metres from the measured surface to a joint, about
TABLES = ("depth", "real", "presence")


def depth_scenes() -> Iterator[tuple[str, Scene]]:
    def driving(seconds: float) -> Camera:
        return aimed_camera("cam01", (640, 480), np.array([2.8, seconds - 1.5, 1.2]), np.array([0, 0, 0.9]), 520)

    for seed, motion in enumerate(MOTIONS):
        yield motion, replace(make_scene([motion], seconds=4, cameras=1, seed=seed), depth=True)
    scene = replace(make_scene(["gesturing"], cameras=1, seed=7), depth=True, cameras={"cam01": driving(0)})
    yield "gesturing, from a camera that drives at 1 m/s", replace(scene, paths={"cam01": driving})


def camouflaged(shots: Sequence[Shot], scene: Scene) -> list[Shot]:
    """Everything below the neck keeps its shading, and takes on the colours of the room behind it."""
    changed, room = [], scene.backgrounds()["cam01"]
    for shot in shots:
        image, clothes = shot.images["cam01"].copy(), shot.masks["cam01"] > 0
        clothes[:int(scene.cameras["cam01"].project(shot.joints[0][JOINT_NAMES.index("neck")])[0, 1])] = False
        grey = image[clothes].mean(1, keepdims=True)
        image[clothes] = (np.median(room[clothes], axis=0) * (grey / grey.mean()) ** 0.3).clip(0, 255)
        changed.append(shot._replace(images={"cam01": image}))
    return changed


def _followed(scene: Scene, shots: Sequence[Shot], depth: bool) -> tuple[dict[str, float], float, float]:
    """The scores, the time of the first result, and the median milliseconds a frame."""
    tracker, frames, costs = Tracker(scene.cameras), [], []
    for shot in shots:
        began = time.thread_time()
        frames.append((shot.frame, tracker.track(shot.images, shot.time, depths=shot.depths if depth else None,
                                                 poses=shot.poses)))
        costs.append(1000 * (time.thread_time() - began))
    truth = {shot.frame: {"0": shot.joints[0][SCORED]} for shot in shots if shot.joints}
    first = min((frame for frame, people in frames if people), default=np.inf) / scene.fps
    return score.score(truth, scored_joints(frames)), first, float(np.median(costs))


def with_depth() -> Iterator[list[str]]:
    for name, scene in depth_scenes():
        shots = list(scene)
        runs = [_followed(scene, shots, True), _followed(scene, shots, False)]
        runs += [] if scene.paths else [_followed(scene, camouflaged(shots, scene), True)]
        cells = [f"{figures.get('angle_deg', np.nan):.1f} / {figures.get('joint_mm', np.nan):.0f}; {first:.2f} s"
                 for figures, first, _ in runs]
        yield [name, *cells, *[""] * (3 - len(runs)), f"{runs[0][2] - runs[1][2]:.1f}"]


def on_real_depth(folder: Path) -> list[str]:
    (camera,) = read_calibration(folder / "calibration.toml").values()
    tracker, found, gaps = Tracker([camera]), [], []
    for views in Footage([folder / "images"], depth=[folder / "depth"], fps=10):
        people, (placed,) = tracker.track(views.images, views.time, **views.extras), tracker.cameras
        found.append(len(people) == 1)
        for person in people:
            columns, rows = person.image_joints[camera.name][person.seen].astype(int).T
            measured = views.depths[camera.name][rows, columns] / 1000
            depths = (person.joints[person.seen] - placed.centre) @ placed.rotation[2]
            gaps += list(np.abs(depths - measured - UNDER_SURFACE)[measured > 0])
    return [f"`{folder.name}`", f"{np.mean(found):.0%}", f"{1000 * np.median(gaps):.0f}"]


def presence(case: Case) -> list[str]:
    """Also the share of wrists that are marked as seen and over 10 cm off."""
    tracker, longest, since, states, wrong = case.tracker(), 0.0, None, [], []
    truth = case.truth if (case.folder / "truth.csv").exists() else {}
    for views in case.footage():
        people = tracker.track(views.images, views.time)
        states.append(tracker.presence)
        since = (since or views.time) if views.index in truth and tracker.presence == "empty" else None
        longest = max(longest, views.time - (since or views.time))
        wrong += [person.seen[wrist] and min(np.linalg.norm(true[SCORED.index(wrist)] - person.joints[wrist])
                                             for true in truth[views.index].values()) > 0.1
                  for person in people if views.index in truth for wrist in WRISTS]
    return [case.label, ", ".join(f"{state} {states.count(state)}" for state in dict.fromkeys(states)),
            f"{longest:.2f}", f"{np.mean(wrong):.1%}" if wrong else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    data = arguments.data / "data"
    if "depth" in arguments.only:
        print_table(["Motion", "With depth", "Without", "In the room's colours", "Depth's cost, ms"], with_depth())
    if "real" in arguments.only:
        print_table(["Case", "Frames tracked", "Seen joints from the surface, mm"],
                    [on_real_depth(data / "real" / "depth_sofa")])
    if "presence" in arguments.only:
        print_table(["Case", "Frames", "Longest wrongly empty, s", "Wrists seen and wrong"],
                    (presence(Case(folder)) for folder in sorted((data / "rendered").glob("cobot_*"))))


if __name__ == "__main__":
    main()
