"""`kde-tracker calibrate`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kde_tracker.cli.options import FOOTAGE_OPTIONS, add_footage, footage_options, pair_of, refuse_options
from kde_tracker.errors import InputError

if TYPE_CHECKING:
    from kde_tracker.calibration.linking import Rig
    from kde_tracker.geometry.board.pattern import Board

log = logging.getLogger(__name__)

NOTABLE_OFFSET = 0.002  # seconds


def add_commands(subparsers: Any) -> None:
    summary = "Find the cameras' lenses and poses, and the floor, from videos of a board or of a person walking."
    parser = subparsers.add_parser("calibrate", help=summary, description=summary)
    parser.add_argument("--out", metavar="CALIBRATION.toml", help="The calibration to write.")
    parser.add_argument("--intrinsics", metavar="FILE",
                        help="Keep the lenses of this calibration, in any format, and find only the poses.")
    board = parser.add_argument_group("with a board")
    board.add_argument("--square", type=float, metavar="METRES", help="The side of one square, as printed.")
    board.add_argument("--squares", type=pair_of("COLUMNSxROWS, such as 7x5"), default=(7, 5), metavar="COLUMNSxROWS",
                       help="How many squares, not corners, the board has. Default: 7x5.")
    board.add_argument("--markers", type=str.lower, choices=("4x4", "5x5", "6x6", "7x7", "none"), default="4x4",
                       help="The ChArUco board's markers, or none for a plain checkerboard. Default: %(default)s.")
    board.add_argument("--fisheye", action="store_true",
                       help="Fit the equidistant lens model, for views over 120 degrees.")
    board.add_argument("--intrinsics-only", action="store_true",
                       help="Find only the lenses. Each camera may then film the board by itself.")
    board.add_argument("--print-board", metavar="BOARD.pdf", help="Write the board at true size, and do nothing else.")
    board.add_argument("--paper", type=str.lower, choices=("a4", "a3", "a2", "a1", "a0", "letter", "tabloid"),
                       default="a3", help="For --print-board; the squares fill it unless --square is given. "
                                          "Default: %(default)s.")
    walk = parser.add_argument_group("with a person walking, and --intrinsics")
    walk.add_argument("--height", type=float, metavar="METRES", help="The walker's height, in shoes.")
    walk.add_argument("--backgrounds", metavar="DIR", help="As for 'track'. Default: found from the footage.")
    add_footage(parser, required=False)
    parser.set_defaults(run=run)


def _board(arguments: argparse.Namespace, square: float) -> "Board":
    from kde_tracker.geometry.board.pattern import Board

    columns, rows = arguments.squares
    return Board(columns, rows, square, None if arguments.markers == "none" else arguments.markers)


def run(arguments: argparse.Namespace) -> None:
    if arguments.print_board:
        _print_board(arguments)
        return
    _require_one_method(arguments)

    from kde_tracker.io.backgrounds import read_backgrounds
    from kde_tracker.io.calibration import read_calibration, write_calibration
    from kde_tracker.io.footage import Footage
    from kde_tracker.io.outputs import check_outputs
    from kde_tracker.survey.calibrate import from_board, from_walk

    footage = Footage(**footage_options(arguments))
    check_outputs([arguments.out], [*footage.files, *filter(None, [arguments.intrinsics])])
    intrinsics = None if arguments.intrinsics is None else read_calibration(arguments.intrinsics)
    if arguments.height is None:
        rig = from_board(footage, _board(arguments, arguments.square), intrinsics, fisheye=arguments.fisheye,
                         lenses_only=arguments.intrinsics_only)
    else:
        rig = from_walk(footage, arguments.height, intrinsics,
                        read_backgrounds(arguments.backgrounds, footage.sources) if arguments.backgrounds else None)
    write_calibration(arguments.out, rig.cameras, {"error": round(float(rig.errors.max()), 3), "doubts": rig.doubts})
    _report(rig)
    log.info("wrote %s", arguments.out)


def _require_one_method(arguments: argparse.Namespace) -> None:
    if not arguments.inputs or not arguments.out:
        raise InputError("give INPUT and --out CALIBRATION.toml, or --print-board BOARD.pdf to get a board first")
    if Path(arguments.out).suffix.lower() != ".toml":
        raise InputError(f"cannot write a calibration to {arguments.out}; end its name in .toml")
    if (arguments.square is None) == (arguments.height is None):
        raise InputError("give either --square, the side of the board's squares, or --height, that of a person who "
                         "walks about; both are in metres")
    if (arguments.intrinsics_only or arguments.fisheye) and (arguments.intrinsics or arguments.height is not None):
        raise InputError("--intrinsics-only and --fisheye fit lenses to a board; leave out --intrinsics and --height")
    refuse_options(arguments, ["paper"], "without --print-board")
    if arguments.height is None:
        refuse_options(arguments, ["backgrounds"], "with a board")
    else:
        refuse_options(arguments, ["squares", "markers"], "with --height, which needs no board")


def _print_board(arguments: argparse.Namespace) -> None:
    from kde_tracker.io.calibration.board import board_options, largest_square, write_board

    if arguments.inputs:
        raise InputError("--print-board reads no footage; leave out INPUT")
    refuse_options(arguments, ("out", "intrinsics", "fisheye", "intrinsics_only", "height", "backgrounds",
                               *FOOTAGE_OPTIONS), "with --print-board")
    filling = largest_square(arguments.paper, *arguments.squares)
    board = _board(arguments, filling if arguments.square is None else arguments.square)
    write_board(arguments.print_board, board, arguments.paper)
    log.info("wrote %s. Print it at 100%% on %s paper, glue it to something flat, and measure a square. Then calibrate "
             "with %s", arguments.print_board, arguments.paper.capitalize(), board_options(board))


def _report(rig: "Rig") -> None:
    from kde_tracker.calibration.check.findings import offset_option

    width = max(len("camera"), *(len(camera.name) for camera in rig.cameras))
    print(f"{'camera':{width}}  views  error (px)  focal (px)  position (m)")
    for camera, views, error in zip(rig.cameras, rig.views, rig.errors, strict=True):
        position = " ".join(f"{metres:6.2f}" for metres in camera.centre) if camera.placed else "not placed"
        print(f"{camera.name:{width}}  {views:5}  {error:10.2f}  {camera.matrix[0, 0]:10.1f}  {position}")
    if offsets := {camera.name: offset for camera, offset in zip(rig.cameras, rig.offsets, strict=True)
                   if abs(offset) > NOTABLE_OFFSET}:
        print(f"These videos are not in step, which was allowed for. To track this take, give {offset_option(offsets)}")
    for doubt in rig.doubts:
        log.warning("%s", doubt)
