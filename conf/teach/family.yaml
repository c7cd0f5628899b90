# For `ttt teach model=generalist teach=family`: one net, from the positions of many games.
defaults:
  - default
  - _self_

rounds: 4
steps: 600
decay: 0.7
family:
  named: []                    # games by name or file; with any, no random game is trained on
  games: 1000000               # different random games, at most
  cells: [7, 12]               # the least and the most
  lines_per_cell: [0.5, 1.5]   # more in symmetric and in sided games, up to 40 lines
  length_weights: [0, 0.04, 1, 1, 0.15]  # how common lines of 1, 2, 3 cells and so on are
  mixed: 0.4                   # the share of games with lines of several lengths
  linear: 0.4                  # of games in which two lines have at most one cell in common
  symmetric: 0.5               # of games whose lines are closed under a permutation
  sided: 0.15                  # of games with lines for one side alone
  most_empty: 10               # a larger game is played at random until so many cells are left
  games_per_round: 6000
  rows_per_game: 32            # at most
  validation_games: 500        # held-out random games, which choose the round
  # No game is isomorphic to one of these,
  unseen_games: [3x4k3, 4x4k3, 4x4k4, 4x5k4, 3x3k3-torus, 4x4k4-torus, hex3, hex4, 4x4x4k4]
  unseen_positions: [3x3k3]    # and no row looks to the net like a position of one of these
