# @package _global_
# The MLP, fitted to every position with no mistake in about a second.
defaults:
  - override /model: mlp
  - override /split: all

name: quick
models: []
split:
  weights: false
train:
  epochs: 1
  steps_per_epoch: 500
  batch_size: 256
  loss: optimal_set
  weight_decay: 0.0
  augment: false
