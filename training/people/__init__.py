"""Generated images of people, and of things that are none: what the learned voter is taught by."""
