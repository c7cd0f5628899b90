# @package _global_
# For `ttt teach`: an unbeatable line net on 5x5k4-gravity, or with game=4x6k4-gravity on that.
defaults:
  - override /model: line

name: gravity_teach
game: 5x5k4-gravity
model:
  width: 36
  depth: 6
train:
  epochs: 6
  steps_per_epoch: 1000
  batch_size: 256
  loss: optimal_set
  optimizer: muon
  lr: 0.005
  weight_decay: 0.05
teach:
  goal: unbeatable
  games: 200000
  rounds: 30
