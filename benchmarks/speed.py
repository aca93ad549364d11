"""The tracker's time and memory, beside the peer's in the same run. Run it on a quiet machine.

The peer needs its own environment: python -m venv PEER && PEER/bin/pip install mediapipe==0.10.21 scipy
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.cases import Case, print_table
from kde_tracker import Tracker
from kde_tracker.arrays import Array, Image
from kde_tracker.synthetic.scene import make_scene

TIMED = ("walk", "jog", "exercise", "gesture", "cartwheel")
REAL = ("opencap_squat", "pose2sim_single")
PARTS = ("real", "peer", "scaling", "lengths", "commands")
REPEATS = 3
COMMAND = (sys.executable, "-m", "kde_tracker.cli")
UHD, ENLARGED = (3840, 2160), (2880, 2160)  # 4K, and the part of it that the footage fills
# A child's peak memory starts at its parent's, so commands are run by a small process, which prints seconds and kB.
STOPWATCH = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("", time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
Frames = Iterable[tuple[float, Mapping[str, Image]]]
Row = tuple[str, str, str, str]


class Times(NamedTuple):
    wall: Array  # milliseconds per frame, the start of the track included
    cpu: Array


class Process(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    @property
    def cost(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run(command: Sequence[object], **environment: str) -> Process:
    done = subprocess.run([sys.executable, "-S", "-c", STOPWATCH, *map(str, command)], capture_output=True, text=True,
                          env=os.environ | environment, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    output, seconds, kilobytes = f" {done.stdout}".rsplit(" ", 2)
    return Process(float(seconds), int(kilobytes) / 1024, output.strip())


def decoded(case: Case, change: Callable[[Image], Image] = lambda image: image) -> Frames:
    """Decoded on this thread between the timed calls, as the peer does it."""
    captures = {camera.name: cv2.VideoCapture(str(case.folder / "videos" / f"{camera.name}.mp4"), cv2.CAP_FFMPEG,
                                              [cv2.CAP_PROP_N_THREADS, 1]) for camera in case.cameras}
    fps = next(iter(captures.values())).get(cv2.CAP_PROP_FPS)
    for frame in range(len(case.truth)):
        yield frame / fps, {name: change(capture.read()[1]) for name, capture in captures.items()}


def timed(tracker: Tracker, frames: Frames) -> Times:
    times, recent = [], deque[object](maxlen=2)
    for stamp, images in frames:
        recent.append(images)  # or the tracker, as the last to hold them, would be timed freeing the images before
        wall, cpu = time.perf_counter(), time.process_time()
        tracker.track(images, stamp)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return Times(*1000 * np.array(times).T)


def track_command(case: Case, out: Path, videos: Path | None = None) -> list[object]:
    return [*COMMAND, "track", videos or case.folder / "videos", "--out", out,
            "--calibration", case.folder / "calibration.toml", "--backgrounds", case.folder / "backgrounds"]


def on_real_footage(real: Path, peer: Sequence[object], scratch: Path) -> Iterator[Row]:
    for case in (Case(real / name, with_backgrounds=False) for name in REAL):
        process = run([*peer, case.folder, scratch / "peer.csv"], PYTHONDONTWRITEBYTECODE="1")
        theirs = json.loads(process.output.splitlines()[-1])
        whole = run(track_command(case, scratch / "result.csv")[:-2])
        yield (f"`{case.folder.name}`, whole process", whole.cost, process.cost,
               f"{process.seconds / whole.seconds:.1f} times")
        ours = timed(case.tracker(), decoded(case)).cpu.mean()
        yield ("the same, CPU time per frame", f"{ours:.1f} ms", f"{theirs['cpu_ms']:.1f} ms",
               f"{theirs['cpu_ms'] / ours:.1f} times")


def beside_peer(rendered: Path, peer: Sequence[object], scratch: Path) -> Iterator[Row]:
    for views in ((), ("cam01",)):
        ours, theirs = [], []
        for case in (Case(rendered / name, views) for name in TIMED):
            process = run([*peer, case.folder, scratch / "peer.csv", *views], PYTHONDONTWRITEBYTECODE="1")
            figures = json.loads(process.output.splitlines()[-1])
            theirs.append([figures[name] * figures["frames"] for name in ("wall_ms", "cpu_ms")])
            ours.append(timed(case.tracker(), decoded(case)))
            if case.folder.name == "exercise" and not views:
                whole = run(track_command(case, scratch / "result.csv"))
                yield ("`kde-tracker track` on `exercise`, whole process", whole.cost,
                       f"{process.seconds:.1f} s", f"{process.seconds / whole.seconds:.1f} times")
        what = "one view" if views else "four views"
        for kind, name in enumerate(("wall", "CPU")):
            times = np.concatenate([run[kind] for run in ours])
            ratios = [peer_run[kind] / run[kind].sum() for run, peer_run in zip(ours, theirs, strict=True)]
            peer_mean = np.sum(theirs, 0)[kind] / len(times)
            yield (f"`Tracker`, {what}, {name} time", f"{times.mean():.2f} ms", f"{peer_mean:.1f} ms",
                   f"{peer_mean / times.mean():.1f} times; clips {min(ratios):.1f} to {max(ratios):.1f}")
        following = np.concatenate([run.wall[1:] for run in ours])
        median, slowest = np.percentile(following, [50, 99])
        yield (f"{what}: median frame, slowest 1%", f"{median:.2f}, {slowest:.2f} ms", "",
               f"{slowest / median:.1f} times")


def _cost(what: str, large: Callable[[], Times], small: Callable[[], Times]) -> Row:
    """The two take turns, and each counts with its best run, since a shared machine's speed drifts."""
    large_ms, small_ms = np.min([[job().wall.mean() for job in (large, small)] for _ in range(REPEATS)], axis=0)
    return what, f"{large_ms:.2f} against {small_ms:.2f} ms", "", f"{large_ms / small_ms:.2f} times the cost"


def scaling(rendered: Path) -> Iterator[Row]:
    case = Case(rendered / "walk")

    def plain() -> Times:
        return timed(case.tracker(), decoded(case))

    def in_uhd(image: Image) -> Image:
        return cv2.copyMakeBorder(cv2.resize(image, ENLARGED), 0, 0, 0, UHD[0] - ENLARGED[0], cv2.BORDER_REPLICATE)

    def large() -> Times:
        tracker = Tracker([replace(camera.resized(ENLARGED), size=UHD) for camera in case.cameras],
                          {name: in_uhd(image) for name, image in case.backgrounds.items()})
        return timed(tracker, decoded(case, in_uhd))

    def fourfold(by_camera: Mapping[str, Image]) -> dict[str, Image]:
        return {f"{name}_{copy}": image.copy() for name, image in by_camera.items() for copy in range(4)}

    def many() -> Times:
        cameras = [replace(camera, name=f"{camera.name}_{copy}") for camera in case.cameras for copy in range(4)]
        return timed(Tracker(cameras, fourfold(case.backgrounds)),
                     ((stamp, fourfold(images)) for stamp, images in decoded(case)))

    def crowd(count: int) -> Callable[[], Times]:
        activities = ("marching", "gesturing", "waving", "exercising")[:count]
        scene = make_scene(activities, seconds=5, size=(960, 720), seed=3)
        shots = [(shot.time, shot.images) for shot in scene]
        return lambda: timed(Tracker(scene.cameras, scene.backgrounds()), shots)

    yield _cost("3840x2160 against 960x720", large, plain)
    yield _cost("16 cameras against 4", many, plain)
    yield _cost("4 people against 1", crowd(4), crowd(1))


def lengths(rendered: Path, scratch: Path) -> Iterator[Row]:
    """Clips made of `gesture` played there and back, so that they have no cuts."""
    case, processes = Case(rendered / "gesture"), {}
    for frames in (1, 240, 2400):
        videos = scratch / f"videos{frames}"
        videos.mkdir()
        for camera in case.cameras:
            clip = islice(decoded(replace(case, views=[camera.name])), 120)
            images = [images[camera.name] for _, images in clip]
            path = str(videos / f"{camera.name}.mp4")
            writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), 30, camera.size)
            for frame in range(frames):
                writer.write(images[min(frame % 240, 239 - frame % 240)])
            writer.release()
        processes[frames] = run(track_command(case, scratch / "result.csv", videos))
    yield "2400 frames against 240, whole process", f"{processes[2400].cost} against {processes[240].cost}", "", ""
    first = run(track_command(case, scratch / "result.csv", scratch / "videos1"), NUMBA_CACHE_DIR=str(scratch / "new"))
    yield "a one-frame clip: later runs; first run", f"{processes[1].seconds:.2f} s; {first.seconds:.0f} s", "", ""


def commands(data: Path, scratch: Path) -> Iterator[Row]:
    """Whole processes, where the input allows on a small and on a large one."""
    walk, exercise = (Case(data / "rendered" / name) for name in ("walk", "exercise"))
    result, squat = scratch / "result.csv", data / "real" / "opencap_squat"
    faces, voter = data / "bioid" / "points.csv", scratch / "voter.npz"
    jobs = {
        "`track --smooth`, `exercise`": [*track_command(exercise, result), "--smooth"],
        "`track --overlay`, `exercise`": [*track_command(exercise, result), "--overlay", scratch / "overlay.mp4"],
        "`track`, `walk`, background from the clip": track_command(walk, result)[:-2],
        "`track`, `opencap_squat`, started by the network": track_command(Case(squat), result)[:-2],
        "`calibrate` by walking, `walk`": [
            *COMMAND, "calibrate", walk.folder / "videos", "--intrinsics", walk.folder / "calibration.toml", "--height",
            1.65, "--backgrounds", walk.folder / "backgrounds", "--out", scratch / "rig.toml"],
        **{f"`prior fit`, {what}": [*COMMAND, "prior", "fit", data / "cmu" / files, "--out", scratch / "prior.npz"]
           for what, files in (("one trial", "09/09_01.amc"), ("38 trials", "127"))},
        **{f"`voter fit`, {what} faces": [*COMMAND, "voter", "fit", faces, "--where", f"split={split}", "--out", voter]
           for what, split in (("100", "test"), ("1000", "train"))},
        "`voter predict`, 1100 faces": [*COMMAND, "voter", "predict", voter, faces.parent, "--out", result],
    }
    for what, command in jobs.items():
        yield what, run(command).cost, "", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer_python", type=Path, help="The Python of the peer's environment.")
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="The folder that holds data/ and bench/.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    rendered, peer = arguments.data / "data" / "rendered", [arguments.peer_python, arguments.data / "bench" / "peer.py"]
    Case(rendered / "walk").tracker().warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"real": on_real_footage(rendered.parent / "real", peer, Path(scratch)),
                 "peer": beside_peer(rendered, peer, Path(scratch)), "scaling": scaling(rendered),
                 "lengths": lengths(rendered, Path(scratch)), "commands": commands(rendered.parent, Path(scratch))}
        print_table(["What", "Ours", "Peer", "Ratio"], (row for name in arguments.only for row in parts[name]))


if __name__ == "__main__":
    main()
