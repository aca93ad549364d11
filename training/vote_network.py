"""The network that regresses each patch's votes from the descriptors of a window, and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kde_tracker.body.skeleton import JOINT_NAMES, MIRROR_JOINTS, N_JOINTS
from kde_tracker.voting.learned.head import BEFORE, CELLS, TAILS, Votes
from training.people.examples import COMPONENTS, Sample

WIDTH, HEADS, BLOCKS = 160, 5, 3
LEAST_DEVIATION = 0.008  # metres
HIDDEN_WEIGHT = 0.3  # in the loss, of a joint that is not in view
CHEST = JOINT_NAMES.index("chest")


class Block(nn.Module):
    """A transformer's, with a depthwise convolution that tells each patch on which side its neighbours are."""

    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.near = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, grid: Tensor) -> Tensor:
        """(batch, rows, columns, WIDTH), in and out."""
        tokens = self.norms[0](grid).flatten(1, 2)
        heads = (part(tokens).unflatten(2, (HEADS, -1)).transpose(1, 2) for part in (self.query, self.key, self.value))
        grid = grid + self.mix(functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(grid.shape))
        grid = grid + self.near(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return grid + self.mlp(self.norms[1](grid))


class VoteNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.entry, self.place = nn.Linear(COMPONENTS, WIDTH), nn.Linear(2, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(BLOCKS)), nn.LayerNorm(WIDTH))
        self.sizes = [CELLS**2, 1, 2, 2 * N_JOINTS, 2 * N_JOINTS, *[N_JOINTS] * 5]
        self.exit = nn.Linear(WIDTH, sum(self.sizes))
        nn.init.zeros_(self.exit.weight)

    def forward(self, features: Tensor, grid: Tensor) -> Votes:
        """Of `features`, (batch, rows, columns, length), at the places `grid`, (rows * columns, 2)."""
        tokens = self.entry(features)
        tokens = self.blocks(tokens + self.place(grid / 6).reshape(tokens.shape[1:])).flatten(1, 2)
        outline, scale, chest, places, links, depths, across, along, say, in_view = self.exit(tokens).split(self.sizes,
                                                                                                            2)
        scale = 10 * torch.exp(0.5 * scale)
        metre = scale.detach()
        places = grid[:, None] + 0.25 * metre[..., None] * places.unflatten(2, (N_JOINTS, 2))
        links = places.detach() + 0.25 * metre[..., None] * links.unflatten(2, (N_JOINTS, 2))
        return Votes(2 * outline, scale[..., 0], grid + 0.3 * metre * chest, places, links, 0.2 * depths,
                     LEAST_DEVIATION + 0.15 * torch.exp(across), LEAST_DEVIATION + 0.15 * torch.exp(along), 2 * say,
                     in_view)


def loss(votes: Votes, samples: Sequence[Sample]) -> dict[str, Tensor]:
    """Its parts, each a mean over the samples."""
    def joined(name: str) -> Tensor:
        return torch.from_numpy(np.concatenate([getattr(sample, name) for sample in samples]).astype(np.float32))

    parts = {"outline": 6 * functional.binary_cross_entropy_with_logits(votes.outline.flatten(0, 1), joined("outline"))}
    owners = torch.tensor([index for index, sample in enumerate(samples) for _ in sample.scales], dtype=torch.long)
    covers, figures, scales, in_view = map(joined, ("covers", "figures", "scales", "in_view"))
    others = torch.from_numpy(np.concatenate([sample.covers.sum(0) - sample.covers for sample in samples])).float()
    own = Votes(*(part[owners] for part in votes))  # (people, patches, ...)
    metre, shares = scales[:, None, None], covers**0.5 * (covers >= others)
    shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-3)
    weights = (covers.sum(1) / 12).clamp(max=1) / len(samples)  # somebody who is hardly in the window counts less
    importance = (HIDDEN_WEIGHT + (1 - HIDDEN_WEIGHT) * in_view) / N_JOINTS
    say = (own.say - 20 * (others > covers + 0.05)[..., None]).log_softmax(1)

    def log_kernels(targets: Tensor) -> tuple[Tensor, Tensor]:
        squares = (own.places - targets[:, None, :, :2]).square().sum(3) / metre**2
        return -2 * own.across.log() - (TAILS / 2 + 1) * torch.log1p(squares / (TAILS * own.across**2)), squares

    kernels, squares = log_kernels(figures)
    likelihood = (say + kernels).logsumexp(1)  # (people, N_JOINTS): of the truth under the votes' mixture
    mirrored = (say + log_kernels(figures[:, MIRROR_JOINTS])[0]).logsumexp(1)  # and of the other side's joint
    right = (say + kernels).softmax(1).detach()
    heard = (say.exp().detach() + right) / 2
    links = ((own.links - figures[:, None, BEFORE, :2]).square().sum(3) / metre**2 + 1e-4).sqrt()
    depth = own.along.log() + 2**0.5 * (own.depths - figures[:, None, :, 2]).abs() / own.along
    in_sight = functional.binary_cross_entropy_with_logits(own.in_view, in_view[:, None].expand_as(heard),
                                                           reduction="none")
    per_person = {
        "joints": -(importance * likelihood).sum(1), "links": 6 * (importance * (right * links).sum(1)).sum(1),
        "sides": 2.5 * (importance * functional.softplus(mirrored - likelihood)).sum(1),
        "depths": 0.8 * (importance * (heard * depth).sum(1)).sum(1),
        "in_view": (heard * in_sight).sum(1).mean(1),
        "all_votes": 2 * (importance * (shares[..., None] * (squares + 1e-4).sqrt()).sum(1)).sum(1),
        "scale": 3 * (shares * (own.scale / scales[:, None]).log().abs()).sum(1),
        "chest": 1.5 * (shares * ((own.chest - figures[:, None, CHEST, :2]) / metre).norm(dim=2)).sum(1)}
    return parts | {name: (weights * values).sum() for name, values in per_person.items()}
