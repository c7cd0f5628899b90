# @package _global_
# MCTS labels against exact ones. The net sees every position, so only the labels differ.
defaults:
  - override /labels: mcts
  - override /split: all

name: study_labels
hydra:
  sweeper:
    params:
      case: n10,n50,n200,n1000,n5000,minimax
      seed: 0,1,2,3,4
study:
  figures: [audit.wrong_top, audit.pile, all.mistakes, certificate.unbeatable]
case: minimax
cases:
  n10: {kind: mcts, iterations: 10}
  n50: {kind: mcts, iterations: 50}
  n200: {kind: mcts, iterations: 200}
  n1000: {kind: mcts, iterations: 1000}
  n5000: {kind: mcts, iterations: 5000}
  minimax: {kind: minimax, iterations: 1}
labels:
  kind: ${cases.${case}.kind}
  iterations: ${cases.${case}.iterations}
train:
  steps_per_epoch: 100
  batch_size: 128
evaluate:
  report: false
