# @package _global_
# The player `pretrained` for 3x3k3, which always plays a fastest move.
defaults:
  - override /model: line
  - override /split: all

name: pretrained
models: []
positions:
  store: classes
labels:
  moves: fastest
split:
  weights: false
model:
  width: 12
  depth: 2
train:
  steps_per_epoch: 100
  batch_size: 1024
  weight_decay: 0.01
  clip: 1.0
  attempts: 10
