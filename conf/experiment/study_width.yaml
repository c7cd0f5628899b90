# @package _global_
# The article's net, wider. Batch 1 is too slow at 2,048 units, so this is Adam at batch 64.
defaults:
  - article
  - _self_

name: study_width
hydra:
  sweeper:
    params:
      model.width: 36,128,512,2048
      train.lr: 0.001,0.01
      seed: 0,1,2,3,4
study:
  log_x: true
  figures: [test.accuracy_0.1, test.strict, all.mistakes]
train:
  batch_size: 64
  optimizer: adamw
evaluate:
  report: false
