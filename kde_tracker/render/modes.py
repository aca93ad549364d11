"""A picture of a voter's modes and of the patches that support them (the paper's Fig. 8)."""

from collections.abc import Sequence

import cv2
import numpy as np

from kde_tracker.arrays import Array, Image
from kde_tracker.voting.database import VotedPose
from kde_tracker.voting.voter import PatchVoter

COLOURS = ((80, 220, 60), (0, 160, 255), (255, 190, 60), (220, 100, 255), (60, 230, 240), (90, 90, 255))  # BGR
LONGER_SIDE, LINE_HEIGHT = 960, 24  # pixels
SHOWN_SUPPORT = 0.8  # circles go to the strongest patches that together give this share of a mode's density


def draw_modes(image: Image, voter: PatchVoter, modes: Sequence[VotedPose]) -> Image:
    """A new picture: crosses on the interest points, and per mode, circles on its supporters and dots on its points."""
    zoom = LONGER_SIDE / max(image.shape[:2])
    size = [max(round(side * zoom), 1) for side in image.shape[1::-1]]
    picture = cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    picture = cv2.convertScaleAbs(picture if picture.ndim == 3 else np.dstack([picture] * 3), None, 0.7)
    legend = np.zeros((LINE_HEIGHT * len(modes) + 8, picture.shape[1], 3), np.uint8)

    def pixels(points: Array) -> list[list[int]]:
        return np.clip(np.rint((points + 0.5) * zoom - 0.5), -30000, 30000).astype(int).tolist()

    for centre in pixels(modes[0].patches.centres) if modes else ():
        cv2.drawMarker(picture, centre, (200, 200, 200), cv2.MARKER_CROSS, 5)
    for rank, mode in reversed(list(enumerate(modes))):
        colour, order = COLOURS[rank % len(COLOURS)], np.argsort(-mode.support)
        shown = order[:np.searchsorted(np.cumsum(mode.support[order]), SHOWN_SUPPORT) + 1]
        for centre, support in zip(pixels(mode.patches.centres[shown]), mode.support[shown], strict=True):
            cv2.circle(picture, centre, round(4 + 8 * (support / mode.support.max()) ** 0.5), colour, 1, cv2.LINE_AA)
        text = f"mode {rank + 1}: weight {mode.weight:.3f}"
        if voter.mapping.kind == "identity":
            text += "".join(f", {name} {value:.4g}" for name, value in zip(voter.columns[:6], mode.pose.flat,
                                                                           strict=False))
        else:
            for point in pixels(voter.mapping.to_pixels(mode.pose[:, :2], np.array(image.shape[1::-1]))):
                cv2.circle(picture, point, 4, (0, 0, 0), -1, cv2.LINE_AA)
                cv2.circle(picture, point, 3, colour, -1, cv2.LINE_AA)
        cv2.putText(legend, text, (8, LINE_HEIGHT * (rank + 1) - 3), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1,
                    cv2.LINE_AA)
    return np.vstack([picture, legend])
