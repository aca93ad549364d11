"""The small network that turns each patch's descriptor into its votes. training/learned_voter.py makes it."""

from typing import NamedTuple

import numpy as np

from kde_tracker.archive import MODELS
from kde_tracker.arrays import Array
from kde_tracker.body.skeleton import MIRROR_JOINTS, N_JOINTS, STICKS
from kde_tracker.voting.learned.descriptor import inference_session
from kde_tracker.voting.learned.window import Window

MODEL = MODELS / "learned_voter.onnx"
CELLS = 5  # outline cells along a patch's side
TAILS = 4.0  # degrees of freedom of a vote's Student kernel
# For each joint, the one before it on its limb or trunk; the pelvis is its own.
BEFORE = np.array([{end: start for start, end in STICKS}.get(joint, joint) for joint in range(N_JOINTS)])


class Votes(NamedTuple):
    """What each of n patches says of the person on it. Metres are those of a person of typical height."""

    outline: Array  # (n, CELLS**2), logits: whether each cell shows a person
    scale: Array  # (n,), patches to the metre
    chest: Array  # (n, 2), the place of the chest in the window
    places: Array  # (n, N_JOINTS, 2), of the joints in the window
    links: Array  # (n, N_JOINTS, 2): if a joint is at its voted place, that of the joint `BEFORE` it
    depths: Array  # (n, N_JOINTS), metres beyond the chest
    across: Array  # (n, N_JOINTS), metres: the deviation of `places`
    along: Array  # (n, N_JOINTS), metres: that of `depths`
    say: Array  # (n, N_JOINTS), logits: this patch's weight among the votes for each joint
    in_view: Array  # (n, N_JOINTS), logits: whether the joint is in the image, and behind nothing else

    def mirrored(self, window: Window) -> "Votes":
        """The votes for a `window`, from these for its mirror image."""
        order = np.arange(len(self.scale)).reshape(window.rows, window.columns)[:, ::-1].ravel()
        outline, scale, chest, *by_joint = (part[order] for part in self)
        places, links, *others = (part[:, MIRROR_JOINTS] for part in by_joint)
        return Votes(outline.reshape(-1, CELLS, CELLS)[..., ::-1].reshape(outline.shape), scale, chest * (-1, 1),
                     places * (-1, 1), links * (-1, 1), *others)


class Head:
    def __init__(self) -> None:
        self._session = inference_session(str(MODEL))

    def __call__(self, features: Array, window: Window) -> Votes:
        """`features` are the `window`'s descriptors, (rows, columns, length)."""
        outputs = self._session.run(None, {"features": features[None], "grid": window.places})
        return Votes(*(output[0] for output in outputs))
