"""The per-frame step, and starting, losing and smoothing tracks."""
