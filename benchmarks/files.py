"""CPU time of reading videos and bags, of the overlay, and of writing, reading and exporting results."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from kde_tracker.body.kinematics import joint_centres, state_of
from kde_tracker.body.pose import Proportions
from kde_tracker.body.skeleton import N_JOINTS, N_STATE
from kde_tracker.io.exports import export_result
from kde_tracker.io.footage import Footage, FrameSet
from kde_tracker.io.results import ResultWriter
from kde_tracker.io.sources import source_of
from kde_tracker.io.tracks import read_result
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.render.overlay import Mosaic
from kde_tracker.render.plots import plot_result
from kde_tracker.synthetic.motion import random_motion
from kde_tracker.tracking.person import Person

FPS = 30
OVERLAY_FRAMES = 60


def report(what: str, job: Callable[[], object], count: int, unit: str) -> None:
    started = time.process_time()
    job()
    seconds = time.process_time() - started
    print(f"{what:36} {seconds:7.2f} s {1000 * seconds / count:8.3f} ms per {unit}", flush=True)


def time_footage(videos: Path, scratch: Path) -> None:
    footage = Footage([videos])
    path = footage.files[0]
    frames = footage.expected_count or 1

    def read_with_opencv() -> None:
        capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while capture.read()[0]:
            pass

    report("one video, by OpenCV", read_with_opencv, frames, "frame")
    report("one video", lambda: sum(1 for _ in source_of(path).frames(threads=1)), frames, "frame")
    report(f"{len(footage.sources)} videos, paired", lambda: sum(1 for _ in footage), frames, "set")
    sets, mosaic = list(islice(footage, OVERLAY_FRAMES)), Mosaic(footage.sizes)

    def write_overlay() -> None:
        with VideoWriter(scratch / "overlay.mp4", footage.fps, quick=True) as video:
            for views in sets:
                video.write(mosaic.draw(views.images, []))

    report("overlay: mosaic and encoding", write_overlay, len(sets), "set")
    for compressed in (False, True):
        bag = scratch / f"bag{compressed}"
        write_bag(bag, sets, compressed)
        report(f"a bag of {'JPEG' if compressed else 'raw'} images", lambda bag=bag: sum(1 for _ in Footage([bag])),
               len(sets), "set")


def write_bag(path: Path, sets: Sequence[FrameSet], compressed: bool) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    kind = f"sensor_msgs/msg/{'Compressed' * compressed}Image"
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = {name: writer.add_connection(f"/{name}/image_raw{'/compressed' * compressed}", kind, typestore=store)
                  for name in sets[0].images}
        for views in sets:
            nanoseconds = round((1 + views.time) * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
            for name, image in views.images.items():
                fields = (("jpeg", cv2.imencode(".jpg", image)[1].ravel()) if compressed else
                          (*image.shape[:2], "bgr8", 0, image[0].size, image.ravel()))
                message = store.types[kind](store.types["std_msgs/msg/Header"](stamp, name), *fields)
                writer.write(topics[name], nanoseconds, store.serialize_cdr(message, kind))


def time_results(rows: int, scratch: Path) -> None:
    motion, proportions = random_motion(np.random.default_rng(0), 10, FPS, "circling"), Proportions()
    loop = [Person(0, 0, state_of(pose), np.zeros(N_STATE), np.full(N_STATE, 0.03), joint_centres(pose, proportions),
                   np.ones(N_JOINTS, bool), proportions, True, True, {})
            for pose in map(motion.pose, range(len(motion)))]
    people, path = [replace(loop[row % len(loop)], time=row / FPS) for row in range(rows)], scratch / "result.csv"

    def write() -> None:
        with ResultWriter(path) as writer:
            for frame, person in enumerate(people):
                writer.write(frame, [person])

    report(f"{rows} rows: write", write, rows, "row")
    report(f"{rows} rows: read", lambda: read_result(path), rows, "row")
    for kind in ("bvh", "trc", "bag"):
        report(f"{rows} rows: read, export {kind}", lambda kind=kind: export_result(path, scratch / kind, kind=kind),
               rows, "row")
    report(f"{rows} rows: read, plot", lambda: plot_result(path, scratch / "plot.png"), rows, "row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 18000], help="Lengths of the results.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        time_footage(arguments.data / "data" / "rendered" / "exercise" / "videos", Path(scratch))
        for rows in arguments.rows:
            time_results(rows, Path(scratch))


if __name__ == "__main__":
    main()
