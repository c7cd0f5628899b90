# @package _global_
# The article's recipe: a 9-36-36-9 net, MCTS labels, MSE on sigmoids, and plain SGD at batch 1.
defaults:
  - override /labels: mcts
  - override /split: position
  - override /model: mlp

name: article
models: []
model:
  width: 36
  depth: 2
  encoding: signed
train:
  epochs: 20
  steps_per_epoch: null
  batch_size: 1
  loss: mse
  optimizer: sgd
  lr: 0.3
  schedule: constant
  weight_decay: 0.0
  augment: false
