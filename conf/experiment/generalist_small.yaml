# @package _global_
# For `ttt teach`: a smaller generalist, from smaller games, in a few minutes of one core.
defaults:
  - generalist
  - _self_

name: generalist_small
model:
  width: 48
  depth: 6
train:
  steps_per_epoch: 900
  batch_size: 384
  lr: 0.005
  workers: 1
teach:
  rounds: 4
  steps: 600
  decay: 0.7
  schedule: []
  family:
    cells: [7, 12]
    most_empty: 10
    games_per_round: 6000
    validation_games: 500
evaluate:
  games: [3x4k3, 3x3k3-torus, hex3]
