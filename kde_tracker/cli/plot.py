"""`kde-tracker plot`."""

import argparse
import logging
from typing import Any

from kde_tracker.cli.options import add_result

log = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    summary = "Plot a result's joint angles over time, with their confidence."
    parser = subparsers.add_parser("plot", help=summary, description=summary)
    add_result(parser)
    parser.add_argument("--out", required=True, metavar="OUT.png",
                        help="A .png, .svg or .pdf file. With several people, each gets a file of their own.")
    parser.add_argument("--angles", nargs="+", default=[], metavar="NAME",
                        help="Angles, or parts of their names, such as knee, left_hip or all. Default: the main "
                             "angles of the limbs.")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from kde_tracker.render.plots import plot_result

    for path in plot_result(arguments.result, arguments.out, people=arguments.people, angles=arguments.angles):
        log.info("wrote %s", path)
