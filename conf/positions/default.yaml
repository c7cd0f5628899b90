# positions; classes (one row per class); sample (uniform within each length); games (a sample from
# games of mixed skill); or auto, which takes one of the first three by the game's size
store: auto
per_length: 2000  # the size of a sample at each game length; from games, also a list of sizes
path: null        # in place of those, the boards of any file that `ttt analyze` reads
# How to read that file, as in labels/file.yaml.
format: null
sheet: null
notation: null
marks: null
first_row: null
order: null
to_move: null
board_column: null
to_move_column: null
