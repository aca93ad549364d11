"""The experiments of Brox et al. on our motion prior."""
