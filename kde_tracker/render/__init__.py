"""Overlays, plots and generated scenes."""
