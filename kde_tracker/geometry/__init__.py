"""Cameras, rigs and calibration."""
