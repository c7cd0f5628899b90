# @package _global_
# For `ttt teach`: towards a net that wins every game of Connect Four as the first player; see
# docs/results.md. It takes hours on two cores, and needs the extra `connect4`.
name: winner
game: connect4
train:
  init: pretrained
  batch_size: 512
  optimizer: muon
  lr: 0.001
  weight_decay: 0.02
  workers: 2
teach:
  goal: unbeatable
  steps: 2000
  decay: 0.72
