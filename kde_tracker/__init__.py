"""Live markerless motion capture from fixed cameras, on a CPU."""
