"""Before a run: calibrate a rig from its footage, and check a set-up."""
