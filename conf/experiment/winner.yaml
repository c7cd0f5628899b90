# @package _global_
# For `ttt teach`: towards a net that wins every game of Connect Four as the first player; see
# docs/connect4.md. It takes hours on two cores, and needs the extra `connect4`.
name: winner
game: connect4
train:
  init: pretrained
  batch_size: 512
  optimizer: muon
  lr: 0.001
  weight_decay: 0.02
  workers: 2
teach:
  goal: unbeatable
  # Mending one move shifts every other score a little, so the last rounds must be gentle.
  schedule:
    - {delay_penalty: 3}
    - {lr: 1.0e-3, steps: 2000, margin: 4, delay_penalty: 1}
    - {lr: 7.0e-4, steps: 2000, margin: 3}
    - {lr: 5.0e-4, steps: 2000, margin: 2.4}
    - {lr: 4.0e-4, steps: 2000, margin: 2}
    - {lr: 5.0e-5, steps: 1000, margin: 0.4}
    - {lr: 1.0e-5, steps: 600, margin: 0.13, slow_wins: true}
    - {lr: 3.0e-6, steps: 400, margin: 0.05, slow_wins: true}
    - {lr: 1.0e-6, steps: 300, margin: 0.02, slow_wins: true}
    - {lr: 3.0e-6, steps: 400, margin: 0.05, slow_wins: true}
    - {lr: 1.0e-6, steps: 400, margin: 0.02, slow_wins: true}
    - {lr: 2.0e-7, steps: 300, margin: 0.007, slow_wins: true}
    - {lr: 1.0e-7, steps: 150, margin: 0.004, slow_wins: true}
