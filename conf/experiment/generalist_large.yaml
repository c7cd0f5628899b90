# @package _global_
# For `ttt teach`: a deeper generalist, from more and larger games, in about 45 minutes of one core.
defaults:
  - generalist
  - _self_

name: generalist_large
model:
  width: 64
  depth: 10
train:
  steps_per_epoch: 1000
  batch_size: 512
  lr: 0.004
  workers: 2
teach:
  rounds: 14
  steps: 750
  decay: 0.86
  family:
    cells: [7, 16]
    most_empty: 13
    games_per_round: 9000
    validation_games: 1000
  # The last rounds mine short endings, which are cheap to solve and to search for rare errors.
  schedule: [{}, {}, {}, {}, {}, {}, {}, {}, {},
    {steps: 100, lr: 0.0003, most_empty: 9, rows_per_game: 96},
    {lr: 0.0012, most_empty: 9, rows_per_game: 96},
    {lr: 0.0009, most_empty: 9, rows_per_game: 96},
    {lr: 0.0006, most_empty: 9, rows_per_game: 96},
    {lr: 0.0003, most_empty: 9, rows_per_game: 96}]
evaluate:
  games: [3x4k3, 4x4k3, 4x4k4, 3x3k3-torus, hex3]
