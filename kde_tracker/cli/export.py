"""`kde-tracker export`."""

import argparse
import logging
from typing import Any

from kde_tracker.cli.options import add_result

log = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    summary = "Convert a result to BVH for Blender, TRC for OpenSim, or a ROS 2 bag of joint states."
    parser = subparsers.add_parser("export", help=summary, description=summary)
    add_result(parser)
    parser.add_argument("--out", required=True, metavar="OUT",
                        help="A .bvh or .trc file, or a name with no ending for a bag's folder. With several people, "
                             "each gets a BVH or TRC file of their own.")
    parser.add_argument("--format", choices=("bvh", "trc", "bag"), help="Default: as the name of OUT ends.")
    parser.add_argument("--fixed-lengths", action="store_true",
                        help="BVH: use the final bone lengths throughout, so that only the root has position channels.")
    parser.add_argument("--world-frame", default="world", metavar="NAME",
                        help="Bag: the name of the world's frame. Default: %(default)s.")
    parser.add_argument("--calibration", metavar="FILE",
                        help="The result's calibration, whose cameras show which way is up. Default: judged from the "
                             "people.")
    parser.add_argument("--up", metavar="AXIS", help="Or the world's up axis: x, y or z, or as in --up=-z.")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from kde_tracker.io.exports import export_result

    for path in export_result(arguments.result, arguments.out, kind=arguments.format, people=arguments.people,
                              fixed_lengths=arguments.fixed_lengths, world_frame=arguments.world_frame,
                              up=arguments.up, calibration=arguments.calibration):
        log.info("wrote %s", path)
