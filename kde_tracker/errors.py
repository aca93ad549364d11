"""The library's exceptions. Each message names the cause and the remedy."""


class KdeTrackerError(Exception):
    """Base of every error that a user can mend."""


class InputError(KdeTrackerError, ValueError):
    """A file, image, array or setting is missing, damaged or out of range."""


class CalibrationError(InputError):
    """A calibration cannot be read, or does not fit the images."""


class ModelUnavailableError(KdeTrackerError):
    """Pretrained weights are needed and cannot be found."""
