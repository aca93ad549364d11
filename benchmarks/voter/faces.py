"""BioID: 20 points on a face (section 6.1, Table 1, Figs. 4 to 6)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.voter.report import Report, timed
from kde_tracker.arrays import Array
from kde_tracker.io.images import read_image
from kde_tracker.io.tables import open_table
from kde_tracker.render.modes import draw_modes
from kde_tracker.voting import voter as voter_module
from kde_tracker.voting.boosting import ROUNDS, grow_experts, mixture
from kde_tracker.voting.fitting import fit_voter, point_columns, train
from kde_tracker.voting.index import nearest
from kde_tracker.voting.patches import Pyramid
from kde_tracker.voting.voter import PatchVoter
from kde_tracker.voting.voter_settings import VoterSettings

UP = "mean point error, pixels"


class Faces(NamedTuple):
    images: Array
    points: Array  # (images, 20, 2)
    people: Array

    def take(self, chosen: Array) -> "Faces":
        return Faces(*(part[chosen] for part in self))


def load(report: Report) -> tuple[Faces, Faces]:
    """The training and the test faces."""
    folder = report.data / "bioid"
    with open_table(folder / "points.csv", ["file"]) as table:
        cells = table.read([*point_columns(table.columns), "person"], ["file", "split"])
    faces = Faces(np.array([read_image(folder / name, grey=True) for name, _ in cells.texts]),
                  cells.numbers[:, :-1].reshape(-1, 20, 2), cells.numbers[:, -1].astype(int))
    tested = np.array([split == "test" for _, split in cells.texts])
    return faces.take(~tested), faces.take(tested)


def errors(voter: PatchVoter, faces: Faces) -> Array:
    found = np.array([voter.predict(image, 1)[0].pose for image in faces.images])
    return np.linalg.norm(found - faces.points, axis=2).mean(axis=1)


def summary(misses: Array) -> str:
    return f"{misses.mean():.2f} px (median {np.median(misses):.2f}, worst {misses.max():.1f})"


def both_rounds(voters: Sequence[PatchVoter], faces: Faces) -> dict[str, list[float]]:
    return {"first round alone": [errors(replace(voter, local=None), faces).mean() for voter in voters],
            "with the local round": [errors(voter, faces).mean() for voter in voters]}


def boxed(faces: Faces, side: int) -> Faces:
    """Each face under a black square, somewhere within the bounds of its points."""
    rng, images = np.random.default_rng(side), faces.images.copy()
    for image, low, high in zip(images, faces.points.min(axis=1), faces.points.max(axis=1), strict=True):
        left, top = np.maximum(rng.uniform(low, np.maximum(high - side, low)), 0).astype(int)
        image[top:top + side, left:left + side] = 0
    return faces._replace(images=images)


def recall(voter: PatchVoter, images: Array) -> float:
    """The share of the first round's neighbours that are as near as the exact ones."""
    database, shares = voter.database, []
    for pyramid in map(Pyramid, images):
        codes = database.projection.encode(voter.detector.describe(pyramid, voter.detector.patches(pyramid, "image")))
        squares, _ = database.search(codes, voter.neighbours, probes=voter_module.PROBES["image"])
        shares.append((squares <= nearest(database.codes, codes, voter.neighbours)[0][:, -1:] + 1).mean())
    return float(np.mean(shares))


def bioid(report: Report) -> None:
    trained, tested = load(report)
    training = train(trained.images, trained.points, VoterSettings())
    voter = training.voter
    report.row("BioID, whole database", summary(errors(voter, tested)), "2.32")
    report.row("  first round alone", summary(errors(replace(voter, local=None), tested)))
    for side, paper in ((30, "2.52"), (60, "4.46")):
        report.row(f"  under a {side}x{side} box", summary(errors(voter, boxed(tested, side))), paper)
    report.row("  time per image", timed(lambda image: voter.predict(image, 1), tested.images), "seconds")
    report.row(f"  recall of the {voter.neighbours} nearest of {len(voter.database.codes)} patches",
               f"{recall(voter, tested.images[:10]):.0%}")
    hidden = boxed(tested, 60).images[0]
    cv2.imwrite(str(report.folder / "face.png"), draw_modes(hidden, voter, voter.predict(hidden, 2)))

    rng, experts = np.random.default_rng(0), {}
    for database, sources in ((voter.database, training.sources), (voter.local.database, training.local_sources)):
        growing = grow_experts(database, sources, len(database.codes) // 10 // ROUNDS, rng)
        experts[database] = list(islice(growing, ROUNDS))
    rounds = (1, 3, 7, 15, ROUNDS)
    boosted = [training.reduced(lambda whole, _, count=count: mixture(whole, experts[whole][:count]))
               for count in rounds]
    report.plot("rounds", f"rounds of boosting ({ROUNDS} keep a tenth)", UP, rounds, both_rounds(boosted, tested))
    drawn = [training.reduced(lambda whole, _: whole.subset(np.sort(rng.permutation(len(whole.codes))[::10])))
             for _ in range(3)]
    for name, voters, paper in (("chosen by boosting", boosted[-1:], "2.79"), ("drawn at random", drawn, "4.98")):
        for how, means in both_rounds(voters, tested).items():
            report.row(f"  a tenth {name}, {how}", ", ".join(f"{mean:.3f}" for mean in means) + " px", paper)
    report.row("  time per image, boosted", timed(lambda image: boosted[-1].predict(image, 1), tested.images))
    counts = (1, 2, 3, 5, 10, 20)
    report.plot("neighbours", "neighbours in the first round", UP, counts,
                both_rounds([replace(voter, neighbours=count) for count in counts], tested))


def bioid_size(report: Report) -> None:
    trained, tested = load(report)
    order, counts = np.random.default_rng(0).permutation(len(trained.images)), (25, 100, 300, 1000)
    curves = both_rounds([fit_voter(*trained.take(order[:count])[:2]) for count in counts], tested)
    report.plot("training-size", "training images", UP, counts, curves)
    report.row(f"BioID from {counts} images", ", ".join(f"{mean:.2f}" for mean in curves["with the local round"]))


def bioid_people(report: Report) -> None:
    faces = Faces(*map(np.concatenate, zip(*load(report), strict=True)))
    misses = [errors(fit_voter(*faces.take(faces.people % 2 != fold)[:2]), faces.take(faces.people % 2 == fold))
              for fold in range(2)]
    report.row("BioID, people with odd numbers against even, and the reverse", summary(np.concatenate(misses)))
