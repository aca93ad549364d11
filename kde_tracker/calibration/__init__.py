"""Finding where cameras are, from a board or a walking person, and checking a set-up."""
