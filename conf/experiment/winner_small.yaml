# @package _global_
# For `ttt teach`: the same from one position, in about five minutes.
defaults:
  - winner

name: winner_small
teach:
  position: "44444432"
  steps: 75
  decay: 0.6
