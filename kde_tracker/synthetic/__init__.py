"""Generated people, motion and rooms, with exact truth."""
