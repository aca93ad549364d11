"""Pointing'04: the two angles of a head (section 6.2, Table 2). The voter sees whole images and no face box."""

import numpy as np

from benchmarks.voter.report import Report, timed
from kde_tracker.arrays import Array
from kde_tracker.io.images import read_image
from kde_tracker.io.tables import open_table
from kde_tracker.voting.fitting import fit_voter
from kde_tracker.voting.voter import PatchVoter
from kde_tracker.voting.voter_settings import VoterSettings


def load(report: Report) -> tuple[Array, Array, Array, Array]:
    """Images, tilt and pan, people and series."""
    folder = report.data / "pointing04"
    with open_table(folder / "labels.csv", ["file"]) as table:
        cells = table.read(["tilt", "pan", "person", "series"], ["file"])
    images = np.array([read_image(folder / name, grey=True) for (name,) in cells.texts])
    return images, cells.numbers[:, :2], cells.numbers[:, 2], cells.numbers[:, 3]


def errors(voter: PatchVoter, images: Array, angles: Array) -> Array:
    return np.abs([voter.predict(image, 1)[0].pose.ravel() for image in images] - angles)


def summary(misses: Array) -> str:
    return (f"{misses.mean():.2f} degrees per angle (tilt {misses[:, 0].mean():.2f}, pan {misses[:, 1].mean():.2f}; "
            f"both as one distance {np.linalg.norm(misses, axis=1).mean():.2f})")


def pointing(report: Report) -> None:
    images, angles, people, series = load(report)
    first, second = series == 1, series == 2
    for scales, paper in ((5, 1.52), (3, 2.45), (1, 5.24)):
        voter = fit_voter(images[first], angles[first], VoterSettings(scales=scales))
        misses = errors(voter, images[second], angles[second])
        report.row(f"Pointing'04, series 1 to 2, {scales} scales", summary(misses), f"{paper} for one person")
        report.row("  each person", " ".join(f"{misses[people[second] == person].mean():.1f}"
                                             for person in np.unique(people)))
        report.row("  time per image", timed(lambda image, voter=voter: voter.predict(image, 1), images[second][::30]))


def pointing_people(report: Report) -> None:
    images, angles, people, series = load(report)
    trained, tested = people % 3 != 0, (people % 3 == 0) & (series == 2)
    misses = errors(fit_voter(images[trained], angles[trained]), images[tested], angles[tested])
    report.row("Pointing'04, every third person as a stranger", summary(misses))
