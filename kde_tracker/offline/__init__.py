"""Tracking a recording with hindsight."""
