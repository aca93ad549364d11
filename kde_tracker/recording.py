"""The whole job on files, in one call: footage in; a result file and an overlay video out."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from numba.core import event

from kde_tracker.appearance.background import estimate_background
from kde_tracker.appearance.change import is_fixed
from kde_tracker.arrays import Image
from kde_tracker.body.surface import Body
from kde_tracker.errors import CalibrationError, InputError
from kde_tracker.geometry.camera import Camera
from kde_tracker.io.backgrounds import find_backgrounds, read_backgrounds
from kde_tracker.io.calibration import read_calibration, write_calibration
from kde_tracker.io.footage import Footage, FrameSet, scaled_to
from kde_tracker.io.footage_cameras import cameras_for
from kde_tracker.io.outputs import check_outputs, partial_path, salvaging
from kde_tracker.io.results import ResultWriter, has_rows, is_result
from kde_tracker.io.sources import Spec
from kde_tracker.io.video_writer import VideoWriter, is_playable, video_format
from kde_tracker.motion.prior import MotionPrior
from kde_tracker.offline.grounding import Estimated, Grounding
from kde_tracker.offline.smoothing import track_smoothly
from kde_tracker.offline.verdict import Judge, Verdict
from kde_tracker.render.overlay import Mosaic
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.tracker import Tracker

log = logging.getLogger(__name__)

BACKGROUND_SAMPLES, FIXITY_SAMPLES = 25, 9
PATIENCE = 4.0  # seconds for which cameras may be irreconcilable, with nobody ever tracked
File = str | Path
Progress = Callable[[Iterable[FrameSet], int | None], Iterable[FrameSet]]
Replay = Callable[[], Generator[FrameSet, None, None]]
Tracked = Generator[tuple[int, list[Person]], None, None]  # each frame's number and people
Draw = Callable[[FrameSet, list[Person]], None]


@dataclass
class Summary:
    """What a run did."""

    frames: int = 0  # frame sets read
    tracked_frames: int = 0  # those with somebody in them
    rows: Counter[int] = field(default_factory=Counter)  # per person's id
    notes: list[str] = field(default_factory=list)  # frames left out, sources that failed, and cameras at fault
    verdict: Verdict = Verdict("nobody")  # noqa: RUF009 (a tuple)


def track_recording(footage: Footage | Spec | Sequence[Spec], out: File, *, calibration: File | None = None,
                    backgrounds: File | None = None, prior: File | None = None, body: File | None = None,
                    settings: TrackerSettings | None = None, smooth: bool = False, overlay: File | None = None,
                    save_prior: File | None = None, save_body: File | None = None,
                    save_calibration: File | None = None, hip_centred: bool = False,
                    progress: Progress = lambda frame_sets, total: frame_sets) -> Summary:
    """Track `footage` and write the result to `out`. The other arguments are the options of `kde-tracker track`.

    `progress` wraps each pass over the frame sets, and is told about how many there are. If the run stops early, the
    rows so far are kept (see `io.outputs.salvaging`) and the cause is raised. Ctrl-C ends a live run normally.
    """
    if not isinstance(footage, Footage):
        footage = Footage([footage] if isinstance(footage, Spec) else footage)
    if smooth and footage.live:
        raise InputError("--smooth needs later frames, which a live source cannot give; record it first")
    if body is not None and settings is not None and settings.height:
        raise InputError("--height does not apply with --body, which holds the height; leave out one of them")
    if save_calibration is not None and calibration is None:
        raise InputError("--save-calibration keeps corrections to a calibration; give one with --calibration")
    rig = None if calibration is None else read_calibration(calibration)
    cameras = cameras_for(footage, rig)
    unplaced = not (cameras[0].placed or footage.locates_cameras)
    if hip_centred and not unplaced:
        raise InputError("--hip-centred is for a camera whose place is unknown; leave it out")
    sized = bool(body or (settings and settings.height))
    if len(cameras) == 1 and cameras[0].placed and not (sized or footage.locates_cameras):
        log.info("one camera takes distances from the floor at z = 0, which it cannot test; --height lets it")
    pictures = find_backgrounds(backgrounds, footage.sources).values() if backgrounds else ()
    given = [calibration, prior, body, *pictures]
    _check_files(Path(out), overlay, [save_prior, save_body, save_calibration], [*footage.files, *filter(None, given)],
                 rig or {})
    known_prior = None if prior is None else MotionPrior.load(prior)
    known_body = None if body is None else Body.load(body)

    def replay() -> Generator[FrameSet, None, None]:
        with closing(iter(footage)) as frame_sets:
            for views in progress(frame_sets, footage.expected_count):
                for image in views.images.values():
                    image.flags.writeable = False  # so that the tracker need not copy it
                yield views

    with event.install_listener("numba:compile", _CompilingNotice()), ExitStack() as files:
        empty_room, fixed = _survey(footage, backgrounds, unplaced and not hip_centred)
        tracker = Tracker(cameras, empty_room, prior=known_prior, body=known_body, settings=settings, live=footage.live)
        grounding = Grounding(lens_known=bool(rig or any(one.info or one.focal for one in footage.sources.values())),
                              sized=sized) if fixed else None
        if unplaced and not (hip_centred or fixed):
            log.warning("the camera %s, so joints are hip-centred; a fixed one that is recorded, or calibrated with "
                        "'kde-tracker calibrate', gives a place in the world", "is live" if footage.live else "moves")
        mirrored_width = footage.mirrored * next(iter(footage.sizes.values()))[0]
        result = files.enter_context(ResultWriter(files.enter_context(salvaging(out, has_rows)), mirrored_width))
        draw = None if overlay is None else _overlay(files, overlay, footage)
        tracked = (_smoothed if smooth else _causal)(tracker, replay, footage, grounding, draw)
        summary = _write(files.enter_context(closing(tracked)), tracker, footage, result)
    if save_calibration is not None:
        write_calibration(save_calibration, tracker.cameras)
    if save_prior is not None:
        tracker.prior.save(save_prior)
    if save_body is not None:
        if not summary.rows:
            raise InputError(f"nobody was tracked, so there is no body to save to {save_body}")
        tracker.body(summary.rows.most_common(1)[0][0]).save(save_body)
    return summary


def _causal(tracker: Tracker, replay: Replay, footage: Footage, grounding: Grounding | None, draw: Draw | None
            ) -> Tracked:
    def estimated(frame_sets: Iterable[FrameSet]) -> Iterator[Estimated]:
        for views in frame_sets:
            people = tracker.track(views.images, views.time, **views.extras)
            if draw:
                draw(views, people)
            yield views.index, list(tracker.estimates.values())

    if footage.live:  # frames would pile up while the first one compiled
        tracker.warm_up()
    reporter = tracker.new_reporter()
    with closing(replay()) as frame_sets:
        for index, estimates in grounding.placed(estimated(frame_sets)) if grounding else estimated(frame_sets):
            yield index, reporter(estimates)


def _smoothed(tracker: Tracker, replay: Replay, footage: Footage, grounding: Grounding | None, draw: Draw | None
              ) -> Tracked:
    failures: list[InputError] = []

    def readable_part() -> Generator[FrameSet, None, None]:
        try:
            yield from replay()
        except InputError as failure:  # raised only once the frames before it have been smoothed and written
            failures.append(failure)

    # The pictures trail the tracking by seconds, so they are decoded again, and only if they are read.
    with ExitStack() as current_pass, closing(iter(footage)) as pictures:
        def next_pass() -> Iterator[FrameSet]:
            current_pass.close()
            return current_pass.enter_context(closing(readable_part()))

        for index, people in track_smoothly(lambda: tracker, next_pass, grounding):
            if draw:
                draw(next(views for views in pictures if views.index == index), people)
            yield index, people
    if failures:
        raise failures[0]


def _overlay(files: ExitStack, path: File, footage: Footage) -> Draw:
    video = files.enter_context(VideoWriter(files.enter_context(salvaging(path, is_playable)), footage.fps, quick=True))
    mosaic = Mosaic(footage.sizes)
    return lambda views, people: video.write(mosaic.draw(views.images, people), views.time)


def _write(tracked: Tracked, tracker: Tracker, footage: Footage, result: ResultWriter) -> Summary:
    summary, judge, in_vain = Summary(), Judge(), 0
    try:
        for index, people in tracked:
            result.write(index, people)
            judge.note(index, people)
            summary.frames += 1
            summary.tracked_frames += bool(people)
            summary.rows.update([person.id for person in people])
            in_vain = (in_vain + 1) * bool(tracker.health.irreconcilable and not summary.rows and not footage.live)
            if in_vain > PATIENCE * footage.fps:
                break
    except KeyboardInterrupt:
        if not (footage.live and summary.rows):
            raise
    if in_vain:
        raise CalibrationError(tracker.health.irreconcilable)
    summary.notes, summary.verdict = footage.notes + tracker.health.history, judge.verdict(tracker.health.history)
    return summary


def _check_files(out: Path, overlay: File | None, others: Sequence[File | None], inputs: Sequence[File],
                 rig: Mapping[str, Camera]) -> None:
    streamed = [out] if overlay is None else [out, Path(overlay)]
    drafts = [partial_path(path) for path in streamed if path.name and (path.is_file() or not path.exists())]
    check_outputs([*streamed, *drafts, *filter(None, others)], inputs)
    # `--out *.mp4` or `--overlay *.mp4` would otherwise destroy the first recording.
    if out.is_file() and out.suffix.lower() != ".csv" and out.stat().st_size and not is_result(out):
        raise InputError(f"{out} exists and is no result file; give --out a name that ends in .csv")
    if overlay is not None:
        video_format(overlay)
        if Path(overlay).stem in rig and os.path.exists(overlay):
            raise InputError(f"{overlay} is named like a camera's recording; give --overlay another name")


def _survey(footage: Footage, backgrounds: File | None, lone: bool) -> tuple[dict[str, Image], bool]:
    """The empty room, as given or for the cameras in which people move enough; and whether a `lone` camera is fixed."""
    def look(name: str) -> tuple[Image | None, bool]:
        wanted = not backgrounds and name not in footage.masks
        frames = [frame for frame in (footage.sources[name].sample(BACKGROUND_SAMPLES) if wanted or lone else ())
                  if frame.shape[1::-1] == footage.sizes[name]]
        return (estimate_background(frames) if wanted else None,
                lone and bool(frames) and is_fixed(frames[::-(-len(frames) // FIXITY_SAMPLES)]))

    given = {name: scaled_to(image, footage.sizes[name], f"the background of {name}")
             for name, image in (read_backgrounds(backgrounds, footage.sources) if backgrounds else {}).items()}
    with ThreadPoolExecutor(2) as pool:  # each holds all of a camera's samples
        rooms, fixed = zip(*pool.map(look, footage.sources), strict=True)
    found = {name: room for name, room in zip(footage.sources, rooms, strict=True) if room is not None}
    return given | found, all(fixed)


class _CompilingNotice(event.Listener):
    """Says why the run is slow, if numba finds nothing in its cache."""

    told = False

    def on_start(self, event: object) -> None:
        if not self.told:
            self.told = True
            log.info("compiling for this computer, which takes up to a minute; later runs skip this")

    def on_end(self, event: object) -> None:
        pass
