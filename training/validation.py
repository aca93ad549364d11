"""The learned voter on the generated examples that were kept out of training: python -m training.validation CACHE

It gives the errors, how well the stated deviations cover them, and the same errors for the votes of the paper, which
are copied from each patch's nearest neighbours and not regressed. CACHE is that of `training.learned_voter`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.cases import SCORED, print_table
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import JOINT_NAMES
from kde_tracker.density.modes import climb_each_point, find_modes
from kde_tracker.voting.database import PatchDatabase
from kde_tracker.voting.learned.head import Votes
from kde_tracker.voting.learned.rivals import Figure, figures_in
from kde_tracker.voting.mappings import PoseMapping
from kde_tracker.voting.patches import Patches
from kde_tracker.voting.projection import learn_projection
from kde_tracker.voting.sites import matching_differences, relative_targets
from training.learned_voter import HELD_OUT, window_of
from training.people.examples import Sample, read_shards
from training.vote_network import VoteNetwork

REFERENCE_SHARDS, NEIGHBOURS, CODE_LENGTH = 20, 8, 64
CHEST = JOINT_NAMES.index("chest")


def lone_people(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if not sample.overview and len(sample.scales) == 1
            and sample.covers.sum() > 12]


def regressed(network: VoteNetwork, sample: Sample) -> Figure | None:
    window = window_of(sample)
    with torch.no_grad():
        votes = network(torch.from_numpy(sample.features[None]).float(), torch.from_numpy(window.places))
    return next(iter(figures_in(Votes(*(part[0].numpy() for part in votes)), window)), None)


def _on_person(sample: Sample) -> tuple[Array, Patches]:
    """Descriptors and patches. The nearest neighbours are told which patches show the person, and their true scale."""
    on = sample.covers[0] > 0.3
    return np.concatenate(sample.features)[on], Patches(window_of(sample).places[on],
                                                        np.full(on.sum(), sample.scales[0]))


def reference_patches(samples: Sequence[Sample]) -> PatchDatabase:
    described, patches = zip(*map(_on_person, samples), strict=True)
    descriptors, examples = np.concatenate(described), np.repeat(np.arange(len(samples)), list(map(len, described)))
    joined = Patches(*(np.concatenate([part[field] for part in patches]) for field in (0, 1)))
    poses, mapping = np.array([sample.figures[0, :, :2] for sample in samples]), PoseMapping("image", 0.05, 0.3)
    differences = matching_differences(descriptors, relative_targets(poses[examples], joined, mapping), examples,
                                       np.random.default_rng(0))
    return PatchDatabase.build(descriptors, joined, examples, poses, mapping,
                               learn_projection(descriptors, CODE_LENGTH, differences))


def copied(database: PatchDatabase, sample: Sample) -> Array:
    kernels = database.vote(*_on_person(sample), NEIGHBOURS).kernels
    return climb_each_point(kernels, find_modes(kernels, 4, 48)[0], 0.7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    cache, network = parser.parse_args().cache, VoteNetwork().eval()
    network.load_state_dict(torch.load(cache / "network.pt"))
    database = reference_patches(lone_people(read_shards(cache, range(HELD_OUT, HELD_OUT + REFERENCE_SHARDS))))
    rows = []
    for sample in lone_people(read_shards(cache, range(HELD_OUT))):
        if figure := regressed(network, sample):
            true, shown = sample.figures[0], [joint for joint in SCORED if sample.in_view[0, joint]]
            across, neighbours = (np.linalg.norm(places - true[:, :2], axis=1) / sample.scales[0]
                                  for places in (figure.pixels, copied(database, sample)))
            rows += list(np.column_stack([across, neighbours, np.abs(figure.depths - true[:, 2]),
                                          figure.deviations])[shown])
    across, neighbours, along, across_deviation, along_deviation = np.transpose(rows)
    print_table(["Votes", "Median error, mm", "Within 10 cm", "Within two deviations"], [
        [name, f"{1000 * np.median(errors):.0f}", f"{np.mean(errors < 0.1):.0%}", covered]
        for name, errors, covered in (
            # In two dimensions, 95% of a normal error lies within 2.45 deviations.
            ("Regressed, across the line of sight", across, f"{np.mean(across < 2.45 * across_deviation):.0%}"),
            ("Regressed, along it", along, f"{np.mean(along < 2 * along_deviation):.0%}"),
            ("Nearest neighbours, across", neighbours, ""))])


if __name__ == "__main__":
    main()
