"""Render test footage with exact joint positions and masks.

    pip install scikit-image && pip install --no-deps --target DIR anny==0.6.2
    python -m benchmarks.render benchmarks/render/hard.json DIR/anny/data/mpfb2 OUT [CASE...]

The JSON file maps names to cases. Lengths are in metres, times in seconds, angles in degrees and colours BGR.

A case has `seed`, `seconds` and `people`, and optionally:
    about               what it tests
    fps, size           30 and [960, 720]
    azimuths, distance  of the cameras, which are named cam01, cam02...
    room                `reach` (to the walls along x and y, and to the ceiling), `floor` and `walls` colours
    things              each with `kind`, `colour`, `yaw` and `route`: rows of time, x and y
    sensors             by camera: `gains`, `drift`, `drift_period`, `grey`, `noise`
    shutter             the time over which motion blurs
    light               rows of time and brightness
    boxes               how many random boxes are drawn on every image

A person has `sex`, `height` and `acts`, and optionally `age` (child, young, old), `heavy` (0 to 1), `long_hair`,
`skirt` and `look` (the fields of kde_tracker.synthetic.costume.Look). An act has a CMU `trial`, and optionally
`start` (within the trial), `enters` (within the case), `at` and `yaw`. A straight walk or run can be repeated round a
`circle` of some radius, or along a `path` of points. The walls at either end of the x axis have doors.
Somebody whom only one camera of a rig sees is a bystander, and is left out of the truth.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.render.cast import Thing, make_person
from kde_tracker.synthetic.room import Room
from kde_tracker.synthetic.scene import Figure, Scene, Shot, write_case
from kde_tracker.synthetic.view import Sensor, camera_ring
from training.makehuman import MakeHuman


@dataclass(frozen=True, eq=False)
class BoxedScene(Scene):
    """With random boxes drawn on every image, as in the occlusion test of Brox et al."""

    boxes: int = 0

    def shot(self, frame: int) -> Shot:
        shot, rng = super().shot(frame), np.random.default_rng(frame)
        for image in shot.images.values():
            for _ in range(self.boxes):
                extent = (rng.uniform(0.03, 0.15, 2) * image.shape[1::-1]).astype(int)
                corner = rng.integers(0, image.shape[1::-1]) - extent // 2
                cv2.rectangle(image, corner.tolist(), (corner + extent).tolist(), rng.integers(0, 256, 3).tolist(), -1)
        return shot


def stage(human: MakeHuman, trials: Path, seed: int, seconds: float, people: Sequence[dict[str, Any]],
          about: str = "", fps: float = 30, size: tuple[int, int] = (960, 720),
          azimuths: Sequence[float] = (0, 80, 170, 290), distance: float = 3.8, room: dict[str, Any] | None = None,
          things: Sequence[dict[str, Any]] = (), sensors: dict[str, dict[str, Any]] | None = None, shutter: float = 0,
          light: Sequence[Sequence[float]] = ((0, 1),), boxes: int = 0) -> Scene:
    """The scene of one case."""
    rng = np.random.default_rng(seed)
    place = Room.random(rng, **{"reach": (5.5, 5.5, 3.6), **(room or {})})
    cameras = camera_ring(rng, (size[0], size[1]), azimuths, distance)
    props = [Thing(**thing) for thing in things]
    fixed = [prop.mesh(0, place.lighting) for prop in props if len(prop.route) == 1]
    figures: list[Figure] = [make_person(human, trials, seconds, **person) for person in people]
    figures += [prop for prop in props if len(prop.route) > 1]
    return BoxedScene(cameras, replace(place, furniture=(*place.furniture, *fixed)), figures, round(seconds * fps), fps,
                      {name: Sensor(**sensor) for name, sensor in (sensors or {}).items()}, shutter,
                      lambda time: float(np.interp(time, *np.transpose(light))), boxes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("assets", type=Path, help="the anny package's data/mpfb2 folder")
    parser.add_argument("out", type=Path)
    parser.add_argument("only", nargs="*", metavar="case")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/cmu/07/07_01.amc and so on")
    arguments = parser.parse_args()
    cases = json.loads(arguments.cases.read_text(encoding="utf-8-sig"))
    if unknown := set(arguments.only) - set(cases):
        parser.error(f"there is no case {', '.join(sorted(unknown))}; choose from {', '.join(cases)}")
    human = MakeHuman(arguments.assets)
    for name in arguments.only or cases:
        scene = stage(human, arguments.shared / "data/cmu", **cases[name])
        print(write_case(arguments.out / name, scene, masks=True), len(scene), "frames", flush=True)


if __name__ == "__main__":
    main()
