"""Training recipes for the cue CNN."""
