# @package _global_
# For `ttt teach`: perfect play on 3x3k3 from very few classes. A one-layer live net with strong
# weight decay has few ways to fit a set, so few classes determine it.
defaults:
  - override /model: live

name: teach_live
model:
  width: 16
  depth: 1
train:
  steps_per_epoch: 100
  loss: ranking
  lr: 0.05
  weight_decay: 1.0
