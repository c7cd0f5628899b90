# On 3x3 it has the CNN's number of parameters.
defaults:
  - mlp
  - _self_

width: 117
