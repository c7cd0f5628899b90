# @package _global_
# For `ttt teach`: a line net with no mistake on 4x4k4, from at most 1% of the classes.
defaults:
  - override /model: line_large

name: 4x4_teach
game: 4x4k4
train:
  epochs: 1
  steps_per_epoch: 5000
  batch_size: 128
  optimizer: muon
  lr: 0.005
  weight_decay: 0.1
teach:
  start: 2000
  add: 800
  growth: 0.0
  max_classes: 11352
  prune_rounds: 0
