"""A tracked person as the source of a robot's motion."""
