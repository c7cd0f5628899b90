# @package _global_
# For `ttt teach`, after experiment=4x5_teach: the same net, until it has no mistake. The rate falls
# steeply, since each full pass is dear and every step can spoil a position that is not watched.
defaults:
  - 4x5_teach
  - _self_

name: 4x5_teach_on
model:
  neighbours: true
train:
  lr: 0.0032
  weight_decay: 0.03
teach:
  net: checkpoints/4x5_teach/taught-graph.safetensors
  rounds: 200
  sample: 500000
  steps: 500
  decay: 0.2125
