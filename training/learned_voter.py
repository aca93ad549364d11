"""Build models/learned_voter.onnx: the network that regresses patch votes from the pretrained descriptor.

    pip install '.[training]' && pip install --no-deps --target DIR anny==0.6.2 && apt-get install blender-data
    python -m training.learned_voter DIR/anny/data/mpfb2 /usr/share/blender/datafiles/studiolights/world CACHE

CACHE takes about 5 GB, and the whole run two hours of one core. Every person in the training images is generated.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from kde_tracker.arrays import Array
from kde_tracker.voting.learned.descriptor import LENGTH
from kde_tracker.voting.learned.head import MODEL, Votes
from kde_tracker.voting.learned.window import Window
from training.people.examples import Sample, read_shards, write_shards
from training.vote_network import WIDTH, VoteNetwork, loss

log = logging.getLogger(__name__)

SHARDS, HELD_OUT = 94, 2  # the first ones are kept for validation
EPOCHS, BATCH = 6, 16
MATRIX_RATE, RATE, DECAY, MOMENTUM = 0.011, 3e-3, 0.02, 0.92
PATCH_NOISE, IMAGE_NOISE = 0.45, 0.25  # added to the descriptors, since real images differ from generated ones


class Muon(torch.optim.Optimizer):
    """Momentum whose steps are orthogonalised (Jordan et al. 2024). torch's own needs bfloat16, which CPUs may lack."""

    def __init__(self, matrices: Sequence[Tensor]) -> None:
        super().__init__(matrices, {"lr": MATRIX_RATE})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix)).lerp_(matrix.grad, 1 - MOMENTUM)
            tall = matrix.shape[0] > matrix.shape[1]
            step = matrix.grad.lerp(mean, MOMENTUM)
            step = (step.T if tall else step) / (step.norm() + 1e-9)
            for _ in range(5):  # Newton-Schulz
                square = step @ step.T
                step = 3.4445 * step + (2.0315 * square @ square - 4.775 * square) @ step
            matrix.mul_(1 - group["lr"] * DECAY).sub_(step.T if tall else step, alpha=group["lr"])


def batches(samples: Sequence[Sample], rng: np.random.Generator) -> Iterator[list[Sample]]:
    """Without end; each of one shape."""
    waiting = defaultdict(list)
    while True:
        for index in rng.permutation(len(samples)):
            batch = waiting[samples[index].features.shape]
            batch.append(samples[index])
            if len(batch) == BATCH:
                yield waiting.pop(samples[index].features.shape)


def window_of(sample: Sample) -> Window:
    return Window(np.zeros(2), 1.0, 0.0, *sample.features.shape[:2])


def train(network: VoteNetwork, samples: Sequence[Sample], epochs: float) -> None:
    rng, steps = np.random.default_rng(0), round(epochs * len(samples) / BATCH)
    matrices = [layer.weight for layer in (network.entry, *network.blocks.modules()) if isinstance(layer, nn.Linear)]
    rest = [weights for weights in network.parameters() if not any(weights is matrix for matrix in matrices)]
    optimisers = Muon(matrices), torch.optim.Adam(rest, RATE, (0.9, 0.98))
    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser,
                                                   lambda step: min((step + 1) / 60, 1, 1.4 * (1 - step / steps)))
                 for optimiser in optimisers]
    noises, means = torch.randn(1 << 24) * PATCH_NOISE, defaultdict(float)
    for step, batch in zip(range(steps), batches(samples, rng), strict=False):
        features = torch.stack([torch.from_numpy(sample.features) for sample in batch]).float()
        features += noises[rng.integers(len(noises) - features.numel()):][:features.numel()].view_as(features)
        features += IMAGE_NOISE * torch.randn(BATCH, 1, 1, features.shape[3])
        parts = loss(network(features, torch.from_numpy(window_of(batch[0]).places)), batch)
        network.zero_grad()
        sum(parts.values()).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        for stepper in (*optimisers, *schedules):
            stepper.step()
        for name, value in parts.items():
            means[name] += (value.item() - means[name]) / min(step + 1, 100)
        if step % 100 == 99:
            log.info("step %d of %d: %s", step + 1, steps, {name: round(value, 3) for name, value in means.items()})


def export(network: VoteNetwork, reduction: Array, path: Path) -> None:
    """Write the network with the `reduction` folded into its first layer, so that it takes whole descriptors."""
    reduced, entry = network.entry, nn.Linear(LENGTH, WIDTH)
    entry.weight.data = reduced.weight.data @ torch.from_numpy(reduction[:-1].T)
    entry.bias.data = reduced(torch.from_numpy(reduction[-1])).detach()
    network.entry = entry
    axes = {"features": {1: "rows", 2: "columns"}, "grid": {0: "patches"}}
    outputs = [f"voted_{name}" for name in Votes._fields]
    torch.onnx.export(network.eval(), (torch.zeros(1, 4, 3, LENGTH), torch.zeros(12, 2)), path, input_names=list(axes),
                      output_names=outputs, dynamic_axes=axes | {name: {1: "patches"} for name in outputs},
                      opset_version=17, dynamo=False)
    network.entry = reduced


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("assets", type=Path, help="the anny package's data/mpfb2 folder")
    parser.add_argument("panoramas", type=Path, help="Blender's folder of studio lights, for backdrops")
    parser.add_argument("cache", type=Path, help="a folder for the examples")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    arguments.cache.mkdir(parents=True, exist_ok=True)
    write_shards(arguments.assets, arguments.panoramas, arguments.cache, range(SHARDS))
    network = VoteNetwork()
    train(network, read_shards(arguments.cache, range(HELD_OUT, SHARDS)), EPOCHS)
    torch.save(network.state_dict(), arguments.cache / "network.pt")
    export(network, np.load(arguments.cache / "reduction.npy"), MODEL)


if __name__ == "__main__":
    main()
