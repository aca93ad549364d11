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
from kde_tracker.arrays import Image
from kde_tracker.body.surface import Body
from kde_tracker.errors import InputError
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
from kde_tracker.offline.smoothing import track_smoothly
from kde_tracker.offline.verdict import Judge, Verdict
from kde_tracker.render.overlay import Mosaic
from kde_tracker.settings import TrackerSettings
from kde_tracker.tracking.person import Person
from kde_tracker.tracking.tracker import Tracker

log = logging.getLogger(__name__)

BACKGROUND_SAMPLES = 25
File = str | Path
Progress = Callable[[Iterable[FrameSet], int | None], Iterable[FrameSet]]
Replay = Callable[[], Generator[FrameSet, None, None]]
Tracked = Generator[tuple[int, list[Person], FrameSet | None], None, None]  # frame number, people, their images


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
                    save_calibration: File | None = None,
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
    pictures = find_backgrounds(backgrounds, footage.sources).values() if backgrounds else ()
    given = [calibration, prior, body, *pictures]
    _check_files(Path(out), overlay, [save_prior, save_body, save_calibration], [*footage.files, *filter(None, given)],
                 rig or {})
    known_prior = None if prior is None else MotionPrior.load(prior)
    known_body = None if body is None else Body.load(body)

    def replay() -> Generator[FrameSet, None, None]:
        with closing(iter(footage)) as frame_sets:
            yield from progress(frame_sets, footage.expected_count)

    with event.install_listener("numba:compile", _CompilingNotice()):
        empty_room = _given_backgrounds(backgrounds, footage) if backgrounds else _estimated_backgrounds(footage)
        tracker = Tracker(cameras, empty_room, prior=known_prior, body=known_body, settings=settings, live=footage.live)
        tracked = (_smoothed(tracker, replay, footage, with_images=overlay is not None) if smooth else
                   _causal(tracker, replay, footage.live))
        summary = _write(tracked, tracker, footage, out, overlay)
    if save_calibration is not None:
        write_calibration(save_calibration, tracker.cameras)
    if save_prior is not None:
        tracker.prior.save(save_prior)
    if save_body is not None:
        if not summary.rows:
            raise InputError(f"nobody was tracked, so there is no body to save to {save_body}")
        tracker.body(summary.rows.most_common(1)[0][0]).save(save_body)
    return summary


def _causal(tracker: Tracker, replay: Replay, live: bool) -> Tracked:
    if live:  # frames would pile up while the first one compiled
        tracker.warm_up()
    with closing(replay()) as frame_sets:
        for views in frame_sets:
            for image in views.images.values():
                image.flags.writeable = False  # so that the tracker need not copy it
            yield views.index, tracker.track(views.images, views.time, stamps=views.stamps, masks=views.masks), views


def _smoothed(tracker: Tracker, replay: Replay, footage: Footage, with_images: bool) -> Tracked:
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

        for index, people in track_smoothly(lambda: tracker, next_pass):
            yield index, people, next(views for views in pictures if views.index == index) if with_images else None
    if failures:
        raise failures[0]


def _write(tracked: Tracked, tracker: Tracker, footage: Footage, out: File, overlay: File | None) -> Summary:
    summary, judge = Summary(notes=footage.notes), Judge()
    with ExitStack() as files:
        mirrored_width = footage.mirrored * next(iter(footage.sizes.values()))[0]
        result = files.enter_context(ResultWriter(files.enter_context(salvaging(out, has_rows)), mirrored_width))
        if overlay is not None:
            draft, mosaic = files.enter_context(salvaging(overlay, is_playable)), Mosaic(footage.sizes)
            video = files.enter_context(VideoWriter(draft, footage.fps, quick=True))
        try:
            for index, people, views in files.enter_context(closing(tracked)):
                result.write(index, people)
                judge.note(index, people)
                summary.notes += [fault for fault in tracker.faults if fault not in summary.notes]
                summary.frames += 1
                summary.tracked_frames += bool(people)
                summary.rows.update([person.id for person in people])
                if overlay is not None and views is not None:
                    video.write(mosaic.draw(views.images, people), views.time)
        except KeyboardInterrupt:
            if not (footage.live and summary.rows):
                raise
    summary.verdict = judge.verdict(tracker.faults)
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


def _given_backgrounds(place: File, footage: Footage) -> dict[str, Image]:
    return {name: scaled_to(image, footage.sizes[name], f"the background of {name}")
            for name, image in read_backgrounds(place, footage.sources).items()}


def _estimated_backgrounds(footage: Footage) -> dict[str, Image]:
    """The empty room, for those cameras in which people move enough to show it. The tracker copes with the rest."""
    def estimate(name: str) -> Image | None:
        frames = [frame for frame in footage.sources[name].sample(BACKGROUND_SAMPLES)
                  if frame.shape[1::-1] == footage.sizes[name]]
        return estimate_background(frames) if frames else None

    names = [name for name in footage.sources if name not in footage.masks]
    with ThreadPoolExecutor(2) as pool:  # each holds all of a camera's samples
        return {name: image for name, image in zip(names, pool.map(estimate, names), strict=True) if image is not None}


class _CompilingNotice(event.Listener):
    """Says why the run is slow, if numba finds nothing in its cache."""

    told = False

    def on_start(self, event: object) -> None:
        if not self.told:
            self.told = True
            log.info("compiling for this computer, which takes up to a minute; later runs skip this")

    def on_end(self, event: object) -> None:
        pass
