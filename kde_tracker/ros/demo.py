"""The demo: the three nodes track a generated scene, and leave a result file and an overlay video."""

import argparse
import os
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from kde_tracker.errors import KdeTrackerError
from kde_tracker.io.tracks import read_result
from kde_tracker.ros.local import NodeProcess, private_environment
from kde_tracker.synthetic.scene import make_scene, write_case

SPEED = 0.5  # of playback: six processes and a video encoder may have to share two cores
OUTPUTS = {"result": "result.csv", "overlay_video": "overlay.mp4"}


def run_nodes(scene: Path, out: Path, speed: float = SPEED) -> None:
    """Play the videos of `scene`, as `write_case` lays them out, through the nodes, and put their files into `out`."""
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
        with ExitStack() as running:
            environment = os.environ | private_environment(Path(scratch)) | {
                "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}"}

            def start(node: str, namespace: str, **parameters: object) -> NodeProcess:
                parameters["calibration"] = scene / "calibration.toml"
                return running.enter_context(NodeProcess(node, namespace, parameters, env=environment))

            files = {parameter: Path(scratch) / name for parameter, name in OUTPUTS.items()}
            workers = [start("kde_tracker", "/mocap", backgrounds=scene / "backgrounds", **files),
                       start("pose_voter", "/mocap", backgrounds=scene / "backgrounds")]
            cameras = [start("camera", f"/mocap/{video.stem}", source=video, speed=speed)
                       for video in sorted((scene / "videos").iterdir())]
            while any(camera.poll() is None for camera in cameras):
                if any(node.poll() is not None for node in workers) or any(camera.poll() for camera in cameras):
                    raise KdeTrackerError("a node has stopped early; its message is above")
                time.sleep(0.1)
        if not all(file.exists() for file in files.values()):
            raise KdeTrackerError("no image reached the tracker; check that a firewall allows UDP on the loopback")
        for file in files.values():
            file.replace(out / file.name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/demo"), help="Output folder. Default: %(default)s.")
    parser.add_argument("--scene-only", action="store_true", help="Only generate the scene, as demo.launch.xml needs.")
    arguments = parser.parse_args()
    scene = arguments.out / "scene"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes are stopped too
    try:
        if not (scene / "truth.csv").exists():
            print(f"Generating a scene with four cameras in {scene}", flush=True)
            write_case(scene, make_scene(seconds=6.0))
        if not arguments.scene_only:
            run_nodes(scene, arguments.out)
            tracks = read_result(arguments.out / OUTPUTS["result"])
            print(f"Tracked {sum(len(track.frames) for track in tracks)} poses. See "
                  + " and ".join(str(arguments.out / name) for name in OUTPUTS.values()))
    except (KdeTrackerError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
