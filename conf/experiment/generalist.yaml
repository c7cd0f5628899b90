# @package _global_
# For `ttt teach`: the player `generalist`, from random games and no position of tic-tac-toe.
defaults:
  - override /model: generalist
  - override /teach: family

name: generalist
model:
  value: true
train:
  steps_per_epoch: 1000
  batch_size: 512
  loss: optimal_set
  value_weight: 0.25
  optimizer: muon
  lr: 0.004
  weight_decay: 0.03
  clip: 2.0
  workers: 2
  precision: bfloat16
teach:
  rounds: 14
  # The last rounds mine short endings, which are cheap to solve and to search for rare errors.
  schedule: [{}, {}, {}, {}, {}, {}, {}, {}, {},
    {steps: 100, lr: 0.0003, most_empty: 9, rows_per_game: 96},
    {lr: 0.0012, most_empty: 9, rows_per_game: 96},
    {lr: 0.0009, most_empty: 9, rows_per_game: 96},
    {lr: 0.0006, most_empty: 9, rows_per_game: 96},
    {lr: 0.0003, most_empty: 9, rows_per_game: 96}]
evaluate:
  games: [3x4k3, 4x4k3, 4x4k4, 3x3k3-torus, hex3]
