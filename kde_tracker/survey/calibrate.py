"""Calibrate a rig from its footage: of a board, or of a person who walks about."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kde_tracker.appearance.background import Background, estimate_background
from kde_tracker.arrays import Array, Image
from kde_tracker.calibration.board.calibrate import calibrate_lenses, calibrate_rig
from kde_tracker.calibration.board.track import INTERVAL, BoardTrack, follow_board
from kde_tracker.calibration.linking import Rig
from kde_tracker.calibration.recordings import Stream, read_each
from kde_tracker.calibration.silhouettes import lone_figure
from kde_tracker.calibration.walk.calibrate import calibrate_from_walk, require_height
from kde_tracker.calibration.walk.outline import Outlines, outlines_of
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.board.pattern import Board
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.calibration import camera_from_info, has_intrinsics
from kde_tracker.io.footage import Footage, scaled_to
from kde_tracker.io.footage_cameras import calibrated_cameras

log = logging.getLogger(__name__)

MAX_SECONDS = 900.0  # of each recording
SEARCHES = 150  # the fewest per camera, if it has that many frames; so every one of a folder of stills is used
WALK_SIDE, WALK_FPS = 1280, 30.0  # larger and faster footage of a walk is reduced to about this
BACKGROUND_SAMPLES = 25


def from_board(footage: Footage, board: Board, intrinsics: Mapping[str, Camera] | None = None, *,
               fisheye: bool = False, lenses_only: bool = False) -> Rig:
    """Lenses, poses and the floor. Given `intrinsics` are kept; with `lenses_only` no views need be shared."""
    _require_recordings(footage)
    lenses = None if intrinsics is None else _lenses(footage, intrinsics)

    def follow(name: str, frames: Stream) -> BoardTrack:
        source = footage.sources[name]
        track = follow_board(name, frames, board, min(INTERVAL, (source.count or np.inf) / source.fps / SEARCHES))
        log.info("%s: found the board in %d frames", name, len(track.times))
        return track

    tracks = read_each(footage, follow, grey=True, seconds=MAX_SECONDS)
    if lenses_only:
        return calibrate_lenses(board, tracks, fisheye)
    return _with_given_offsets(calibrate_rig(board, tracks, lenses, fisheye), footage)


def from_walk(footage: Footage, height: float, intrinsics: Mapping[str, Camera] | None = None,
              backgrounds: Mapping[str, Image] | None = None) -> Rig:
    """Poses and the floor, from one person of this `height` in metres. `intrinsics` default to a bag's."""
    require_height(height)
    _require_recordings(footage)
    if len(footage.sources) < 2:
        raise InputError("a walk calibrates two or more cameras; for one, lay a board on the floor and give --square")
    lenses = {lens.name: lens for lens in _lenses(footage, intrinsics)}

    def outline(name: str, frames: Stream) -> Outlines:
        shrink = min(1.0, WALK_SIDE / max(lenses[name].size))
        lens = lenses[name].resized((round(shrink * lenses[name].size[0]), round(shrink * lenses[name].size[1])))
        room = backgrounds[name] if backgrounds else _empty_room(footage, name, lens.size)
        background = Background(scaled_to(room, lens.size, f"the background of {name}"))
        stride = max(round(footage.sources[name].fps / WALK_FPS), 1)

        def figures() -> Iterator[tuple[float, Array]]:
            for index, (time, image) in enumerate(frames):
                pixels = None if index % stride else lone_figure(background, scaled_to(image, lens.size, name))
                if pixels is not None:
                    yield time, pixels

        outlines = outlines_of(lens, figures())
        log.info("%s: found one person in %d frames", name, len(outlines.times))
        return outlines

    outlines = read_each(footage, outline, grey=False, seconds=MAX_SECONDS)
    return _with_given_offsets(calibrate_from_walk(list(lenses.values()), outlines, height), footage)


def _require_recordings(footage: Footage) -> None:
    if footage.live:
        raise InputError("calibration needs recordings, not live cameras; record a video of each, or a bag")
    for name, source in footage.sources.items():
        if (source.count or 0) / source.fps > MAX_SECONDS:
            log.warning("only the first %g minutes of %s are used", MAX_SECONDS / 60, name)


def _lenses(footage: Footage, intrinsics: Mapping[str, Camera] | None) -> list[Camera]:
    if intrinsics is not None:
        lenses = calibrated_cameras(footage, intrinsics, need_poses=False)
    else:
        lenses = [Camera.uncalibrated(name, footage.sizes[name]) if source.info is None else
                  camera_from_info(name, source.info, footage.sizes[name]) for name, source in footage.sources.items()]
    if unknown := [lens.name for lens in lenses if not has_intrinsics(lens)]:
        raise CalibrationError(f"there are no intrinsics for {', '.join(unknown)}; give --intrinsics a calibration "
                               "that has them, or make one from a board with --intrinsics-only")
    return [lens.resized(footage.sizes[lens.name]) for lens in lenses]


def _empty_room(footage: Footage, name: str, size: tuple[int, int]) -> Image:
    source = footage.sources[name]
    samples = [scaled_to(image, size, f"a frame of {name}") for image in source.sample(BACKGROUND_SAMPLES)]
    room = estimate_background(samples)
    # A walker who lingers leaves a trace in the median. That spoils some outlines, and the fit shows if it is too many.
    return np.median(samples, axis=0).astype(np.uint8) if room is None else room


def _with_given_offsets(rig: Rig, footage: Footage) -> Rig:
    return replace(rig, offsets=rig.offsets + [footage.offsets.get(name, 0.0) for name in footage.sources])
