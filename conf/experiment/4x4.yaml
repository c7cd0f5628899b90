# @package _global_
# 4x4k4, blind: train on a random 1% of the classes and test on all the rest.
defaults:
  - override /model: line_large

name: 4x4
game: 4x4k4
models: [line_large, mlp, cnn]
split:
  train_fraction: 0.01
  validation_share: 0.0
  quota: false
  weights: false
train:
  epochs: 10
  steps_per_epoch: 1000
  batch_size: 128
  loss: ranking
  optimizer: muon
  lr: 0.005
  weight_decay: 0.25
  dropout: 0.15
