# The Fano plane: any two cells lie on exactly one line. Try `ttt run game=games/fano.yaml`.
name: fano
cells: 7
lines: [[1, 2, 4], [2, 3, 5], [3, 4, 6], [4, 5, 7], [5, 6, 1], [6, 7, 2], [7, 1, 3]]
places: [[2, 0], [0, 3.46], [4, 3.46], [1, 1.73], [2, 3.46], [2, 2.31], [3, 1.73]]
