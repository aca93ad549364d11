"""What a user may change about fitting a voter."""

from dataclasses import dataclass

from kde_tracker.settings import Settings, setting


@dataclass(frozen=True)
class VoterSettings(Settings):
    descriptor: str = setting("sift", "What describes a patch. `network` is the shipped voter's pretrained descriptor.",
                              choices=("sift", "edges", "intensity", "silhouette", "network"))
    mapping: str = setting(
        "auto", "How a pose moves with its patch: as image points, as 3-D points, or not at all. `auto` takes "
        "`image` for columns x0,y0,x1,y1... and `identity` for others.", choices=("auto", "image", "space", "identity"))
    pixel_size: float = setting(0.0, "For the `space` mapping: the length of a pixel at the object, in the columns' "
                                "unit.", limits=(0.0, 1e6))
    scales: int = setting(5, "Number of patch sizes, each 1.41 times the last.", limits=(1, 9))
    patch_size: float = setting(0.0, "The middle patch size, or 0 to take it from the poses and images.", "px",
                                (0.0, 4096.0))
    points: int = setting(0, "Most interest points of each size in an image, or 0 to choose by the mapping.",
                          limits=(0, 2000))
    neighbours: int = setting(0, "Reference patches that vote for each patch, or 0 to choose by the mapping.",
                              limits=(0, 100))
    keep: float = setting(1.0, "Share of the patches to keep; below 1, boosting chooses them.", limits=(0.001, 1.0))
    local: bool = setting(True, "Refine image points by a second round of votes around each point.")
    mirror: bool = setting(True, "Also learn from mirrored images, if the image points form a symmetric shape.")
