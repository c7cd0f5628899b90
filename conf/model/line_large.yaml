# The line net for boards beyond 3x3.
defaults:
  - line
  - _self_

width: 32
depth: 4
