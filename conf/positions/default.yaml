# positions; classes (one row per class); sample (uniform within each length); games (a sample from
# games of mixed skill); or auto, which takes one of the first three by the game's size
store: auto
per_length: 2000  # the size of a sample at each game length; from games, also a list of sizes
