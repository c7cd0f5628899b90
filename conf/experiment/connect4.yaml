# @package _global_
# The player `pretrained` for Connect Four, trained from scratch on two cores. It needs the extra
# `connect4`. Add split.exclude=FOLDER to keep test sets of your own out of training.
defaults:
  - override /model: line

name: connect4
game: connect4
positions:
  store: games
  # By length, from 0. Labels are expensive from 12, where the opening book ends, to about 17, and
  # most late positions are easy.
  per_length: [
    100, 400, 1500, 4000, 10000, 25000, 50000, 100000, 200000, 300000, 350000, 350000,
    4000, 8000, 16000, 36000, 64000, 100000, 160000, 190000, 190000, 180000, 150000, 120000,
    100000, 70000, 50000, 40000, 30000, 25000, 20000, 16000, 12000, 10000, 8000, 6000,
    4000, 3000, 2000, 1000, 500, 200,
  ]
split:
  train_fraction: 0.985
  validation_share: 0.25
  quota: false
  weights: false
model:
  width: 64
  depth: 8
  value: true
  outcomes: true
  message_scale: 0.125
train:
  epochs: 36
  steps_per_epoch: 500
  batch_size: 512
  loss: optimal_set
  value_weight: 1
  decisive: 5
  optimizer: muon
  lr: 0.006
  weight_decay: 0.05
  workers: 2
  precision: bfloat16
evaluate:
  training_rows: 20000
  max_drawn: 120
