# @package _global_
# A perfect net of 26 parameters. Few starts get there, so this can take a quarter of an hour.
defaults:
  - tiny
  - _self_

name: tiniest
model:
  width: 2
train:
  attempts: 300
