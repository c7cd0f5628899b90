# @package _global_
# For `ttt teach`: the player `pretrained` for hex4, which always wins when it moves first.
defaults:
  - override /model: live

name: hex4
game: hex4
model:
  width: 24
  depth: 4
train:
  epochs: 2
  steps_per_epoch: 1000
  batch_size: 128
  loss: optimal_set
  optimizer: muon
  lr: 0.005
  weight_decay: 0.05
  clip: 2.0
teach:
  goal: unbeatable
  rounds: 30
