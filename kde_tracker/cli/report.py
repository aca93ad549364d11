"""`kde-tracker report`."""

import argparse
import logging
from typing import Any

from kde_tracker.cli.options import add_result, add_upright

log = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    summary = "Write one page about a trial: its verdict, key frames, gait, repetitions, angles and ranges of motion."
    parser = subparsers.add_parser("report", help=summary, description=summary)
    add_result(parser)
    parser.add_argument("--out", required=True, metavar="OUT.html",
                        help="The page. OUT_figures.csv and OUT_events.csv are written beside it.")
    parser.add_argument("--video", metavar="FILE",
                        help="The footage of a one-camera result, for the key frames. Default: stick figures.")
    parser.add_argument("--overlay", metavar="FILE", help="Or the video from 'track --overlay', for any cameras.")
    parser.add_argument("--start", type=float, metavar="SECONDS",
                        help="With --overlay: the --start that 'track' was given, at which the overlay begins.")
    add_upright(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from kde_tracker.offline.report import report_result

    for path in report_result(arguments.result, arguments.out, people=arguments.people, video=arguments.video,
                              overlay=arguments.overlay, start=arguments.start, up=arguments.up,
                              calibration=arguments.calibration):
        log.info("wrote %s", path)
