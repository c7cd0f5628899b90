# @package _global_
# A perfect net of 26 parameters. Few initialisations succeed, so this can take 15 minutes.
defaults:
  - tiny
  - _self_

name: tiniest
model:
  width: 2
train:
  attempts: 300
