# @package _global_
# Every class is held out exactly once, so every game length has held-out metrics.
defaults:
  - override /split: fold

name: crossval
hydra:
  sweeper:
    params:
      model: logistic,mlp,cnn,resnet,transformer,line
      split.fold: range(${split.folds})
study:
  figures: [all.mistakes, certificate.unbeatable]
