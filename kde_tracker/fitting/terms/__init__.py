"""The terms of the energy. Each is a `fitting.optimiser.Term`."""
