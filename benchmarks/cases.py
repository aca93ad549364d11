"""A case of test footage: videos/, calibration.toml, truth.csv or reference.csv, and mostly backgrounds/."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks import score
from kde_tracker import JOINT_NAMES, Camera, Footage, Person, Tracker, read_backgrounds, read_calibration
from kde_tracker.arrays import Array, Image

SCORED = [JOINT_NAMES.index(name) for name in score.JOINTS]
Joints = dict[int, dict[str, Array]]  # by frame and person, as `score.read` gives them


@dataclass(frozen=True)
class Case:
    folder: Path
    views: Sequence[str] = ()  # all, if empty
    with_backgrounds: bool = True

    @cached_property
    def cameras(self) -> list[Camera]:
        rig = read_calibration(self.folder / "calibration.toml")
        return [rig[name] for name in self.views or rig if (self.folder / "videos" / f"{name}.mp4").exists()]

    @cached_property
    def backgrounds(self) -> dict[str, Image]:
        pictures = self.folder / "backgrounds"
        known = self.with_backgrounds and pictures.is_dir()
        return read_backgrounds(pictures, [camera.name for camera in self.cameras]) if known else {}

    @cached_property
    def truth(self) -> Joints:
        exact = self.folder / "truth.csv"
        return score.read(exact if exact.exists() else self.folder / "reference.csv")

    @property
    def label(self) -> str:
        return "; ".join([f"`{self.folder.name}`", *([", ".join(self.views)] if self.views else []),
                          *([] if self.backgrounds else ["no backgrounds"])])

    def footage(self, masks: bool = False) -> Footage:
        videos, silhouettes = ([self.folder / kind / f"{camera.name}.mp4" for camera in self.cameras]
                               for kind in ("videos", "masks"))
        return Footage(videos, masks=silhouettes if masks else ())

    def tracker(self) -> Tracker:
        return Tracker(self.cameras, self.backgrounds)

    def tracked(self) -> Iterator[tuple[int, list[Person]]]:
        tracker = self.tracker()
        for views in self.footage():
            yield views.index, tracker.track(views.images, views.time)


def scored_joints(frames: Iterable[tuple[int, list[Person]]]) -> Joints:
    return {index: {str(person.id): person.joints[SCORED] for person in people} for index, people in frames}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print("", "| " + " | ".join(header) + " |", "|" + " --- |" * len(header), sep="\n")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
