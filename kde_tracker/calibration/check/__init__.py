"""Finding what is wrong with a rig or its recordings."""
