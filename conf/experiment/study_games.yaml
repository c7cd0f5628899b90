# @package _global_
# For `ttt teach`: a short-trained generalist's errors on unseen games, by the number of its games.
defaults:
  - generalist
  - _self_

name: study_games
train:
  steps_per_epoch: 800
  batch_size: 384
teach:
  rounds: 3
  steps: 800
  family:
    games_per_round: 10000
evaluate:
  games: [3x4k3, 3x3k3-torus, hex3]
study:
  figures: [certificate.mistakes, games.3x4k3.mistakes, games.hex3.mistakes]
  x: teach.family.games
  log_x: true
hydra:
  sweeper:
    params:
      teach.family.games: 3,30,300,3000,30000
