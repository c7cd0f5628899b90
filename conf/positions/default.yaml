store: auto       # positions, classes (one row per class), sample, or auto by the game's size
per_length: 2000  # the size of a sample at each game length
