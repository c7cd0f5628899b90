# @package _global_
# For `ttt teach`: a graph net that is nearly perfect on 4x5k4. 4x5_teach_on finishes it.
defaults:
  - override /model: graph

name: 4x5_teach
game: 4x5k4
model:
  neighbours: false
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
  rounds: 27
  sample: 1300000
  steps: 700
  decay: 0.91
