"""How well rigs and time offsets are recovered: python -m benchmarks.calibration [board|walk|tracked|offsets ...]"""

import argparse
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.board_scene import BoardScene, random_rig, rig_errors
from benchmarks.score import read, score
from kde_tracker.appearance.background import Background
from kde_tracker.calibration.silhouettes import lone_figure
from kde_tracker.calibration.timing import combine_offsets, match_pairs, measure_flow
from kde_tracker.calibration.walk.calibrate import calibrate_from_walk
from kde_tracker.calibration.walk.outline import outlines_of
from kde_tracker.errors import CalibrationError
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.io.backgrounds import read_backgrounds
from kde_tracker.io.calibration import read_calibration, write_calibration
from kde_tracker.io.footage import Footage
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.survey.calibrate import from_board, from_walk
from kde_tracker.synthetic.scene import make_scene

BOARDS = {"charuco": (Board(7, 5, 0.11), False), "checkerboard": (Board(8, 6, 0.09, None), False),
          "fisheye": (Board(7, 5, 0.11), True)}
DELAYS = (0.0, 0.013, 1.37, -0.5)  # seconds by which each camera starts late
WALKER_HEIGHT = 1.65  # metres, about that of the person in `walk`


def show(case: str, figures: dict[str, float]) -> None:
    print(f"{case:32}", "  ".join(f"{name} {value:.3g}" for name, value in figures.items()), flush=True)


def board(data: Path, scratch: Path, seed: int) -> None:
    """Four 960x720 cameras that start at different times, through H.264 at 15 fps."""
    for number, (case, (pattern, fisheye)) in enumerate(BOARDS.items()):
        rng = np.random.default_rng([seed, number])
        scene = BoardScene(rng, pattern, random_rig(rng, (0, 80, 170, 260), (960, 720), fisheye))
        for camera, delay in zip(scene.cameras, DELAYS, strict=True):
            with VideoWriter(scratch / f"{camera.name}.mp4", 15) as video:
                for _, image in scene.frames(camera, np.arange(0, scene.seconds, 1 / 15), delay):
                    video.write(image)
        rig = from_board(Footage([scratch]), pattern, fisheye=fisheye)
        show(case, {**rig_errors(rig.cameras, scene.cameras), "offset_ms": 1000 * np.abs(rig.offsets - DELAYS).max(),
                    "doubts": len(rig.doubts)})


def walk(data: Path, scratch: Path, seed: int) -> None:
    """Generated people of known height, in 640x480 images. Position errors leave out the error of scale."""
    for number, activity in enumerate(("circling", "circling", "strolling")):
        scene = make_scene([activity], seconds=8, fps=15, seed=10 * seed + number)
        rooms = {name: Background(image) for name, image in scene.backgrounds().items()}
        figures = [(shot.time, {name: lone_figure(rooms[name], image) for name, image in shot.images.items()})
                   for shot in scene]
        cameras = list(scene.cameras.values())
        outlines = [outlines_of(camera, [(time, seen[name]) for time, seen in figures if seen[name] is not None])
                    for name, camera in scene.cameras.items()]
        for count in (4, 2):
            try:
                rig = calibrate_from_walk(cameras[:count], outlines[:count], scene.figures[0].body.height)
                show(f"{activity}, {count} cameras",
                     {**rig_errors(rig.cameras, cameras[:count], scale=True), "doubts": len(rig.doubts)})
            except CalibrationError as error:
                print(f"{activity}, {count} cameras: refused: {error}")


def tracked(data: Path, scratch: Path, seed: int) -> None:
    """`walk`, tracked with the true calibration and with the one found from the walker."""
    from kde_tracker.recording import track_recording

    case = data / "rendered" / "walk"
    true = read_calibration(case / "calibration.toml")
    for count in (4, 2):
        names = list(true)[:count]
        videos = [case / "videos" / f"{name}.mp4" for name in names]
        lenses = {name: replace(true[name], rotation=np.eye(3), translation=np.zeros(3), placed=False)
                  for name in names}
        rig = from_walk(Footage(videos), WALKER_HEIGHT, lenses, read_backgrounds(case / "backgrounds", names))
        show(f"walk, {count} cameras", rig_errors(rig.cameras, [true[name] for name in names], scale=True))
        write_calibration(scratch / "found.toml", rig.cameras)
        truth = read(case / "truth.csv")
        for label, calibration in (("true", case / "calibration.toml"), ("found", scratch / "found.toml")):
            track_recording(videos, scratch / "result.csv", calibration=calibration, backgrounds=case / "backgrounds")
            result = read(scratch / "result.csv")
            # The found world has its own origin and heading, and the scorer pairs people by where they stand.
            ours, theirs = read_calibration(calibration)[names[0]], true[names[0]]
            moved = {frame: {person: (joints - ours.centre) @ ours.rotation.T @ theirs.rotation + theirs.centre
                             for person, joints in people.items()} for frame, people in result.items()}
            figures = score(truth, moved)
            show(f"  tracked with the {label} one",
                 {name: figures[name] for name in ("tracked", "aligned_mm", "angle_deg")})


def offsets(data: Path, scratch: Path, seed: int) -> None:
    """Each video loses frames at its start. The 60 fps ones then keep every second frame, so half frames occur."""
    dropped = np.array([0, 1, 0, 9])
    for case in ("rendered/walk", "rendered/jog", "rendered/gesture", "rendered/cartwheel", "rendered/two_people",
                 "rendered/jog_boxes20", "real/pose2sim_single"):
        footage, cameras = Footage([data / case / "videos"]), read_calibration(data / case / "calibration.toml")
        stride = round(footage.fps / 30)
        flows = [measure_flow((time - skip / footage.fps, image)
                              for time, image in islice(source.frames(grey=True), skip, None, stride))
                 for source, skip in zip(footage.sources.values(), dropped, strict=True)]
        found = combine_offsets(match_pairs([cameras[name] for name in footage.sources], flows), len(flows))
        told = [(30 * (offset.seconds - skip / footage.fps), 30 * offset.deviation)
                for offset, skip in zip(found, dropped, strict=True) if offset]
        errors, deviations = np.reshape(told, (-1, 2)).T
        show(case, {"cameras_told": len(told)} | ({"worst_error_frames": np.abs(errors - errors.mean()).max(),
                                                   "stated_deviation": deviations.max()} if told else {}))


def main() -> None:
    parts = {part.__name__: part for part in (board, walk, tracked, offsets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(parts)}. Default: all.")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--seed", type=int, default=0, help="Of the generated rigs and people.")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(parts)}")
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](arguments.shared / "data", Path(scratch), arguments.seed)


if __name__ == "__main__":
    main()
