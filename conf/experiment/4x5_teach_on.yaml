# @package _global_
# For `ttt teach`, after experiment=4x5_teach: the same net, until it has no mistake. The learning
# rate decays steeply: a full pass is expensive, and any step can break a position that is not among
# the hard examples.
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
