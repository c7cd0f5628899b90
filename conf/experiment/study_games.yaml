# @package _global_
# For `ttt teach`: a short-trained generalist's errors on unseen games, by the number of its games.
defaults:
  - generalist
  - _self_

name: study_games
train:
  steps_per_epoch: 500
teach:
  rounds: 1
  family:
    validation_games: 50
evaluate:
  games: [3x4k3, hex3]
study:
  figures: [certificate.mistakes, games.3x4k3.mistakes, games.hex3.mistakes]
  x: teach.family.games
  log_x: true
hydra:
  sweeper:
    params:
      teach.family.games: 6,60,600,6000
