"""The shipped voter for images: patches described by a pretrained network, and votes regressed by one of our own."""

from kde_tracker.voting.learned.finder import PersonFinder, Sighting

__all__ = ["PersonFinder", "Sighting"]
