"""`kde-tracker export`."""

import argparse
import logging
from typing import Any

from kde_tracker.cli.options import add_result, add_upright

log = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    summary = "Convert a result for OpenSim, Blender, a gait laboratory, a spreadsheet or ROS 2."
    parser = subparsers.add_parser("export", help=summary, description=summary)
    add_result(parser)
    parser.add_argument("--out", required=True, metavar="OUT",
                        help="A .mot, .trc, .c3d, .glb or .bvh file, a .csv file for the angles alone, or a name with "
                             "no ending for a bag's folder. Except in a bag, each person gets a file of their own.")
    parser.add_argument("--format", choices=("mot", "trc", "c3d", "glb", "bvh", "angles", "bag"),
                        help="Default: as the name of OUT ends.")
    parser.add_argument("--fixed-lengths", action="store_true",
                        help="BVH and glTF: use the final bone lengths throughout, so that only the root has position "
                             "channels.")
    parser.add_argument("--t-pose", action="store_true",
                        help="BVH: rest in a T-pose, with the usual humanoid bone names, for retargeting.")
    parser.add_argument("--surface-markers", action="store_true",
                        help="TRC: markers on the skin, with a marker set and OpenSim's set-up files for scaling and "
                             "inverse kinematics.")
    parser.add_argument("--model", metavar="FILE.osim",
                        help="With --surface-markers: OpenSim's Rajagopal model. The set-up files get a copy without "
                             "joint limits. Default: they name Rajagopal2016.osim, in their own folder.")
    parser.add_argument("--mass", type=float, metavar="KG",
                        help="With --surface-markers: the person's mass, for scaling. Default: the model's.")
    parser.add_argument("--body", metavar="FILE",
                        help="The person's body from 'track --save-body', for the skin and its markers. Default: a "
                             "typical build with the result's bone lengths.")
    parser.add_argument("--world-frame", default="world", metavar="NAME",
                        help="Bag: the name of the world's frame. Default: %(default)s.")
    add_upright(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from kde_tracker.io.exports import export_result

    for path in export_result(arguments.result, arguments.out, kind=arguments.format, people=arguments.people,
                              fixed_lengths=arguments.fixed_lengths, world_frame=arguments.world_frame,
                              up=arguments.up, calibration=arguments.calibration, t_pose=arguments.t_pose,
                              surface_markers=arguments.surface_markers, model=arguments.model, mass=arguments.mass,
                              body=arguments.body):
        log.info("wrote %s", path)
