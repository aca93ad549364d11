"""Calibrating a rig from its footage, in one call."""
