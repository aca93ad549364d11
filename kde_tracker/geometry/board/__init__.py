"""The printed calibration board."""
