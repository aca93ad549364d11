"""The energy of a pose, term by term, and the filter and the optimiser that find its minimum."""
