"""Everyday clips: one camera, no calibration and no backgrounds, scored in the image by `benchmarks.score_clips`.

    python -m benchmarks.clips                  # each clip as `kde-tracker track` follows it
    python -m benchmarks.clips --only starts    # the range of `poses` over re-encodings and starting frames
    python -m benchmarks.clips --only sources   # what each term is worth, by leaving it out
    python -m benchmarks.clips --only verdicts  # how well the verdict tells good runs from bad, with spoiled copies
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks import score_clips
from benchmarks.cases import print_table
from kde_tracker import Footage, TrackerSettings, track_recording
from kde_tracker.arrays import Image
from kde_tracker.fitting.terms.silhouette import SilhouetteTerm
from kde_tracker.io.video_writer import VideoWriter
from kde_tracker.tracking.target import Target
from kde_tracker.tracking.track import TrackHypothesis

FIGURES = ("poses", "joints", "seen", "seen_wrong", "extra")
NOT_UPRIGHT = ("webcam_head", "desk_signing", "floor_stretch", "floor_pushup")
HELD_OUT = slice(2, None, 3)  # of the clips in the order of clips.json; no setting was chosen on them
VARIANTS = ((0, 1.0), (3, 0.9), (7, 0.75), (12, 1.1), (18, 0.6))  # the first frame, and the size against the original

Spoil = Callable[[Image, np.random.Generator], Image]


def murky(image: Image, rng: np.random.Generator) -> Image:
    blurred = cv2.GaussianBlur(image, (0, 0), max(image.shape) / 110)
    return (0.25 * blurred + rng.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8)


def boxed(image: Image, rng: np.random.Generator) -> Image:
    for corner in rng.random((25, 2)) * image.shape[1::-1]:
        corners = np.array([corner, corner + rng.uniform(0.06, 0.2, 2) * max(image.shape)]).astype(int).tolist()
        cv2.rectangle(image, *corners, rng.integers(0, 256, 3).tolist(), -1)
    return image


class Clip(NamedTuple):
    video: Path
    frames: int
    people: int | None  # the most in view, or None for a crowd

    @property
    def upright(self) -> bool:
        return self.people != 0 and self.video.stem not in NOT_UPRIGHT

    def score(self, settings: TrackerSettings | None = None, first: int = 0, scale: float | None = None,
              spoil: Spoil = lambda image, _: image) -> dict[str, float]:
        """With a `scale`, the clip is first encoded again at that size, from the frame `first`, through `spoil`."""
        with tempfile.TemporaryDirectory() as folder:
            video, result = self.video if scale is None else Path(folder) / "clip.mp4", Path(folder) / "result.csv"
            factors = np.ones(2) if scale is None else self._encode(video, first, scale, spoil)
            verdict = track_recording(video, result, settings=settings).verdict
            rows = {frame + first: [_scaled(row, factors) for row in found]
                    for frame, found in score_clips.read(result).items()}
        labels = score_clips.read(self.video.with_suffix(".csv")) if self.people != 0 else {}
        return score_clips.score({frame: label for frame, label in labels.items() if frame >= first}, rows,
                                 self.frames - first, self.people) | {"ok": verdict.status == "ok"}

    def _encode(self, path: Path, first: int, scale: float, spoil: Spoil) -> np.ndarray:
        footage = Footage([self.video])
        (size,) = footage.sizes.values()
        scaled = 2 * np.rint(np.multiply(size, scale / 2)).astype(int)
        with VideoWriter(path, footage.fps) as video:
            for views in islice(footage, first, None):
                image = cv2.resize(*views.images.values(), scaled.tolist(), interpolation=cv2.INTER_AREA)
                video.write(spoil(image, np.random.default_rng(views.index)))
        return scaled / size


def _scaled(row: Mapping[str, str], factors: np.ndarray) -> dict[str, str]:
    """A result's row with its pixels in the original image."""
    return {name: str(float(value) / factors["uv".index(name[-1])]) if name[-2:] in ("_u", "_v") and value else value
            for name, value in row.items()}


def read_clips(folder: Path) -> list[Clip]:
    return [Clip(folder / f"{name}.mp4", **clip)
            for name, clip in json.loads((folder / "clips.json").read_text()).items()]


def _cells(scores: Sequence[Mapping[str, float]]) -> list[str]:
    known = ([figures[name] for figures in scores if name in figures] for name in FIGURES)
    return [f"{np.mean(values):.3f}" if values else "" for values in known]


def each_clip(clips: Sequence[Clip], held_out: Sequence[Clip]) -> Iterator[list[str]]:
    scores = {}
    for clip in clips:
        scores[clip] = clip.score()
        yield [f"`{clip.video.stem}`" + " (held out)" * (clip in held_out), *_cells([scores[clip]])]
    for name, group in (("upright", [clip for clip in clips if clip.upright]), ("all", clips),
                        ("held out", [clip for clip in clips if clip in held_out])):
        yield [f"**{name}**", *_cells([scores[clip] for clip in group])]


def starts(clips: Sequence[Clip]) -> Iterator[list[str]]:
    for clip in clips:
        poses = [clip.score(first=min(first, clip.frames // 5), scale=scale)["poses"] for first, scale in VARIANTS]
        yield [f"`{clip.video.stem}`", " ".join(f"{share:.2f}" for share in poses), f"{np.ptp(poses):.2f}"]


def sources(clips: Sequence[Clip]) -> Iterator[list[str]]:
    def nothing(*_: object) -> None:
        pass

    for name, change, settings in (
            ("the votes, once a track has started", patch.multiple(Target, hear=nothing, miss=nothing), None),
            ("the silhouette's pull", patch.object(SilhouetteTerm, "add_pulls", nothing), None),
            ("the flow", patch.object(TrackHypothesis, "_with_flow", lambda _, belief, frame: belief), None),
            ("the motion prior", nullcontext(), TrackerSettings(prior_weight=0))):
        with change:
            yield [name, *_cells([clip.score(settings) for clip in clips])]


def verdicts(clips: Sequence[Clip]) -> Iterator[list[str]]:
    runs = [figures for clip in clips if clip.people != 0
            for figures in (clip.score(), *(clip.score(scale=0.6, spoil=spoil) for spoil in (murky, boxed)))]
    for name, low, high in (("under 0.9", 0, 0.9), ("0.9 to 0.97", 0.9, 0.97), ("over 0.97", 0.97, 2)):
        oks = [figures["ok"] for figures in runs if low <= figures["joints"] < high]
        yield [name, str(len(oks)), str(sum(oks))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="Only these clips.")
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="The folder that holds data/.")
    parser.add_argument("--only", nargs="+", choices=("clips", "starts", "sources", "verdicts"), default=["clips"])
    arguments = parser.parse_args()
    every = read_clips(arguments.data / "data" / "clips")
    clips = [clip for clip in every if clip.video.stem in arguments.names or not arguments.names]
    upright, columns = [clip for clip in clips if clip.upright], [f"`{name}`" for name in FIGURES]
    if "clips" in arguments.only:
        print_table(["Clip", *columns], each_clip(clips, every[HELD_OUT]))
    if "starts" in arguments.only:
        print_table(["Clip", "`poses`", "Range"], starts(upright))
    if "sources" in arguments.only:
        print_table(["Without", *columns], sources(upright))
    if "verdicts" in arguments.only:
        print_table(["`joints`", "Runs", "Called `ok`"], verdicts(clips))


if __name__ == "__main__":
    main()
