"""Poses from single images, as the modes of a density of patch votes."""
