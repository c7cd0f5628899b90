# What `ttt teach` starts from.
defaults:
  - config
  - override model: line
  - override train: teach
  - _self_

models: []
