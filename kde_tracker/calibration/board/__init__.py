"""Calibration from videos of a ChArUco board or a checkerboard."""
