"""Training on a net's own mistakes: hard-example mining, and small teaching sets."""
