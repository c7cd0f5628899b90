# @package _global_
# Can a net play perfectly from a random fraction of the classes, and does its architecture matter?
# mlp_small, cnn, resnet and transformer have about 31,000 parameters each.
name: study_fractions
hydra:
  sweeper:
    params:
      model: logistic,mlp,mlp_small,cnn,resnet,transformer,line
      split.train_fraction: 0.05,0.1,0.2,0.4,0.8
      seed: 0,1,2,3,4
study:
  x: split.train_fraction
  log_x: true
  figures: [test.optimal, all.mistakes, certificate.unbeatable]
split:
  validation_share: 0.0
  quota: false
  weights: false
train:
  epochs: 20
evaluate:
  report: false
