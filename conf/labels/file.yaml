kind: file
# Set this to any file that `ttt score` reads, or to the article's pickle. Until then it names this
# file, since dvc.yaml tracks the path and needs one that exists.
path: conf/labels/file.yaml
values: false  # search for every board's exact values, on a game that has no table of them
# The flags of `ttt score`. The game's rules decide whatever is null.
format: null
sheet: null
notation: null
marks: null      # other symbols for X, O and empty, as in [1,0,-1]
first_row: null  # top or bottom
order: null      # rows or columns
to_move: null  # x or o: who moves when the counts are equal
board_column: null
to_move_column: null
move_column: null
game_column: null
form: null     # before-move, after-move, successive, games or move-per-row
base: null     # moves count from 0, or from 1
