"""Motion files: BVH, ASF/AMC and our own tracking results in, BVH out."""

from kde_tracker.io.mocap.bvh_writer import write_bvh
from kde_tracker.io.mocap.reading import read_motion, read_motions

__all__ = ["read_motion", "read_motions", "write_bvh"]
