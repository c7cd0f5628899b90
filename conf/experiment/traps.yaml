# @package _global_
# The player `traps` for 3x3k3: no mistake, and the most wins against `random` that this allows.
defaults:
  - override /model: line
  - override /labels: traps
  - override /split: all

name: traps
models: []
positions:
  store: classes
split:
  weights: false
model:
  width: 24
  depth: 3
train:
  epochs: 15
  steps_per_epoch: 100
  batch_size: 1024
  loss: ranking
  weight_decay: 0.01
  clip: 1.0
  attempts: 10
