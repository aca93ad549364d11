"""The skeleton, its kinematics, and the surface that covers it."""
