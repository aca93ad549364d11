"""Find a board's corners in one image, or follow them from the image before."""

import cv2
import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.geometry.board.pattern import MARKER_SHARE, Board, aruco

MIN_CORNERS = 8
MIN_MARKERS = 3
SEARCH_SIDE = 1280  # pixels; larger images are shrunk to look for a checkerboard
MIN_CONTRAST = 10  # grey levels between the white and the black squares at a corner
WINDOW = 0.18  # half-width of the refining window, in squares: it ends within the markers' black border
WINDOW_PIXELS = (2.0, 12.0)  # its least and greatest half-width
DIAGONALS = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])  # clockwise from the top left, as a marker's corners are


def find_corners(board: Board, grey: Array) -> Array | None:
    """The inner corners, (n_corners, 2), pixels, NaN where hidden; or None if too few are seen to give a pose.

    A checkerboard's corners come in any one of `board.orders`.
    """
    guess = _guess_from_markers(board, grey) if board.markers else _guess_checkerboard(board, grey)
    if guess is None:
        return None
    corners = _refined(board, grey, guess)
    return corners if gives_pose(board, corners) else None


def gives_pose(board: Board, corners: Array) -> bool:
    """Whether enough corners are known, and not nearly all in one line."""
    seen = board.grid[np.isfinite(corners[:, 0])]
    return len(seen) >= MIN_CORNERS and np.linalg.eigvalsh(np.cov(seen.T))[0] > 0.15


def _guess_checkerboard(board: Board, grey: Array) -> Array | None:
    scale = min(1.0, SEARCH_SIDE / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found, corners = cv2.findChessboardCornersSB(small, (board.columns - 1, board.rows - 1))
    if not found:
        return None
    lattice = (corners.reshape(board.rows - 1, board.columns - 1, 2) + 0.5) / scale - 0.5
    mirrored = np.linalg.det([lattice[0, -1] - lattice[0, 0], lattice[-1, 0] - lattice[0, 0]]) < 0
    return (lattice[::-1] if mirrored else lattice).reshape(-1, 2)


def _guess_from_markers(board: Board, grey: Array) -> Array | None:
    """OpenCV's own ChArUco layout and corner positions differ between its versions, so only its markers are used."""
    if hasattr(aruco(), "ArucoDetector"):
        outlines, ids, _ = aruco().ArucoDetector(board.dictionary).detectMarkers(grey)
    else:  # before OpenCV 4.7
        outlines, ids, _ = aruco().detectMarkers(grey, board.dictionary)
    if ids is None:
        return None
    on_board = ids.ravel() < board.columns * board.rows // 2
    ids, outlines = ids.ravel()[on_board], np.reshape(outlines, (-1, 4, 2))[on_board].astype(float)
    if len(ids) < MIN_MARKERS:
        return None
    tolerance = 0.4 * float(np.median(np.linalg.norm(outlines - np.roll(outlines, 1, axis=1), axis=2)))
    fits = []
    for first_is_white in (False, True)[:2 - board.rows % 2]:  # older OpenCV starts an even count of rows with white
        flat = (board.white_squares(first_is_white)[ids, None] + 0.5 + DIAGONALS * MARKER_SHARE / 2).reshape(-1, 2)
        homography, _ = cv2.findHomography(flat, outlines.reshape(-1, 2), cv2.RANSAC, tolerance)
        if homography is not None:
            miss = outlines - _mapped(homography, flat).reshape(-1, 4, 2)
            agree = np.linalg.norm(miss, axis=2).max(axis=1) < 2 * tolerance
            fits.append((homography, flat.reshape(-1, 4, 2)[agree].mean(axis=1), miss[agree].mean(axis=1)))
    if not fits:
        return None
    homography, centres, misses = max(fits, key=lambda fit: len(fit[1]))
    if len(centres) < max(MIN_MARKERS, 0.7 * len(ids)):
        return None
    return _bent(board, homography, centres, misses)


def _bent(board: Board, homography: Array, anchors: Array, misses: Array) -> Array:
    """Every corner's pixel. The lens bends the board, so each also moves as the `anchors` next to it miss."""
    nearness = (np.linalg.norm(board.grid[:, None] - anchors, axis=2) + 0.1) ** -4
    return _mapped(homography, board.grid) + nearness @ misses / nearness.sum(axis=1, keepdims=True)


def _mapped(homography: Array, points: Array) -> Array:
    return cv2.perspectiveTransform(points[None], homography)[0]


def _refined(board: Board, grey: Array, guess: Array) -> Array:
    """Move each guess to the saddle of the brightness; drop it unless two dark and two light squares meet there."""
    down, across = (step.reshape(-1, 2) for step in np.gradient(guess.reshape(board.rows - 1, -1, 2), axis=(0, 1)))
    squares = np.stack([across, down], axis=1)  # (n_corners, 2, 2): each side of a square, in pixels
    sides = np.linalg.norm(squares, axis=2, keepdims=True).clip(1e-6)
    windows = squares / sides * np.clip((WINDOW if board.markers else 2 * WINDOW) * sides, *WINDOW_PIXELS)
    crop, origin = _around(guess, grey, 2 * WINDOW_PIXELS[1] + 0.5 * sides.max())
    smooth = cv2.GaussianBlur(grey[crop].astype(np.float32), (5, 5), 0.8)

    def shades(points: Array) -> Array:
        columns, rows = (points - origin).astype(np.float32).transpose(2, 0, 1).copy()
        return cv2.remap(smooth, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    # In the board's own axes a corner is a + b u + c v + d u v, whose saddle is at (-c / d, -b / d).
    samples = np.mgrid[-1:1:13j, -1:1:13j].reshape(2, -1).T
    terms = np.column_stack([np.ones(len(samples)), samples, samples.prod(axis=1)])
    weights = np.exp(-1.25 * np.sum(samples**2, axis=1))
    fit = np.linalg.pinv(terms * weights[:, None]) * weights
    corners = guess.copy()
    for _ in range(8):
        _, b, c, d = fit @ shades(corners[:, None] + samples @ windows).T
        step = np.clip(-np.column_stack([c, b]) / np.where(d, d, 1)[:, None], -0.4, 0.4)
        corners += np.einsum("ni,nij->nj", step, windows)
    inside = shades(corners[:, None] + DIAGONALS @ squares * (0.09 if board.markers else 0.25))  # short of the markers
    contrast = np.abs(inside @ [1, -1, 1, -1]) / 2
    uneven = np.abs(inside[:, :2] - inside[:, 2:]).max(axis=1)
    margin = np.abs(windows).sum(axis=1)
    good = (contrast > np.maximum(MIN_CONTRAST, 1.5 * uneven)) & (np.abs(step).max(axis=1) < 0.02) \
        & (np.linalg.norm(corners - guess, axis=1) < 0.25 * sides.min(axis=(1, 2))) \
        & ((corners > margin) & (corners < grey.shape[::-1] - margin - 1)).all(axis=1)
    return np.where(good[:, None], corners, np.nan)


def follow_corners(board: Board, earlier: Array, corners: Array, grey: Array, expected: Array) -> Array | None:
    """The `corners` of the `earlier` image as they are in the next, about `expected` pixels on; None if they are lost.

    This works on a board that is too far, or too oblique, for its markers to be read.
    """
    seen = np.isfinite(corners[:, 0])
    crop, origin = _around(np.vstack([corners[seen], corners[seen] + expected]), grey, 80)
    start = (corners[seen] - origin).astype(np.float32)
    end, _, _ = cv2.calcOpticalFlowPyrLK(
        earlier[crop].copy(), grey[crop].copy(), start, (start + expected).astype(np.float32), winSize=(21, 21),
        maxLevel=3, flags=cv2.OPTFLOW_USE_INITIAL_FLOW)
    moved, agree = cv2.findHomography(start, end, cv2.RANSAC, 2.0)
    if moved is None:
        return None
    anchors, pixels = board.grid[seen][agree.ravel() > 0], end[agree.ravel() > 0] + origin
    homography = cv2.findHomography(anchors, pixels)[0] if len(anchors) >= MIN_CORNERS else None
    if homography is None:
        return None
    found = _refined(board, grey, _bent(board, homography, anchors, pixels - _mapped(homography, anchors)))
    # Slipping by a square would push a whole line of corners off the pattern.
    lost = np.sum(seen & np.isnan(found[:, 0]))
    return found if lost < min(board.columns, board.rows) - 2 and gives_pose(board, found) else None


def _around(points: Array, image: Array, margin: float) -> tuple[tuple[slice, slice], Array]:
    """The rows and columns of `image` within `margin` of `points`, never none, and their first pixel."""
    size = np.array(image.shape[::-1])
    low = np.clip(np.nan_to_num(points).min(axis=0) - margin, 0, size - 1).astype(int)
    high = np.clip(np.nan_to_num(points).max(axis=0) + margin, low + 1, size).astype(int)
    return (slice(low[1], high[1]), slice(low[0], high[0])), low
