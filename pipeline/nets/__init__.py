"""Net architectures and the net file."""
