"""`kde-tracker check`."""

import argparse
from collections import Counter
from typing import Any

from kde_tracker.cli.options import FOOTAGE_OPTIONS, add_footage, footage_options, refuse_options
from kde_tracker.errors import InputError


def add_commands(subparsers: Any) -> None:
    summary = "Say what is wrong with a set-up: sizes, units, rates, overlap, backgrounds and time offsets."
    parser = subparsers.add_parser("check", help=summary, description=f"{summary} An error gives status 1.")
    parser.add_argument("--calibration", metavar="FILE", help="As for 'track'. Without INPUT, only this is checked.")
    parser.add_argument("--backgrounds", metavar="DIR", help="As for 'track'.")
    parser.add_argument("--seconds", type=float, default=40.0, metavar="N",
                        help="How much of each recording is read; offsets of up to half of it, and at most 15 s, are "
                             "found. Default: %(default)g.")
    add_footage(parser, required=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if not arguments.inputs and not arguments.calibration:
        raise InputError("there is nothing to check; give INPUT, --calibration or both")
    if not arguments.inputs:
        refuse_options(arguments, ("backgrounds", "seconds", *FOOTAGE_OPTIONS), "without INPUT")

    from kde_tracker.calibration.check.recording import check_setup
    from kde_tracker.io.footage import Footage

    footage = Footage(**footage_options(arguments)) if arguments.inputs else None
    levels: Counter[str] = Counter()
    for level, topic, message in check_setup(footage, arguments.calibration, arguments.backgrounds, arguments.seconds):
        levels[level] += 1
        print(f"{level:8} {topic + ':':13} {message}", flush=True)
    print(f"errors: {levels['error']}, warnings: {levels['warning']}, not known: {levels['unknown']}")
    return int(levels["error"] > 0)
