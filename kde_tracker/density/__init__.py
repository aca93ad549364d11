"""Kernel densities and their modes. Knows no bodies and no images."""
