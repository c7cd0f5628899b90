# @package _global_
# Every stage of experiment=connect4 in about three minutes, with a far weaker net.
defaults:
  - connect4
  - _self_

name: connect4_small
positions:
  per_length: [
    10, 40, 100, 200, 500, 1000, 2000, 3000, 4000, 5000, 5000, 5000,
    100, 200, 300, 500, 1000, 2000, 3000, 4000, 4000, 4000, 4000, 4000,
    3000, 3000, 2000, 2000, 1000, 1000, 1000, 500, 500, 500, 300, 300,
    200, 200, 100, 100, 50, 50,
  ]
split:
  train_fraction: 0.92
model:
  width: 48
  depth: 5
train:
  epochs: 10
  steps_per_epoch: 100
  batch_size: 256
evaluate:
  training_rows: 3000
