"""Calibration from the silhouettes of a person who walks about."""
