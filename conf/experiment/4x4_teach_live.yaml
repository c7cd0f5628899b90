# @package _global_
# For `ttt teach`: a live net with no mistake on 4x4k4, from at most 2,000 classes.
defaults:
  - override /model: live

name: 4x4_teach_live
game: 4x4k4
model:
  depth: 4
train:
  epochs: 1
  steps_per_epoch: 2000
  batch_size: 128
  loss: ranking
  optimizer: muon
  lr: 0.01
  weight_decay: 0.3
teach:
  start: 400
  add: 200
  growth: 0.0
  max_classes: 2000
  prune_rounds: 0
