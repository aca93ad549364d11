"""A board as a PDF that prints at its true size."""

import math
from pathlib import Path

import cv2
import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.errors import InputError
from kde_tracker.geometry.board.pattern import Board

INCH = 0.0254  # metres
# Landscape width and height, metres.
PAPERS = {"a4": (0.297, 0.210), "a3": (0.420, 0.297), "a2": (0.594, 0.420), "a1": (0.841, 0.594), "a0": (1.189, 0.841),
          "letter": (11 * INCH, 8.5 * INCH), "tabloid": (17 * INCH, 11 * INCH)}
MARGIN = 0.06  # of the paper's shorter side: the detector needs white round the pattern, and printers need a rim


def _page(paper: str, columns: int, rows: int) -> tuple[float, float]:
    return PAPERS[paper] if columns >= rows else PAPERS[paper][::-1]


def largest_square(paper: str, columns: int, rows: int) -> float:
    """The side, in metres but a whole number of millimetres, of the largest squares that fit on `paper`."""
    width, height = np.array(_page(paper, columns, rows)) - 2 * MARGIN * min(PAPERS[paper])
    return math.floor(1000 * min(width / max(columns, 1), height / max(rows, 1))) / 1000


def write_board(path: str | Path, board: Board, paper: str) -> None:
    """One page, with the pattern as vector shapes and the options that describe it below."""
    from matplotlib.figure import Figure
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path as Outline

    if Path(path).suffix.lower() != ".pdf":
        raise InputError(f"cannot write the board to {path}; end its name in .pdf, which keeps the true size")
    if board.square > (largest := largest_square(paper, board.columns, board.rows)):
        raise InputError(f"{board.columns}x{board.rows} squares of {board.square:g} m do not fit on {paper} paper; "
                         f"choose larger paper, or squares of at most {largest:g} m")
    width, height = _page(paper, board.columns, board.rows)
    picture = board.picture()
    pitch = board.columns * board.square / picture.shape[1]
    left, top = (width - picture.shape[1] * pitch) / 2, (height + picture.shape[0] * pitch) / 2
    # One path for all the black: separate shapes would show hairlines where they meet.
    edges = np.diff(cv2.copyMakeBorder(picture, 0, 0, 1, 1, cv2.BORDER_CONSTANT, value=255).astype(int), axis=1)
    rows, starts = np.nonzero(edges < 0)
    ends = np.nonzero(edges > 0)[1]
    runs = np.array([[starts, rows], [ends, rows], [ends, rows + 1], [starts, rows + 1]]).transpose(2, 0, 1)
    figure = Figure(figsize=(width / INCH, height / INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    axes.add_artist(PathPatch(Outline.make_compound_path_from_polys(runs * (pitch, -pitch) + (left, top)),
                              facecolor="black", linewidth=0, snap=False))
    caption = (f"{board_options(board)}    Print at 100%: {board.columns} squares measure "
               f"{1000 * board.columns * board.square:g} mm.")
    axes.text(left, 0.45 * MARGIN * min(width, height), caption, size=40 * min(width, height), color="0.5")
    with replacing(path) as draft:
        figure.savefig(draft, format="pdf")


def board_options(board: Board) -> str:
    """The options of `kde-tracker calibrate` that describe `board`."""
    return f"--squares {board.columns}x{board.rows} --square {board.square:g} --markers {board.markers or 'none'}"
