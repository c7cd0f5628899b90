# @package _global_
# For `ttt teach`: a graph net with no mistake on 4x5k4.
defaults:
  - override /model: graph

name: 4x5_teach
game: 4x5k4
train:
  epochs: 1
  steps_per_epoch: 700
  batch_size: 2048
  workers: 2
  loss: ranking
  optimizer: muon
  lr: 0.01
  weight_decay: 0.15
  clip: 1.0
teach:
  sample: 1300000
  steps: 700
  decay: 0.91
