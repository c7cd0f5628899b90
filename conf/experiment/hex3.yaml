# @package _global_
# The player `pretrained` for hex3, which makes no mistake.
defaults:
  - override /model: live
  - override /split: all

name: hex3
game: hex3
models: []
positions:
  store: classes
split:
  weights: false
model:
  width: 16
  depth: 3
train:
  epochs: 20
  loss: optimal_set
  batch_size: 256
  weight_decay: 0.01
  clip: 1.0
  attempts: 5
