# @package _global_
# The player `pretrained` for 3x3k3-misere.
defaults:
  - pretrained
  - _self_

name: misere
game: 3x3k3-misere
labels:
  moves: optimal
model:
  width: 16
  depth: 3
