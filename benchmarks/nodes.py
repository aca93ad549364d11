"""The nodes as separate processes: the share of frames answered, latency, and a soak test. Needs rclpy and Linux.

    python -m benchmarks.nodes                # playback and latency
    python -m benchmarks.nodes --clips        # everyday clips in real time; --busy 2 adds two busy processes
    python -m benchmarks.nodes --against CASE...  # the nodes' errors beside the command line's
    python -m benchmarks.nodes --soak 30      # memory and latency over 30 minutes of looping input
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks import score, score_clips
from benchmarks.cases import Case, print_table, scored_joints
from benchmarks.clips import Clip, read_clips
from kde_tracker.arrays import Array
from kde_tracker.io.image_messages import seconds_of
from kde_tracker.io.sources import source_of
from kde_tracker.ros.local import NodeProcess, private_environment
from kde_tracker.ros.process import prepare_for_images

SETTLING = 2.0  # seconds after the track starts, in which the person is measured; reported separately


class Bench:
    """A tracker and a voter on one case, and the arrival time of each joint state by its stamp in microseconds."""

    def __init__(self, running: ExitStack, case: Path, cameras: list[str], result: Path | str = "") -> None:
        """`case` is a folder, or one video with no calibration and no background."""
        import rclpy
        from sensor_msgs.msg import JointState

        from kde_tracker.ros.inbox import Inbox

        self.case, self._running = case, running
        self.node = rclpy.create_node("benchmark", namespace="/bench")
        running.callback(self.node.destroy_node)
        self.inbox, self.arrivals = Inbox(self.node), {}
        self.inbox.subscribe(JointState, "joint_states", 100,
                             lambda state: self.arrivals.setdefault(key_of(state), time.time()))
        known = {"backgrounds": case / "backgrounds"} if (case / "backgrounds").is_dir() else {}
        self.nodes = {"kde_tracker": self.start("kde_tracker", "/bench", cameras=cameras, result=result, **known),
                      "pose_voter": self.start("pose_voter", "/bench", cameras=cameras, **known)}
        while self.node.count_subscribers(f"{cameras[-1]}/image_raw") < 2:
            self.listen(0.1)

    def start(self, node: str, namespace: str, **parameters: object) -> NodeProcess:
        if self.case.is_dir():
            parameters["calibration"] = self.case / "calibration.toml"
        return self._running.enter_context(
            NodeProcess(node, namespace, parameters, ["--log-level", "error"], stdout=subprocess.DEVNULL))

    def start_cameras(self, cameras: list[str], loop: bool) -> dict[str, NodeProcess]:
        return {name: self.start("camera", f"/bench/{name}", source=video_of(self.case, name), loop=loop)
                for name in cameras}

    def listen(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.inbox.receive(left)
        if any(node.poll() is not None for node in self.nodes.values()):
            raise SystemExit("a node has stopped")


@contextmanager
def bench_on(case: Path, cameras: list[str], result: Path | str = "") -> Iterator[Bench]:
    with ExitStack() as running:
        yield Bench(running, case, cameras, result)


def video_of(case: Path, camera: str) -> Path:
    return case / "videos" / f"{camera}.mp4" if case.is_dir() else case


def key_of(message) -> int:
    return round(seconds_of(message.header.stamp) * 1e6)


def summary(sent: dict[int, float], arrivals: dict[int, float]) -> str:
    """Of the frames sent since the first that was answered: the share answered, and the latencies."""
    first = min(arrivals.keys() & sent.keys(), default=None)
    if first is None:
        return "no frame was answered"
    due = [stamp for stamp in sent if stamp >= first]
    delays = [1e3 * (arrivals[stamp] - sent[stamp]) for stamp in due if stamp in arrivals]
    median, high, top = np.percentile(delays, [50, 95, 99])
    return (f"from frame {len(sent) - len(due)}, {len(delays)} of {len(due)} frames ({len(delays) / len(due):.1%}); "
            f"latency {median:.1f} ms median, {high:.1f} at 95%, {top:.1f} at 99%")


def play(case: Path, cameras: list[str], result: Path | str = "", busy: int = 0) -> tuple[Array, dict[int, float]]:
    """Camera nodes decode the case once, in real time. Returns each frame's stamp, and by frame when its state came."""
    from builtin_interfaces.msg import Time

    from kde_tracker.ros.node import LATCHED

    offsets, starts = [seconds for seconds, _ in source_of(video_of(case, cameras[0])).frames()], []
    with bench_on(case, cameras, result) as bench, ExitStack() as spinning:
        bench.inbox.subscribe(Time, "playback_start", LATCHED, lambda stamp: starts.append(seconds_of(stamp)))
        players = bench.start_cameras(cameras, loop=False)
        for _ in range(busy):
            spinning.callback(spinning.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        while any(player.poll() is None for player in players.values()):
            bench.listen(0.1)
    stamps = min(starts) + np.array(offsets)
    return stamps, {int(np.abs(stamps - key / 1e6).argmin()): when for key, when in bench.arrivals.items()}


def playback(case: Path, cameras: list[str]) -> None:
    """Latency counts from the image's stamp."""
    stamps, arrivals = play(case, cameras)
    print(f"playback of {case.name}, {len(cameras)} camera nodes, {len(stamps)} frames: "
          f"{summary(dict(enumerate(stamps)), arrivals)}", flush=True)


def _rows_by_frame(result: Path, stamps: Array) -> score_clips.Rows:
    return {int(np.abs(stamps - float(rows[0]["time"])).argmin()): rows for rows in score_clips.read(result).values()}


def everyday(clip: Clip, busy: int, folder: Path) -> list[str]:
    """Counted over the frames from the first that is labelled to the last."""
    result, labels = folder / f"{clip.video.stem}.csv", score_clips.read(clip.video.with_suffix(".csv"))
    stamps, arrivals = play(clip.video, ["camera"], result, busy)
    frames = sorted(frame for frame in arrivals if min(labels) <= frame <= max(labels))
    if not frames:
        return [f"`{clip.video.stem}`", "never", "", "", "", ""]
    poses = score_clips.score(labels, _rows_by_frame(result, stamps), clip.frames, None)["poses"]
    return [f"`{clip.video.stem}`", f"{arrivals[frames[0]] - stamps[min(labels)]:.2f}",
            f"{len(frames) / (max(labels) + 1 - frames[0]):.1%}",
            f"{np.diff(stamps[[*frames, max(labels)]]).max():.2f}",
            f"{1e3 * np.percentile([arrivals[frame] - stamps[frame] for frame in frames], 95):.0f}", f"{poses:.2f}"]


def against(case: Case, folder: Path) -> list[str]:
    result = folder / f"{case.folder.name}.csv"
    stamps, _ = play(case.folder, [camera.name for camera in case.cameras], result)
    live = {frame: {row["person"]: np.array([[float(row[f"{joint}_{axis}"]) for axis in "xyz"]
                                             for joint in score.JOINTS])
                    for row in rows} for frame, rows in _rows_by_frame(result, stamps).items()}
    both = [score.score(case.truth, joints) for joints in (live, scored_joints(case.tracked()))]
    return [case.label, *("; ".join(f"{figures.get(name, np.nan):.2f}" for figures in both)
                          for name in ("tracked", "angle_deg"))]


def latency(case: Path, cameras: list[str], fps: float, seconds: float) -> None:
    """This process publishes decoded frames, forward and back. Latency counts from before a set's first `publish`."""
    from sensor_msgs.msg import Image
    from std_msgs.msg import Header

    from kde_tracker.ros.messages import image_message, stamp_of

    sources = [source_of(case / "videos" / f"{name}.mp4") for name in cameras]
    step = max(round(sources[0].fps / fps), 1)
    sets = list(zip(*([image_message(Header(), image) for _, image in itertools.islice(source.frames(), 0, 240, step)]
                      for source in sources), strict=False))
    with bench_on(case, cameras) as bench:
        publishers = [bench.node.create_publisher(Image, f"{name}/image_raw", 4) for name in cameras]
        bench.listen(1.0)
        sent, start = {}, time.time()
        for frame, messages in zip(range(round(seconds * fps)), itertools.cycle(sets + sets[-2:0:-1])):
            bench.listen(start + frame / fps - time.time())
            for message in messages:
                message.header.stamp = stamp_of(start + frame / fps)
            sent[key_of(messages[0])] = time.time()
            for publisher, message in zip(publishers, messages, strict=True):
                publisher.publish(message)
        bench.listen(0.5)
    settled = min(bench.arrivals, default=0) + SETTLING * 1e6
    print(f"{len(cameras)} x {sets[0][0].width}x{sets[0][0].height} at {fps:g} fps: {summary(sent, bench.arrivals)}\n"
          f"  after the track's first {SETTLING:g} s: "
          f"{summary({key: when for key, when in sent.items() if key > settled}, bench.arrivals)}", flush=True)


def soak(case: Path, cameras: list[str], minutes: float, reports: int = 10) -> None:
    """Camera nodes loop the case, so the track is lost and found at each lap. Latency counts from the stamp."""
    with bench_on(case, cameras) as bench:
        nodes = bench.nodes | bench.start_cameras(cameras, loop=True)
        while not bench.arrivals:
            bench.listen(0.1)
        print("minute  states/s  median_ms  p95_ms  " + "  ".join(f"{name}_MB" for name in nodes))
        period = 60 * minutes / reports
        for report in range(1, reports + 1):
            bench.arrivals.clear()
            bench.listen(period)
            delays = [1e3 * when - stamp / 1e3 for stamp, when in bench.arrivals.items()]
            median, high = np.percentile(delays or [np.nan], [50, 95])
            print(f"{report * period / 60:6.1f}  {len(delays) / period:8.1f}  {median:9.1f}  {high:6.1f}  " + "  ".join(
                f"{private_megabytes(node.pid):{len(name) + 3}.0f}" for name, node in nodes.items()), flush=True)


def private_megabytes(pid: int) -> float:
    """Resident memory less files and shared memory: what a leak would add to."""
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--case", default="rendered/walk", help="For playback and the soak; relative to data/.")
    parser.add_argument("--latency-case", default="rendered/exercise", help="For latency; relative to data/.")
    parser.add_argument("--seconds", type=float, default=20.0, help="Length of each latency run.")
    parser.add_argument("--soak", type=float, metavar="MINUTES", help="Run only the soak test, for this long.")
    parser.add_argument("--clips", nargs="*", metavar="NAME",
                        help="Run only these everyday clips, or all upright ones.")
    parser.add_argument("--busy", type=int, default=0, help="Processes that spin beside the nodes, with --clips.")
    parser.add_argument("--against", nargs="+", metavar="CASE", help="Run only these cases; relative to data/.")
    arguments = parser.parse_args()
    case, latency_case = (arguments.shared / "data" / name for name in (arguments.case, arguments.latency_case))
    if not (case / "videos").is_dir():
        parser.error(f"there is no case at {case}")
    cameras = sorted(video.stem for video in (case / "videos").glob("*.mp4"))
    with tempfile.TemporaryDirectory() as logs:
        import rclpy

        os.environ.update(private_environment(Path(logs)))
        prepare_for_images()
        rclpy.init(args=[])
        if arguments.clips is not None:
            clips = [clip for clip in read_clips(arguments.shared / "data" / "clips")
                     if clip.video.stem in arguments.clips or (clip.upright and not arguments.clips)]
            print_table(["Clip", "First state, s", "Frames answered", "Longest gap, s", "Latency, 95%, ms", "`poses`"],
                        (everyday(clip, arguments.busy, Path(logs)) for clip in clips))
        elif arguments.against:
            print_table(["Case", "`tracked`: nodes; command line", "Degrees: nodes; command line"],
                        (against(Case(arguments.shared / "data" / name), Path(logs)) for name in arguments.against))
        elif arguments.soak:
            soak(case, cameras, arguments.soak)
        else:
            playback(case, cameras)
            latency(latency_case, cameras[:1], 60, arguments.seconds)
            latency(latency_case, cameras, 30, arguments.seconds)
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
