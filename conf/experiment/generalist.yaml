# @package _global_
# For `ttt teach`: the player `generalist`, from random games and no position of tic-tac-toe.
defaults:
  - override /model: generalist
  - override /teach: family

name: generalist
model:
  value: true
train:
  steps_per_epoch: 900
  batch_size: 384
  loss: optimal_set
  value_weight: 0.25
  optimizer: muon
  lr: 0.005
  weight_decay: 0.03
  clip: 2.0
  precision: bfloat16
evaluate:
  games: [3x4k3, 3x3k3-torus, hex3]
