"""Videos, bags, calibration files, motion files and results."""
