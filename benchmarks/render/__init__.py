"""Test footage with exact truth: detailed MakeHuman people who perform CMU motion capture."""
