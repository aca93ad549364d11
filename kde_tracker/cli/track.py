"""`kde-tracker track`."""

import argparse
import logging
import sys
import time
from collections.abc import Iterable
from typing import Any, TypeVar

from kde_tracker.cli.options import add_inputs, add_reading, add_settings, reading_options, settings_from
from kde_tracker.settings import TrackerSettings

log = logging.getLogger(__name__)

Item = TypeVar("Item")

# The files that `recording.track_recording` takes, under the same names.
_FILES = {
    "calibration": ("FILE", "The cameras: Anipose, Pose2Sim or caliscope .toml, EasyMocap's folder, Qualisys "
                            ".qca.txt, or ROS .yaml. One camera can do without."),
    "backgrounds": ("DIR", "Pictures or videos of the empty room, named after the cameras. Default: found from the "
                           "footage."),
    "prior": ("FILE", "A motion prior from 'prior fit' or --save-prior. Default: the shipped one."),
    "body": ("FILE", "The person's body from --save-body. Default: measured in the first seconds."),
    "overlay": ("OUT.mp4", "Also write a video of every camera with the skeletons drawn in."),
    "save_prior": ("OUT.npz", "Save the prior, grown by the motion that was tracked."),
    "save_calibration": ("OUT.toml", "Save the calibration, with any camera that was found turned corrected."),
    "save_body": ("OUT.npz", "Save the body of the person who was tracked longest."),
}


def add_commands(subparsers: Any) -> None:
    summary = "Track the people in videos, image folders, a bag or a live camera."
    parser = subparsers.add_parser("track", help=summary, description=summary)
    parser.add_argument("--out", required=True, metavar="RESULT.csv", help="A table with a row per frame and person.")
    add_inputs(parser)
    add_tracking(parser)
    parser.set_defaults(run=run)


def add_tracking(parser: argparse.ArgumentParser) -> None:
    """Give `parser` every option of `track` but INPUT and --out. `batch` has them too."""
    for name, (metavar, text) in _FILES.items():
        parser.add_argument("--" + name.replace("_", "-"), metavar=metavar, help=text)
    parser.add_argument("--masks", action="append", default=[], metavar="INPUT",
                        help="Your own segmenter's masks, one per frame: videos or image folders named after the "
                             "cameras, or a folder of those; may be repeated.")
    parser.add_argument("--depth", action="append", default=[], metavar="INPUT",
                        help="Depth, aligned to the images, in 16-bit millimetres with 0 for none; given like --masks. "
                             "A bag's own is found by itself.")
    parser.add_argument("--hip-centred", action="store_true",
                        help="With one camera and no calibration, keep the hips at the origin, and look for no floor.")
    parser.add_argument("--smooth", action="store_true",
                        help="Use later frames too, and keep planted feet still. For recordings.")
    parser.add_argument("--start", type=float, metavar="SECONDS",
                        help="Track from this time on; in a bag, counted from its first image. Frames keep their "
                             "numbers and times.")
    parser.add_argument("--end", type=float, metavar="SECONDS", help="Track up to this time.")
    add_reading(parser)
    add_settings(parser, TrackerSettings)


def tracking_options(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the options of `add_tracking` ask for: the keyword arguments of `Footage`, and of `track_recording`."""
    reading = {name: getattr(arguments, name) for name in ("masks", "depth", "start", "end")}
    tracking = {name: getattr(arguments, name) for name in (*_FILES, "smooth", "hip_centred")}
    return reading | reading_options(arguments), tracking | {"settings": settings_from(arguments, TrackerSettings)}


def run(arguments: argparse.Namespace) -> None:
    from kde_tracker.io.footage import Footage

    started = time.perf_counter()
    reading, tracking = tracking_options(arguments)
    footage = Footage(arguments.inputs, **reading)

    from kde_tracker.recording import track_recording  # after the quick checks: it brings in numba

    summary = track_recording(footage, arguments.out, progress=with_bar, **tracking)
    if not summary.rows:
        log.warning("nobody was found. 'kde-tracker check' tests the set-up, and --backgrounds helps where people "
                    "stand still")
    people = "1 person" if len(summary.rows) == 1 else f"{len(summary.rows)} people"
    log.info("tracked %s in %d of %d frames, in %.1f s; wrote %s; verdict: %s", people, summary.tracked_frames,
             summary.frames, time.perf_counter() - started,
             " and ".join(filter(None, [arguments.out, arguments.overlay])), summary.verdict)


def with_bar(items: Iterable[Item], total: int | None, unit: str = "frames") -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=f" {unit}", leave=False, dynamic_ncols=True)
