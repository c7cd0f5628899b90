# @package _global_
# A perfect net of 51 parameters. Some initialisations get stuck, hence the restarts.
defaults:
  - override /model: line
  - override /split: all

name: tiny
models: []
positions:
  store: classes
split:
  weights: false
model:
  width: 3
  depth: 3
  shared: true
train:
  epochs: 15
  steps_per_epoch: 100
  batch_size: 1024
  loss: optimal_set
  lr: 0.04
  weight_decay: 0.0
  clip: 1.0
  attempts: 30
