# @package _global_
# For `ttt teach`: the same from one position, in about twelve minutes of one core.
defaults:
  - winner

name: winner_small
teach:
  position: "44444432"
  steps: 75
  schedule:
    - {delay_penalty: 3}
    - {lr: 1.0e-3, margin: 4, delay_penalty: 1}
    - {lr: 6.0e-4, margin: 2.7}
    - {lr: 3.6e-4, margin: 1.9}
    - {lr: 2.2e-4, margin: 1.3}
    - {lr: 1.3e-4, margin: 0.9}
    - {lr: 7.0e-5, margin: 0.6}
    - {lr: 4.0e-5, margin: 0.4}
    - {lr: 2.0e-5, margin: 0.3}
    - {lr: 1.0e-5, margin: 0.2, slow_wins: true}
