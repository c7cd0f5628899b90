# @package _global_
# SGD against Adam (AdamW without decay) on the article's recipe, at batch 1 but for 4 epochs.
defaults:
  - article
  - _self_

name: study_optimizer
hydra:
  sweeper:
    params:
      train.lr: 0.0003,0.001,0.003,0.01,0.1,0.3,1,3
      train.optimizer: sgd,adamw
      seed: 0,1,2,3,4
study:
  log_x: true
  figures: [test.accuracy_0.1, all.mistakes]
train:
  epochs: 4
evaluate:
  report: false
