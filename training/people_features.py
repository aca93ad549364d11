"""Render the learned voter's examples and describe their patches. Each is kept as a file, so a run can be resumed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kde_tracker.archive import replacing
from kde_tracker.voting.learned_features import DEFAULT_WEIGHTS, PatchFeatures
from training.people_images import Studio

LAYERS = (4, 8, 10, 12)
OVERVIEW_EVERY = 6  # the other examples are close-ups


def described_examples(assets: Path, panoramas: Path, folder: Path, count: int) -> Iterator[Path]:
    studio, features = Studio(assets, panoramas), PatchFeatures(DEFAULT_WEIGHTS, LAYERS)
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        path, close_up = folder / f"{seed:05}.npz", seed % OVERVIEW_EVERY > 0
        if not path.exists():
            example = studio.example(seed, close_up)
            with replacing(path) as draft:
                np.savez(draft, features=features(example.image).astype(np.float16), close_up=close_up,
                         image=example.image, labels=example.labels, points=example.points,
                         matrix=example.camera.matrix)
        yield path
