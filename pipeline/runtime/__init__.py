"""What any program needs: files, progress, limits, signals, processes, RNG state, users' code."""
